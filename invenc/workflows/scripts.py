"""Python scripts that repeat what the dashboard shows. Values enter them only through `repr`."""

from collections.abc import Iterator, Sequence
from textwrap import indent
from typing import Any

from invenc import __version__
from invenc.config import Config, Layout, OperatorConfig, ProblemConfig, RepresenterConfig, RestoreConfig, RunConfig
from invenc.config.dashboard import GenerateConfig, RegulariseConfig
from invenc.config.problem import BUILT_IN_DATA
from invenc.config.registry import REGISTRIES
from invenc.training import Snapshot

FORMAT_VERSION = 1


def _used(operator: OperatorConfig) -> dict[str, Any]:
    return operator.model_dump(exclude=set(operator.unused()))


def _differences(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config:
        if isinstance(value, OperatorConfig):
            yield prefix + name, _used(value)
        elif isinstance(value, Layout):
            yield prefix + name, value.model_dump(exclude_defaults=True)
        elif isinstance(value, Config):
            yield from _differences(value, f"{prefix}{name}.")
        elif value != config.declared()[name].default:
            yield prefix + name, value


def _literal(config: Config) -> str:
    lines = "".join(f"    {path!r}: {value!r},\n" for path, value in _differences(config))
    return f"{type(config).__name__}()" + (f".with_values({{\n{lines}}})" if lines else "")


def _script(purpose: str, imports: str, body: str) -> str:
    plugged_in = (name for registry in REGISTRIES.values() for name, part in registry.items() if not part.built_in)
    if own := [name for name in plugged_in if repr(name) in body]:
        imports += f"\n\n# Here, import the plugin that registers {', '.join(own)}, as in: import my_plugin"
    return (
        f'"""{purpose}\n\nExported by invenc {__version__}, format_version {FORMAT_VERSION}. '
        f'Files that it names are looked for in the working folder.\n"""\n\n'
        f"import torch\n\n{imports}\n\n"
        f"torch.set_num_threads(1)  # As in the dashboard: the number of threads changes the rounding.\n\n{body}"
    )


def regularisation(problem: ProblemConfig, chosen: RegulariseConfig) -> str:
    scene = f"data.example(problem.data, {chosen.size!r})"
    if problem.data[0] in BUILT_IN_DATA:
        scene = "data.digit_sheet()" if problem.data[0] == "digits" else f"data.photograph{chosen.photo, chosen.size!r}"
    arguments = "".join(f", {name}={value!r}" for name, value in chosen.arguments(chosen.part).items())
    return _script(
        "Measure an image and restore it, as on the Regularise page.",
        "from invenc import data\nfrom invenc.config import ProblemConfig\nfrom invenc.workflows import Study",
        f"problem = {_literal(problem)}\n"
        f"study = Study(problem, {scene}, unobserved={chosen.unobserved!r})\n"
        f"trial = study.trial({chosen.method!r}{arguments})\n"
        'print(f"Reconstruction: {trial.psnr:.2f} dB; measurement: {study.psnr_input:.2f} dB")\n',
    )


def _training(config: RunConfig, snapshot: Snapshot, opened: str) -> str:
    """Lines that leave `trainer` as it was at the snapshot."""
    first = config.with_values({"model.terms": snapshot.start.config.terms})
    lines, done = [f"trainer = Trainer({_literal(first)})"], snapshot.latest.step if opened else 0
    if opened:
        lines.append(f"trainer.model.load_state_dict(invenc.load({opened!r}).state_dict())")
    for step, terms in (*snapshot.term_changes, (snapshot.latest.step, None)):
        if step > done:
            lines.append(f"for _ in range({step - done}):\n    trainer.step()")
        if terms is not None:
            lines.append(f"trainer.set_terms({terms})")
        done = max(done, step)
    return "\n".join(lines) + "\n"


def training(runs: Sequence[tuple[RunConfig, Snapshot]], opened: str = "", then: str = "") -> str:
    """`opened` names the file that the weights came from, if they were not trained. `then` follows each run."""
    score = 'print(f"Held-out PSNR: {trainer.snapshot().latest.psnr_x:.2f} dB")\n'
    if runs[0][0].train.uses_labels:
        score = 'print(f"Held-out accuracy: {trainer.snapshot().latest.accuracy:.1%}")\n'
    return _script(
        "Train to the step that the dashboard had reached, and print its score.",
        "import invenc\nfrom invenc.config import RunConfig\nfrom invenc.training import Trainer",
        "\n".join(_training(config, snapshot, opened) + (then or score) for config, snapshot in runs),
    )


def principal_score(finder: str, count: int, rank: int) -> str:
    """A `then` for `training`: the reconstruction from the first `rank` of the `count` vectors."""
    return (
        "analysis, images = invenc.analysis, trainer.watched.x\n"
        "components = analysis.principal_components(trainer.problem.images.train)\n"
        f"found = analysis.align(analysis.{finder}(trainer.snapshot().model, components.mean, {count}), components)\n"
        f"rebuilt = analysis.project(images, found.vectors[:{rank}], components.mean)\n"
        'print(f"From the encoder\'s vectors: {invenc.metrics.psnr(rebuilt, images):.2f} dB")\n'
    )


def robustness_scores(direction: str, radius: float) -> str:
    """A `then` for `training`: the figures of the Robustness page."""
    return (
        "judged = invenc.analysis.Assessment(trainer.snapshot().model, trainer.problem)\n"
        f"direction, radius = {direction!r}, {radius!r}\n"
        'print(f"CNJ: {judged.cnj(direction).mean:.3g}")\n'
        'print(f"CNA, one for each image: {judged.cna(direction, radius).mean:.3g}")\n'
        'print(f"CNA, one for all: {judged.cna(direction, radius, shared=True).mean:.3g}")\n'
        'print(judged.certificate, judged.trade_off, judged.spectrum(direction), judged.noise_curve, sep="\\n")\n'
        "if not judged.why_no_filter:\n"
        "    for name, found in invenc.analysis.nearest_filters(judged.learned_filter, judged.operator).items():\n"
        '        print(f"{name} at {found.parameter:.3g} is {found.distance:.3f} from the learned filter")\n'
        "    x, y, _ = judged.pairs\n"
        "    for name, path in invenc.analysis.classical_paths(judged.operator, y, x).items():\n"
        "        print(name, [point.trade_off for point in path])\n"
    )


def generation(chosen: GenerateConfig, classes: int) -> str:
    """A `then` for `training`: the Generate page's score, and samples like its own."""
    start = "last = trainer.snapshot()\nmodel = last.model\n"
    save = 'import numpy\n\nnumpy.save("samples.npy", samples.numpy())\n'
    if not classes:
        return (
            f'{start}print(f"With z = 0: {{last.latest.psnr_x:.2f}} dB")\n'
            f"samples = model.sample(trainer.watched.y, {chosen.temperature!r}, {chosen.draw})\n{save}"
        )
    return (
        f'{start}print(f"Held-out accuracy: {{last.latest.accuracy:.1%}}")\n'
        f"labels = torch.eye({classes})\n"
        f"blend = labels[{chosen.first % classes}].lerp(labels[{chosen.second % classes}], {chosen.blend!r})\n"
        f"z = torch.randn(24, model.config.bottleneck, generator=torch.Generator().manual_seed({chosen.draw}))\n"
        f"samples = model.generate(blend, {chosen.temperature!r} * z)\n{save}"
    )


def representers(config: RepresenterConfig) -> str:
    return _script(
        "Fit the points under each norm, as on the Representers page.",
        "from invenc.config import RepresenterConfig\nfrom invenc.workflows import compressed_sensing, fit_all",
        f"config = {_literal(config)}\n"
        "fits = fit_all(config)\n"
        "for fit in (fits.rkhs, fits.sparse, fits.smooth, fits.spline):\n"
        '    print(f"{fit}: objective {fit.objective_:.6g}, duality gap {fit.duality_gap_:.1e}")\n'
        'print(f"{len(fits.sparse.coef_)} kernels at {fits.sparse.centres_[:, 0]}")\n'
        'print(f"{len(fits.spline.coef_)} knots at {fits.spline.knots_}")\n'
        "recovery = compressed_sensing(config)\n"
        "print({p: recovery.error(p) for p in recovery.estimates})\n",
    )


def restoration(names: Sequence[str], operator: OperatorConfig, config: RestoreConfig, model: str = "") -> str:
    if model:
        restorer = f"workflows.learned(invenc.load({model!r}))"
    else:
        restorer = f"workflows.classical(OperatorConfig(**{_used(operator)!r}), {_literal(config)})"
    listed = indent("".join(f"{name!r},\n" for name in names), "    ")
    return _script(
        "Restore images into the folder `restored`, as on the Restore page.",
        "import invenc\nfrom invenc import workflows\nfrom invenc.config import OperatorConfig, RestoreConfig",
        f"restorer = {restorer}\nfor name in [\n{listed}]:\n"
        '    print(workflows.restore_file(name, f"restored/{name}", restorer))\n',
    )


def comparison(runs: Sequence[tuple[RunConfig, int]]) -> str:
    """Each run comes with the step at which it was pinned."""
    listed = "".join(indent(f"({_literal(config)}, {step!r}),\n", "    ") for config, step in runs)
    return _script(
        "Train the pinned runs again and score them, as on the Compare page.",
        "from invenc import analysis\nfrom invenc.config import RunConfig\nfrom invenc.training import Trainer",
        f"RUNS = [\n{listed}]\n"
        "for config, steps in RUNS:\n"
        "    trainer = Trainer(config)\n"
        "    for _ in range(steps):\n"
        "        trainer.step()\n"
        "    model = trainer.model.frozen()\n"
        "    scores = analysis.score(model, trainer.problem.held_out(1000))\n"
        '    print(scores, f"CNJ {analysis.Assessment(model, trainer.problem).cnj().mean:.2f}")\n',
    )
