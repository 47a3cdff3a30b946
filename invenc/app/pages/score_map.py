"""Map: a grid of models over two settings, all learning together."""

from contextlib import suppress
from functools import partial
from typing import Any

import panel as pn

from invenc.app.pages.base import Page
from invenc.app.pages.map_figures import MapFigures, cell_name, open_cell
from invenc.app.server.refresh import Draw, Refresher
from invenc.app.state import datasets, map_runs, model_ranking
from invenc.app.state.exports import Export
from invenc.app.state.map_runs import MapRun, Plan
from invenc.app.state.session import Session
from invenc.app.state.settings import FIELDS
from invenc.app.widgets import upload_handlers
from invenc.app.widgets.controls import Control
from invenc.app.widgets.field import Field, TextField
from invenc.app.widgets.layout import action, bar, column, heading, pair, words
from invenc.config import explain
from invenc.config.dashboard import DashboardConfig
from invenc.experiments import axes
from invenc.experiments.results import BASELINES, results_csv
from invenc.workflows import scripts

HELP = (
    "Each cell trains as it would on the Train page, on the same batches, and is scored on the same 64 held-out "
    "images. The round-trip error is ‖decode(encode(x)) − x‖ / ‖x‖. The certificate is the most by which the decoder "
    "can magnify a change of y: the product of its layers' bounds. The Robustness page finds a tighter one."
)
OUTDATED = "This map was trained under other settings. Train replaces it with one for the present settings."
TAKING = "“Take it to Train” shows the open cell's model on the Train page, and on the pages that examine its model."
BEGUN_BEFORE = "This map goes on under the settings that it began with. For the present ones, press Pause, then Train."
WAYS = "across", "down"


def _controls(session: Session) -> pn.Column:
    settings = session.settings

    def choose(way: str, path: str) -> None:
        """Choosing the other axis's setting swaps the two."""
        now = dict(zip(WAYS, map_runs.chosen_axes(settings.config).items(), strict=True))
        [other] = (each for each in WAYS if each != way)
        new = {way: now[other], other: now[way]} if path == now[other][0] else now | {way: (path, "")}
        changes = {f"map.{each}{end}": new[each][i] for each in WAYS for i, end in enumerate(("", "_values"))}
        settings.update(changes)

    def type_in(way: str, text: str) -> None:
        paths = dict(zip(WAYS, map_runs.chosen_axes(settings.config), strict=True))
        settings.update({f"map.{way}": paths[way], f"map.{way}_values": text.strip()})

    def named(path: str) -> dict[str, Any]:
        return {"label": FIELDS[path].title, "about": FIELDS[path].description, "css_classes": [path.replace(".", "-")]}

    lists = {way: Field(partial(choose, way), kind="list", **named(f"map.{way}")) for way in WAYS}
    texts = {way: TextField(partial(type_in, way), **named(f"map.{way}_values")) for way in WAYS}

    def follow() -> None:
        if (config := settings.config).page == "map":
            with suppress(ValueError):  # The page says why there is no run.
                base = map_runs.base_of(config)
                for way, (path, text) in zip(WAYS, map_runs.chosen_axes(config).items(), strict=True):
                    lists[way].display(map_runs.offered_axes(base), path)
                    texts[way].param.update(text=text, hint=axes.listed(axes.suggested(base, path, config.map.size)))

    follow()
    settings.listen(follow)
    return column(
        heading("Map"),
        Control(settings, "map.source").widget,
        *(each[way] for way in WAYS for each in (lists, texts)),
        pair(Control(settings, "map.size").widget, Control(settings, "map.steps").widget),
        words(HELP, "13px"),
    )


class MapPage(Page):
    controls = staticmethod(_controls)

    def layout(self) -> list[Any]:
        self._figures = figures = MapFigures(self._toggle, self._pick, datasets.problem_for, model_ranking.reference)
        self._open = action("Take it to Train", self._take_to_train, disabled=True)
        self._save = action("Save the table", lambda _: self.session.download(self._table), disabled=True)
        self._state = Refresher(self._prepare_state, self.session.say, screen=self.session.screen)
        colour = Control(self.settings, "map.colour").widget
        return [
            bar("auto 1fr 160px 200px 140px", figures.button, figures.status, colour, figures.choice, self._open),
            *figures.rows,
            bar("1fr 150px", words(TAKING), self._save),
        ]

    def _current(self, plan: Plan) -> MapRun | None:
        """The tab's map, if it is the one that is planned."""
        return run if (run := self.session.map) is not None and any(map(plan.is_same, run.asked_as)) else None

    def _toggle(self) -> None:
        try:
            if (run := self.session.map) is not None and run.playing:
                run.pause()
            elif run := self._current(plan := map_runs.plan_of(self.settings.config)):
                run.play()
            else:
                (fresh := MapRun(plan, self.session.notify)).play()
                self.session.replace_map(fresh)
                self.settings.update({"map.cell": None})
        except ValueError as error:
            self.session.say(explain(error))
        self.on_frame()

    def _pick(self, index: int) -> None:
        self.settings.update({"map.cell": index})

    def on_frame(self) -> None:
        self._state.request()
        self._refresher.request()

    def _shown(self, config: DashboardConfig) -> tuple[Plan, MapRun | None, str]:
        """The plan on show, its run, and a notice. A trained map stays until another is started."""
        run = self.session.map
        try:
            plan = map_runs.plan_of(config)
        except ValueError as error:
            if run is None:
                raise
            return run.plan, run, explain(error)
        if run is None:
            return plan, None, ""
        return run.plan, run, run.failure if self._current(plan) else BEGUN_BEFORE if run.playing else OUTDATED

    def _prepare_state(self) -> Draw:
        """The button and the status answer at once, while the figures may wait for the baselines."""
        run = self.session.map
        return (lambda: None) if run is None or not run.playing else partial(self._figures.show_state, run.plan, run)

    def prepare(self, config: DashboardConfig) -> Draw:
        plan, run, notice = self._shown(config)
        figures = self._figures.prepare(plan, run, config.map.colour, config.map.cell)

        def draw() -> None:
            self.report(notice, stale=False)
            figures()
            self._figures.button.disabled &= notice != OUTDATED
            self._save.disabled = run is None
            self._open.disabled = self._open_index() is None

        return draw

    def _open_index(self) -> int | None:
        cells = self.session.map.cells if self.session.map else ()
        index = open_cell(cells, self.settings["map.cell"])
        return index if index is not None and cells[index].snapshot else None

    def _take_to_train(self, _: Any) -> None:
        run, index = self.session.map, self._open_index()
        if run is None or index is None or (kept := run.kept(index)) is None:
            return

        def work() -> Draw:
            use = upload_handlers.opening(self.session, f"the cell {cell_name(run.plan, index)}", kept.model, kept)

            def draw() -> None:
                self.session.mark()
                before = self.settings.config
                use()
                with suppress(ValueError):  # The settings may describe no map.
                    if self._current(map_runs.plan_of(before)) is run:
                        run.asked_as = run.plan, map_runs.plan_of(self.settings.config)
                self.settings.update({"page": "train"})

            return draw

        self.session.perform(work)

    def _table(self) -> tuple[str, bytes]:
        assert self.session.map is not None
        results = []
        for cell in self.session.map.cells:
            scores = cell.result.scores | {"step": cell.step}
            if cell.snapshot is not None and cell.snapshot.model.y_shape is not None:
                tuned = model_ranking.reference(cell.point.config.problem)
                scores |= {name: getattr(tuned, name) for name in BASELINES}
            results.append(cell.result._replace(scores=scores))
        return "map.csv", results_csv(results, list(self.session.map.plan.axes), ["certificate", "step"])

    def script(self, config: DashboardConfig, export: Export) -> str:
        plan = self._shown(config)[0]
        base = plan.base.replace(problem=export.problem(plan.base.problem))
        return scripts.score_map(base, plan.axes)

    def close(self) -> None:
        self._state.close()
        super().close()
