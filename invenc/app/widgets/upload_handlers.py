"""What becomes of uploaded files, and of a model on its way out.

Each function reads and checks on a worker, and returns what changes the tab. So a bad file changes nothing.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from invenc import data
from invenc._turns import holding
from invenc.app.server.refresh import Draw
from invenc.app.server.scratch_files import Files, hiding
from invenc.app.state import datasets
from invenc.app.state.checkpoint import Checkpoint
from invenc.app.state.exports import model_bytes, portable
from invenc.app.state.kept_runs import KeptRun
from invenc.app.state.own_problem import OwnProblem
from invenc.app.state.run_configs import encoder_configs, require_small
from invenc.app.state.session import NamedModel, Session, UploadedPsf
from invenc.app.state.settings import CAPS, KERNEL, POINTS, fields_of, value_at
from invenc.app.widgets.file_widgets import Upload
from invenc.config import limits
from invenc.config.problem import BUILT_IN_DATA
from invenc.config.representer import points_text
from invenc.data.matrix_problem import Role
from invenc.data.psf import read_psf
from invenc.models import Encoder, Prior
from invenc.models.files import MODEL_FILE, read_model
from invenc.training import Trainer
from invenc.workflows import learned
from invenc.workflows.restore_files import read_measurement

AS_PRIOR = {"viewer.using": "classical", "restore.method": "prior", "restore.prior": "uploaded"}


def button(session: Session, take: Callable[[Session, Files], Draw], label: str, about: str, **options: Any) -> Upload:
    def work(files: Files) -> Draw:
        with hiding(files.folder):
            return take(session, files)

    def received(files: Files) -> None:
        session.perform(partial(work, files))

    return Upload(received, lambda message: session.say(message), label=label, about=about, **options)


def dataset(session: Session, files: Files, measured: bool = False) -> Draw:
    if measured and session.dataset is None:
        raise ValueError("Upload the clean images first, and then their measurements under the same names.")
    new = datasets.uploaded(files, session.browser, session.dataset if measured else None)
    datasets.problem_for(session.settings.config.problem.replace(data=new.key, operator="identity"))

    return lambda: session.settings.update({"problem.data": new.key})


def psf(session: Session, files: Files, bead: bool = False) -> Draw:
    found = read_psf(files.only("the PSF"), bead)
    changes = {"problem.operator.kind": "kernel", KERNEL: found.kernel.tolist()}
    session.settings.preview(changes)

    def use() -> None:
        session.psf = UploadedPsf(found, files, bead)
        session.settings.update(changes)
        session.settings.announce()
        if session.settings["page"] != "restore":  # That page shows them for as long as they hold.
            session.say("\n".join(found.warnings))

    return use


def points(session: Session, files: Files) -> Draw:
    changes = {POINTS: points_text(*data.read_points(files.only("the table")))}
    session.settings.preview(changes)
    return lambda: session.jump(session.settings.preview(changes))


def changing_problem(session: Session, change: Callable[[OwnProblem], OwnProblem]) -> Draw:
    """Change the visitor's own problem, and show it."""
    with holding(session.own_lock):
        session.own_problem = change(session.own_problem)

    def show() -> None:
        session.settings.update({"page": "regularise", "regularise.source": "own"})
        session.settings.announce()

    return show


def own_part(session: Session, files: Files, role: Role) -> Draw:
    return changing_problem(session, lambda problem: problem.with_file(files, role))


def images(session: Session, files: Files) -> Draw:
    if len(files.paths) == 1:  # Among several, a bad one is named when its turn comes.
        read_measurement(files.paths[0])

    def use() -> None:
        session.images = files
        session.settings.update({"viewer.file": 0, "viewer.plane": 1, "viewer.across": 0.5, "viewer.down": 0.5})
        session.settings.announce()

    return use


def checkpoint(session: Session, files: Files) -> Draw:
    new = Checkpoint(files)

    def use() -> None:
        session.checkpoint = new
        # A bank of filters does not depend on the stride, which a file does not give.
        shown = {"inspect.source": "uploaded", "inspect.convolutions": "filters", "inspect.heads": 0, "weight": 0}
        session.settings.update({"page": "weights"} | shown)
        session.settings.announce()

    return use


def _model(files: Files) -> NamedModel:
    path = files.only("the model")
    return NamedModel(path.name, read_model(path, limits.LIVE_MODEL_WEIGHTS).float())


def restoring_model(session: Session, files: Files) -> Draw:
    named = _model(files)
    named.model.plan.require_within(1, limits.LIVE_MODEL_WEIGHTS, limits.LIVE_BATCH_VALUES)
    learned(named.model)

    def use() -> None:
        session.model = named
        session.settings.update(AS_PRIOR if isinstance(named.model, Prior) else {"viewer.using": "uploaded"})
        session.settings.announce()

    return use


def _settings_of(model: Encoder) -> dict[str, Any]:
    """A file may name data that the server offers. Any other data that it names is ignored."""
    changes = {f"model.{name}": value for name, value in model.config} | {"twin.on": False}
    run = model.run
    if run is None:
        changes["train.objective"] = "generate" if model.classes else "direct" if model.y_shape else "reconstruct"
        return changes | {"problem.patch": max(8, min(max(model.x_shape[1:]), CAPS["problem.patch"]))}
    simulated = run.problem.operator.part.known
    for path in (*dict(fields_of(run)), KERNEL):
        if path.startswith("train.") or path == "problem.patch" or (simulated and path.startswith("problem.")):
            value = value_at(run, path)
            changes[path] = min(value, CAPS[path]) if path in CAPS else value
    changes["problem.data"] = None if run.problem.measured else datasets.matching(run.problem.data)
    if changes["problem.data"] not in BUILT_IN_DATA:
        changes["problem.patch"] = max(8, min(max(model.x_shape[1:]), CAPS["problem.patch"]))
    if changes["problem.data"] is None:
        del changes["problem.data"]
    return changes


def trained_model(session: Session, files: Files) -> Draw:
    return opening(session, *_model(files))


def opening(session: Session, name: str, model: Encoder, pin: KeptRun | None = None) -> Draw:
    """Make it the Train page's model. If it is that of a `pin`, its data is one of this server's sets."""
    if isinstance(model, Prior):
        raise ValueError(f"{name} is a prior, which the Train page does not train. Upload it on the Restore page.")
    changes = _settings_of(model)
    if pin is not None:
        changes |= {"problem.data": pin.config.problem.data[0], "problem.patch": pin.config.problem.patch}
    if model.classes and "problem.data" not in changes and session.settings["problem.data"] == "photos":
        raise ValueError(f"{name} was trained on labelled images. Choose or upload that data first.")
    if model.config.layout is not None and max(model.x_shape[1:]) > CAPS["problem.patch"]:
        raise ValueError(
            f"{name} takes images of {model.x_shape[-1]} pixels a side, past the Train page's {CAPS['problem.patch']}. "
            "Upload its model file on the Restore page."
        )
    sized = model.config.layer != "conv"
    if sized and model.x_shape[1:] != (8, 8) and not model.classes and session.settings["problem.data"] == "digits":
        changes.setdefault("problem.data", "photos")
    config = session.settings.preview(changes)
    datasets.problem_for(config.problem)  # Only then is it known whether the data are pairs.
    [run] = encoder_configs(config)
    if datasets.problem_for(run.problem).x_shape != model.x_shape == datasets.problem_for(config.problem).x_shape:
        run = run.replace(problem=config.problem)  # An operator that it did not use had trimmed its images.
    problem = datasets.problem_for(run.problem)
    misfit = ValueError(
        f"{name} takes images of shape {model.x_shape} to {model.y_shape or 'a code'}, but this data gives "
        f"{problem.x_shape} and {problem.y_shape}. Choose its data first, or use it on the Restore page."
    )
    if sized and model.config.layout is not None and problem.x_shape != model.x_shape:
        raise misfit
    require_small(run, problem)
    trainer = Trainer(run, problem)
    ours, theirs = ({key: value.shape for key, value in each.state_dict().items()} for each in (trainer.model, model))
    if ours != theirs or trainer.model.plan.factor != model.plan.factor:
        raise misfit
    trainer.take_weights(model)
    kept = KeptRun.of(trainer.snapshot(), name, pin.state if pin else None)
    return lambda: session.encoder.show([kept], session.settings.preview(changes))


def model_file(session: Session) -> tuple[str, bytes]:
    """The Train page's first model, as it is now."""
    for run in session.encoder.models()[:1]:
        return MODEL_FILE, model_bytes(portable(run))
    raise ValueError("There is no model yet. Open the Train page first.")
