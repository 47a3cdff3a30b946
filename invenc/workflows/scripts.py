"""Python scripts that repeat what the dashboard shows. Values enter them only through `repr`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from textwrap import indent
from typing import Any, NamedTuple

from invenc import __version__
from invenc.config import Config, Layout, OperatorConfig, ProblemConfig, RepresenterConfig, RestoreConfig, RunConfig
from invenc.config.dashboard import GenerateConfig, PriorPageConfig, RegulariseConfig
from invenc.config.prior import PriorConfig
from invenc.config.problem import BUILT_IN_DATA
from invenc.config.registry import REGISTRIES, Part
from invenc.config.restore import Dtype
from invenc.models import Progress
from invenc.operators import Operator
from invenc.register import FILES

FORMAT_VERSION = 1
_TRAINING_IMPORTS = "import invenc\nfrom invenc.config import RunConfig\nfrom invenc.training import Trainer"
_ONE_THREAD = "torch.set_num_threads(1)  # As in the dashboard: the number of threads changes the rounding.\n"


class Run(NamedTuple):
    """A run for a script to repeat. `file` names its model's file, if training again would not give that model."""

    config: RunConfig
    progress: Progress
    file: str = ""


class PsfFile(NamedTuple):
    """A point-spread function's file, which comes with a script."""

    name: str
    bead: bool


def _used(operator: OperatorConfig) -> dict[str, Any]:
    return operator.model_dump(exclude=set(operator.unused()))


def _differences(config: Config, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config:
        if isinstance(value, OperatorConfig):
            yield prefix + name, _used(value)
        elif isinstance(value, Layout | PriorConfig):
            yield prefix + name, value.model_dump(exclude_defaults=True)
        elif isinstance(value, Config):
            yield from _differences(value, f"{prefix}{name}.")
        elif value != config.declared()[name].default:
            yield prefix + name, value


def _literal(config: Config) -> str:
    lines = "".join(f"    {path!r}: {value!r},\n" for path, value in _differences(config))
    return f"{type(config).__name__}()" + (f".with_values({{\n{lines}}})" if lines else "")


def _plugged_in(text: str) -> list[Part]:
    """The parts from plugins that a script names."""
    parts = (part for registry in REGISTRIES.values() for part in registry.values())
    return [part for part in parts if not part.built_in and repr(part.name) in text]


def _script(purpose: str, imports: str, body: str) -> str:
    if own := [part.name for part in _plugged_in(body) if part not in FILES]:
        imports += f"\n\n# Here, run the code that registers {', '.join(own)}, as in: import my_plugin"
    return (
        f'"""{purpose}\n\nExported by invenc {__version__}, format_version {FORMAT_VERSION}.\n"""\n\n'
        f"import torch\n\n{imports}\n\n{_ONE_THREAD}\n{body}"
    )


def plugin_files(script: str) -> list[Path]:
    """The plugin files whose parts a script names."""
    return sorted({FILES[part] for part in _plugged_in(script) if part in FILES})


def beside_files(script: str, plugins: Sequence[str]) -> str:
    """The script, made to find its files in its own folder and to run these plugin files first."""
    lines = "os.chdir(Path(__file__).parent)  # The files that came with this script are named from here.\n"
    lines += "".join(f"runpy.run_path({name!r})\n" for name in plugins)
    imports = "import os\n" + "import runpy\n" * bool(plugins) + "from pathlib import Path\n\nimport torch\n"
    return script.replace("import torch\n", imports, 1).replace(_ONE_THREAD, _ONE_THREAD + lines, 1)


def _scene(problem: ProblemConfig, photo: str, size: int) -> str:
    if problem.data[0] not in BUILT_IN_DATA:
        return f"data.example(problem.data, {size!r})"
    picture = f"phantom({size!r})" if photo == "phantom" else f"photograph{photo, size!r}"
    return "data.digit_sheet()" if problem.data[0] == "digits" else f"data.{picture}"


def regularisation(problem: ProblemConfig, chosen: RegulariseConfig, on_signal: bool = False) -> str:
    scene = _scene(problem, chosen.photo, chosen.size)
    study = f"Study(problem, {scene}, unobserved={chosen.unobserved!r})"
    study = f"Study.on_signal(problem, {chosen.size!r}, {chosen.signal!r})" if on_signal else study
    arguments = "".join(f", {name}={value!r}" for name, value in chosen.arguments(chosen.part).items())
    return _script(
        "Measure an image and restore it, as on the Regularise page.",
        "from invenc import data\n" * (not on_signal)
        + "from invenc.config import ProblemConfig\nfrom invenc.workflows import Study",
        f"problem = {_literal(problem)}\n"
        f"study = {study}\n"
        f"trial = study.trial({chosen.method!r}{arguments})\n"
        'print(f"Reconstruction: {trial.psnr:.2f} dB; measurement: {study.psnr_input:.2f} dB")\n',
    )


def own_problem(files: Mapping[Any, str], arrangement: str, method: str, settings: Mapping[str, Any]) -> str:
    """`files` are by the arguments of `read_problem`. A setting that is an operator is the problem's penalty."""
    named = "".join(f"{role}={name!r}, " for role, name in files.items())
    values = {name: "problem.penalty" if isinstance(each, Operator) else repr(each) for name, each in settings.items()}
    return _script(
        "Solve your own problem, as on the Regularise page.",
        "from invenc import data, operators, solvers",
        f"problem = data.read_problem({named}arrangement={arrangement!r})\n"
        "op = operators.Matrix(problem.matrix, problem.x_shape)\n"
        f"solution = solvers.solve(op, problem.y, {method!r}{''.join(f', {a}={b}' for a, b in values.items())})\n"
        'print(f"Residual: {solution.residual_norm:.3g}")  # The estimate is solution.x.\n',
    )


def _training(run: Run) -> str:
    """Lines that leave `trainer` where the run stood."""
    config, progress, file = run
    if file:
        return (
            f"trainer = Trainer({_literal(config)})\n"
            f"trainer.take_weights(invenc.load({file!r}))  # To train afresh, call trainer.fit() instead.\n"
        )
    first = config.with_values({"model.terms": progress.first_terms}) if progress.term_changes else config
    lines, done = [f"trainer = Trainer({_literal(first)})"], 0
    for step, terms in (*progress.term_changes, (progress.step, None)):
        if (step := min(step, progress.step)) > done:  # A run that diverged went back to an earlier step.
            lines.append(
                f"for _ in range({step - done}):\n    trainer.step({'past_end=True' * (step > config.train.steps)})"
            )
        if terms is not None:
            lines.append(f"trainer.set_terms({terms})")
        done = max(done, step)
    return "\n".join(lines) + "\n"


def training(runs: Sequence[Run], then: str = "") -> str:
    """`then` follows each run, in place of the lines that print its score."""
    score = 'print(f"Held-out PSNR: {trainer.snapshot().latest.psnr_x:.2f} dB")\n'
    if runs[0].config.train.uses_labels:
        score = 'print(f"Held-out accuracy: {trainer.snapshot().latest.accuracy:.1%}")\n'
    return _script(
        "Bring a model to where it stood in the dashboard, and print its score.",
        _TRAINING_IMPORTS,
        "\n".join(_training(run) + (then or score) for run in runs),
    )


def prior_score(problem: ProblemConfig, chosen: PriorPageConfig) -> str:
    """A `then` for `training`: the Prior page's picture, restored."""
    return (
        f"problem = invenc.config.{_literal(problem)}\n"
        f"scene = invenc.{_scene(problem, chosen.photo, chosen.size)}\n"
        "study = invenc.workflows.Study(problem, scene, unobserved=True)\n"
        f"trial = study.trial('prior', prior=trainer.snapshot().model, lam={chosen.lam!r}, rounds={chosen.rounds})\n"
        'print(f"With the prior: {trial.psnr:.2f} dB; measurement: {study.psnr_input:.2f} dB")\n'
    )


def weight_scores() -> str:
    """A `then` for `training`: the figures of the Weights page."""
    return "print(invenc.inspect(trainer.snapshot().model))\n"


def inspection(path: str, heads: int) -> str:
    """Inspect a checkpoint, and write its report."""
    return _script(
        "Measure how orthogonal a checkpoint's weights are, as on the Weights page.",
        "import invenc",
        f"report = invenc.inspect({path!r}, heads={heads or None!r})\nprint(report)\nreport.save('report.html')\n",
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
        "for name in ('forward', 'inverse', 'round_trip'):\n"
        '    print("Certified gain, {}: {:.3g} to {:.3g}".format(name, *getattr(judged.certificate, name)))\n'
        '    print("Product of norms, {}: {:.3g} to {:.3g}".format(name, *getattr(judged.norm_product, name)))\n'
        'print(f"Largest singular value of the Jacobian: {judged.spectrum(direction).values[0]:.3g}")\n'
        "for noise, quality in judged.noise_curve.items():\n"
        '    print(f"Quality at noise {noise:.2g}: {quality:.2f}")\n'
        "if not judged.why_no_filter:\n"
        "    for name, found in invenc.analysis.nearest_filters(judged.learned_filter, judged.operator).items():\n"
        '        print(f"{name} at {found.parameter:.3g} is {found.distance:.3f} from the learned filter")\n'
        "    x, y, _ = judged.pairs\n"
        "    for name, path in invenc.analysis.classical_paths(judged.operator, y, x).items():\n"
        "        best = max(point.trade_off for point in path)\n"
        '        print(f"{name} at its best: {best.quality:.2f} dB, CNJ {best.cnj:.3g}")\n'
        "if judged.main == 'inverse' and (op := judged.problem.operator) and not judged.problem.back_projected:\n"
        "    lam = invenc.problems.baselines(judged.problem, judged.pairs).tv_lam\n"
        "    path = invenc.analysis.variation_path(op, judged.pairs.y, judged.pairs.x, lam)\n"
        "    best = max(point.trade_off for point in path)\n"
        '    print(f"Total variation at its best: {best.quality:.2f} dB, CNJ {best.cnj:.3g}")\n'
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
        "for p in recovery.estimates:\n"
        '    print(f"Compressed sensing with p = {p:g}: relative error {recovery.error(p):.2g}")\n',
    )


def restoration(
    names: Sequence[str],
    operator: OperatorConfig | PsfFile,
    config: RestoreConfig,
    model: str = "",
    dtype: Dtype = "same",
) -> str:
    if isinstance(operator, PsfFile):
        psf = f"workflows.load_psf({operator.name!r}, bead={operator.bead!r})"
    else:
        psf = f"OperatorConfig(**{_used(operator)!r})" if operator.is_blur or not model else "None"
    restorer = f"learned(invenc.load({model!r}), psf)" if model else f"classical(psf, {_literal(config)})"
    listed = indent("".join(f"{name!r},\n" for name in names), "    ")
    return _script(
        "Restore images into the folder `restored`, as on the Restore page. Earlier results there are replaced.",
        "import invenc\nfrom invenc import workflows\nfrom invenc.config import OperatorConfig, RestoreConfig",
        'warnings.filterwarnings("ignore", module="__main__")  # Each result lists them, and they are printed below.\n'
        f"psf = {psf}\nrestorer = workflows.{restorer}\nfor name in [\n{listed}]:\n"
        "    try:\n"
        f'        done = workflows.restore_file(name, "restored/", restorer, overwrite=True, dtype={dtype!r})\n'
        "    except ValueError as error:  # One bad file does not cost the rest.\n"
        '        print(f"{name} was not restored. {error}")\n'
        "        continue\n"
        '    print(f"{name}: {done}")\n'
        "    for warning in done.warnings:\n"
        '        print(f"  Warning: {warning}")\n',
    ).replace("import torch\n", "import warnings\n\nimport torch\n", 1)


def comparison(runs: Sequence[Run], images: int) -> str:
    """Each pin is scored on up to so many `images`."""

    def scoring(run: Run) -> str:
        main = (
            "accuracy: {scores['accuracy']:.1%}" if run.config.train.uses_labels else "PSNR: {scores['psnr_x']:.2f} dB"
        )
        return (
            "model = trainer.snapshot().model\n"
            f"scores = invenc.analysis.score_model(model, trainer.problem, {images}, stability=True)\n"
            f"print(f\"Held-out {main}, CNJ {{scores['cnj']:.2f}}\")\n"
        )

    purpose = "Bring back each pinned model and score it, as on the Compare page."
    return _script(purpose, _TRAINING_IMPORTS, "\n".join(_training(run) + scoring(run) for run in runs))


def score_map(base: RunConfig, axes: Mapping[str, Sequence[Any]]) -> str:
    """It makes a map too, because cells that are trained alone would round differently."""
    return _script(
        "Train a model for each cell, as on the Map page.",
        "from invenc import notebook\nfrom invenc.config import RunConfig",
        f"base = {_literal(base)}\n"
        f"axes = {dict(axes)!r}\n"
        "cells = notebook.score_map(base, axes)\n"
        "cells.play()\n"
        "for result in cells.wait():\n"
        '    name = ", ".join(f"{path}={result.settings[path]}" for path in axes)\n'
        '    scores = ", ".join(f"{score} {value:.4g}" for score, value in result.scores.items())\n'
        '    print(f"{name}: {scores}", result.message)\n',
    )
