from invenc.app.widgets.layout import Text, column, sparse_column
from invenc.app.widgets.lazy import Later


def test_a_hidden_part_joins_in_its_place_when_it_first_shows():
    parts = [Text(text=str(place), visible=place == 1) for place in range(4)]
    layout = sparse_column(*parts)
    assert (layout.objects, len(layout.select(Text))) == ([parts[1]], 4)
    for place, visible in ((3, True), (0, True), (0, False), (0, True)):
        parts[place].visible = visible
    assert [each.text for each in layout] == ["0", "1", "3"]


def test_a_row_is_built_once_and_only_when_it_is_reached():
    built = []
    later = Later(lambda: built.append(column()) or built[-1], 100)
    assert built == []
    later.arrive()
    later.arrive()
    assert later.objects == built
