import pytest

from invenc.config import PRESETS, OperatorConfig, RunConfig, explain, read_config


@pytest.mark.parametrize("spec", ["box:5", "gaussian:1.5:reflect", "motion:9:-45", "downsample:4", "mask:0.3", "shaw"])
def test_specs_round_trip(spec):
    assert OperatorConfig.parse(spec).spec == spec


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"problem.operator": "box:3:4"}, "write box:SIZE"),
        ({"problem.operator": "blur"}, "not one of box, gaussian"),
        ({"problem.operator": "kernel"}, "rows of numbers"),
        ({"model.k": 0.5}, "model.k: input should be greater than or equal to 1"),
        ({"train.rate": float("nan")}, "train.rate"),
        ({"model.colour": 1}, "no such setting"),
        ({"model.k.j": 1}, "no setting"),
        ({"model.family": "bounded", "model.learnable": True}, "break the network's bound"),
        ({"model.family": "resolvent", "problem.operator": "downsample"}, "cannot down-sample"),
        ({"train.ordering": "nested"}, "dense layers"),
    ],
)
def test_bad_settings_get_one_line(changes, message):
    with pytest.raises(ValueError) as caught:  # noqa: PT011
        RunConfig().with_values(changes)
    assert message in explain(caught.value)
    assert "\n" not in explain(caught.value)


def test_toml_as_windows_saves_it(tmp_path):
    text = (
        'preset = "autoencode"\n[problem]\ndata = "bilder/å.npz"\n[problem.operator]\nkind = "disc"\n[model]\nk = 3\n'
    )
    path = tmp_path / "run.TOML"
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    changes = {"model.k": 3, "problem.operator": "disc", "problem.data": str(tmp_path / "bilder" / "å.npz")}
    assert read_config(path) == PRESETS["autoencode"].with_values(changes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps = 5", r"\[train\]"),
        ("[model\n", "line 1"),
        ("format_version = 2", "Upgrade"),
        ('preset = "x"', "no preset"),
    ],
)
def test_bad_toml_names_the_file_and_the_cause(tmp_path, text, message):
    (tmp_path / "a.toml").write_text(text)
    with pytest.raises(ValueError, match=f"a.toml: .*{message}"):
        read_config(tmp_path / "a.toml")
