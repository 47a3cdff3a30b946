"""What every part is described by, and the lists that hold the descriptions."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from invenc.config.base import Config


@dataclass(frozen=True, eq=False)
class Part:
    """The description of an operator, a method, a family, an activation or a loss. Each kind adds its own traits.

    Attributes:
        name: What a spec, a URL or a file calls it.
        label: What a page calls it.
        about: One sentence of help.
        build: Makes the thing itself. Each kind of part says from which arguments.
        settings: The class whose fields are the part's own settings, if it has any.
        aliases: Other names that mean the same part.
        listed: False if it is chosen by bringing a file, and not from a list.
        built_in: False for a part that a plugin registered.
    """

    name: str
    label: str
    about: str
    build: Callable[..., Any]
    settings: "type[Config] | None" = None
    aliases: tuple[str, ...] = ()
    listed: bool = True
    built_in: bool = True


AnyPart = TypeVar("AnyPart", bound=Part)
REGISTRIES: dict[str, "Registry[Any]"] = {}


class Registry(dict[str, AnyPart]):
    """The parts of one kind, by name. `kind` is also the name of the function in `invenc.register` that adds one."""

    def __init__(self, kind: str, *parts: AnyPart) -> None:
        super().__init__({part.name: part for part in parts})
        self.kind, REGISTRIES[kind] = kind, self

    def find(self, name: str) -> AnyPart | None:
        """The part that has this name or alias."""
        return self.get(name) or next((part for part in self.values() if name in part.aliases), None)

    def __missing__(self, name: str) -> AnyPart:
        if (part := self.find(name)) is None:
            raise ValueError(
                f"{name[:40]!r} is not one of {', '.join(self)}. If it is your own {self.kind}, register it "
                "first: import its plugin file, or give --plugin FILE.py"
            )
        return part


def on_first_use(name: str) -> Callable[..., Any]:
    """Stand in for the function or class "module:name" of invenc, and import it when it is first called."""
    return lambda *arguments: resolve_name(f"invenc.{name}")(*arguments)
