"""The base of all configs, and the field helpers that carry what a widget needs."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, Literal, NamedTuple, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic.fields import FieldInfo


class Entry(NamedTuple):
    build: Callable[..., Any]
    square: bool = False


REGISTERED: dict[str, dict[str, Entry]] = {kind: {} for kind in ("layer", "activation", "loss", "operator")}
"""What `invenc.register` has been given, by kind and name."""


def extra_of(field: FieldInfo) -> dict[str, Any]:
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}


def names_of(field: FieldInfo) -> dict[str, str]:
    """The values that a choice can take, each with its label."""
    extra = extra_of(field)
    literals = [part for part in (field.annotation, *get_args(field.annotation)) if get_origin(part) is Literal]
    names = extra.get("names", {})
    own = {value: names.get(value, value.capitalize()) for value in (get_args(literals[0]) if literals else names)}
    return own | {name: f"Yours: {name}" for name in REGISTERED.get(extra.get("kind", ""), ())}


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*")
    @classmethod
    def _known(cls, value: Any, info: ValidationInfo) -> Any:
        field = cls.model_fields[info.field_name or ""]
        if (kind := extra_of(field).get("kind")) and value not in names_of(field):
            raise ValueError(
                f"{value[:40]!r} is not one of {', '.join(names_of(field))}. If it is your own {kind}, register it "
                f"first: invenc.register.{kind}, or --plugin FILE.py"
            )
        return value

    def replace(self, **changes: Any) -> Self:
        """A validated copy with these fields changed."""
        return self.with_values(changes)

    def with_values(self, changes: Mapping[str, Any]) -> Self:
        """Like `replace`, but a name may reach into a nested config: `{"model.k": 3}`."""
        fields = self.model_dump()
        for path, value in changes.items():
            *parents, name = path.split(".")
            section = fields
            for parent in parents:
                section = section.get(parent)  # type: ignore[assignment]
                if not isinstance(section, dict):
                    raise ValueError(f"There is no setting {path!r}.")
            section[name] = value.model_dump() if isinstance(value, Config) else copy(value)
        return type(self).model_validate(fields)

    def unused(self) -> dict[str, str]:
        """The fields that have no effect given the others, each with the reason."""
        return {}


def number(default: float | None, label: str, low: float, high: float, about: str, step: float | None = None) -> Any:
    """A bounded number. Its slider moves by `step`, or logarithmically if there is none."""
    return Field(default, title=label, description=about, ge=low, le=high, json_schema_extra={"step": step})


def choice(default: Any, label: str, about: str, names: Mapping[str, str] | None = None, kind: str = "") -> Any:
    """One of a `Literal`'s values, or a switch. `names` says how to show values that need it.

    With a `kind`, the field is a string: one of `names`, or a registered name of that kind.
    """
    return Field(default, title=label, description=about, json_schema_extra={"names": dict(names or {}), "kind": kind})


def explain(error: BaseException) -> str:
    """One line that names the cause of an error."""
    if isinstance(error, ValidationError):
        causes = []
        for detail in error.errors():
            where, cause = ".".join(map(str, detail["loc"])), detail["msg"].removeprefix("Value error, ")
            if detail["type"] == "extra_forbidden":
                cause = "there is no such setting"
            elif detail["type"] != "value_error":
                cause = f"{cause[0].lower()}{cause[1:]}, not {str(detail['input'])[:40]!r}"
            causes.append(f"{where}: {cause}" if where else cause)
        return "; ".join(causes)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return " ".join(str(error).split())
