"""The header: the list of pages, and the File menu."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import param
from panel.custom import Children, JSComponent

from invenc.app.state.session import Session
from invenc.app.widgets import upload_handlers
from invenc.app.widgets.field import ASSETS
from invenc.app.widgets.file_widgets import MenuItem, Upload
from invenc.app.widgets.layout import column
from invenc.app.widgets.lazy import Later
from invenc.app.widgets.own_problem import upload_button

MENU_HEIGHT = 240


def psf_buttons(session: Session, **options: Any) -> list[Upload]:
    """The two ways to bring a point-spread function."""
    button: Callable[..., Upload] = partial(upload_handlers.button, session, **options)
    return [
        button(upload_handlers.psf, "Upload a PSF", "A point-spread function: an image, .npy or a table."),
        button(partial(upload_handlers.psf, bead=True), "Upload a bead", "It is centred, less its background."),
    ]


def _file_items(session: Session) -> list[Any]:
    button = partial(upload_handlers.button, session, look="item")
    measured = "The measured y for each uploaded image, under the same name, to train with no known operator."
    save = partial(session.download, partial(upload_handlers.model_file, session))
    return [
        button(upload_handlers.dataset, "Upload data", "Clean images, or .npz, IDX or CIFAR-100 files.", multiple=True),
        button(partial(upload_handlers.dataset, measured=True), "Add measurements", measured, multiple=True),
        *psf_buttons(session, look="item"),
        upload_button(session, "matrix", look="item"),
        button(upload_handlers.trained_model, "Open a model", "A model.safetensors file, for the Train page."),
        MenuItem(save, label="Save the model", about="The Train page's model, with its step and its history."),
    ]


class Header(JSComponent):
    """`pages` gives each page's title by its name, and `actions` what each button does by its label."""

    pages = param.List()
    actions = param.List()
    page = param.String()
    items = Children()

    _esm = (ASSETS / "header.js").read_text(encoding="utf-8")
    _stylesheets = [(ASSETS / name).read_text(encoding="utf-8") for name in ("button.css", "header.css")]  # noqa: RUF012

    def __init__(self, session: Session, pages: Mapping[str, str], actions: Mapping[str, Callable[[], None]]) -> None:
        items = [Later(lambda: column(*_file_items(session)), MENU_HEIGHT)]
        listed = {"pages": list(map(list, pages.items())), "actions": list(actions), "items": items}
        super().__init__(sizing_mode="stretch_width", margin=(0, 4, 0, 14), **listed)
        self._settings, self._actions = session.settings, actions

    def _handle_msg(self, data: dict[str, str]) -> None:
        if "page" in data:
            self._settings.update({"page": data["page"]})
        else:
            self._actions[data["action"]]()
