"""Configs that name a part, and hold that part's own settings beside their own."""

from collections.abc import Mapping
from functools import cache
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

from pydantic import ConfigDict, SerializationInfo, create_model, model_serializer, model_validator
from pydantic.fields import FieldInfo

from invenc.config import specs
from invenc.config.base import Config, extra_of, registry_of
from invenc.config.registry import Part, Registry


@cache
def _choosers(owner: type["WithParts"]) -> dict[str, Registry[Any]]:
    """The fields that name a part."""
    return {name: registry for name, field in owner.model_fields.items() if (registry := registry_of(field))}


def same_setting(one: FieldInfo | None, other: FieldInfo) -> bool:
    """Whether two declarations mean the same, so that parts can share a value and a widget."""
    traits = attrgetter("title", "default", "annotation", "metadata")
    return one is other or (one is not None and traits(one) == traits(other))


def settings_of_parts(owner: type["WithParts"], plugins: bool = True) -> list[tuple[str, FieldInfo]]:
    """The distinct settings of all parts that a config can name."""
    found: list[tuple[str, FieldInfo]] = []
    for part in (part for registry in _choosers(owner).values() for part in registry.values()):
        for name, field in owner._settings_of(part).model_fields.items() if plugins or part.built_in else ():
            if not any(name == known and same_setting(field, other) for known, other in found):
                found.append((name, field))
    # Numbers come first. The folders of a saved sweep are named after its settings in this order.
    return sorted(found, key=lambda item: "step" not in extra_of(item[1]))


@cache
def _built_in(owner: type["WithParts"]) -> type[Config]:
    """The settings of all built-in parts as one class. They are kept while another part is chosen."""
    definitions: dict[str, Any] = {}
    for name, field in settings_of_parts(owner, plugins=False):
        definitions.setdefault(name, (field.annotation, field))
    return create_model(owner.__name__, __base__=Config, **definitions)


@cache
def _declared(owner: type["WithParts"], parts: tuple[Part, ...]) -> dict[str, FieldInfo]:
    classes = owner, _built_in(owner), *map(owner._settings_of, parts)
    return {name: field for each in classes for name, field in each.model_fields.items()}


class WithParts(Config):
    """A config in which some fields name a part. That part's settings are then settings of the config too.

    A part may be named by a spec, such as "gaussian:2", which sets its settings as well. Two parts may each have a
    setting of the same name: a value is dropped when another part is chosen that means something else by it.
    """

    model_config = ConfigDict(extra="allow")

    @classmethod
    def _settings_of(cls, part: Any) -> type[Config]:
        return part.settings or Config

    @classmethod
    def _documented(cls) -> list[tuple[str, FieldInfo]]:
        return super()._documented() + settings_of_parts(cls)

    @classmethod
    def _named_in(cls, values: Mapping[str, Any]) -> dict[str, Part]:
        """By the field that names them. A name that is not registered is left for that field to refuse."""
        names = {key: str(values.get(key, cls.model_fields[key].default)).split(":")[0] for key in _choosers(cls)}
        return {key: part for key, name in names.items() if (part := _choosers(cls)[key].find(name))}

    @model_validator(mode="before")
    @classmethod
    def _with_settings(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        values, chosen, fields = dict(given), dict[str, Any](), cls.model_fields
        for key, part in cls._named_in(given).items():
            kind = cls._settings_of(part)
            if ":" in str(values.get(key)):
                values |= specs.read(values[key], kind) | {key: part.name}
            if kind is not Config:
                chosen |= dict(kind.model_validate({name: values[name] for name in kind.model_fields.keys() & values}))
        own = {name: value for name, value in values.items() if name in fields}
        if len(cls._named_in(own)) < len(_choosers(cls)):
            return own
        idle = {name: value for name, value in values.items() if name not in fields and name not in chosen}
        return own | dict(_built_in(cls).model_validate(idle)) | chosen

    @model_serializer(mode="wrap")
    def _dumped(self, dump: Any, info: SerializationInfo) -> Any:
        defaults = self.declared().items() if info.exclude_defaults else ()
        left_out = {name for name, field in defaults if getattr(self, name) == field.default}
        return {name: value for name, value in dump(self).items() if name not in left_out}

    def declared(self) -> Mapping[str, FieldInfo]:
        """Return each setting's declaration, by name, those of the chosen parts included."""
        return _declared(type(self), tuple(self._named_in(vars(self)).values()))

    def settings_for(self, part: Part) -> Any:
        """Return the settings of one of the chosen parts, as its builder takes them.

        Args:
            part: The part's description.
        """
        kind = self._settings_of(part)
        return kind.model_construct(**{name: getattr(self, name) for name in kind.model_fields})

    def _kept(self, changes: Mapping[str, Any]) -> dict[str, Any]:
        if not changes.keys() & _choosers(type(self)).keys():
            return dict(self)
        old, new = self.declared(), _declared(type(self), tuple(self._named_in({**vars(self), **changes}).values()))
        return {name: value for name, value in self if same_setting(new.get(name), old[name])}


class OnePart(WithParts):
    """A config whose purpose is to choose one part, and to hold its settings."""

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    @classmethod
    def parse(cls, spec: str) -> Self:
        """Read a spec: a part's name, then the values of its settings in order, joined by colons.

        Args:
            spec: Such as "motion:15:45". Settings that it leaves out keep their defaults.
        """
        return cls.model_validate(dict.fromkeys(_choosers(cls), spec.strip().lower()))

    @property
    def part(self) -> Any:
        """The description of the chosen part, with its label and traits."""
        [(key, registry)] = _choosers(type(self)).items()
        return registry[getattr(self, key)]

    @property
    def settings(self) -> Any:
        """The chosen part's own settings."""
        return self.settings_for(self.part)

    @property
    def spec(self) -> str:
        """The part and its settings as one word, which `parse` reads."""
        return specs.write(self.part.name, self.settings)

    def unused(self) -> dict[str, str]:
        """Return the settings that the chosen part does not use, each with the reason."""
        idle = (self.model_extra or {}).keys() - (settings := self.settings).declared().keys()
        return dict.fromkeys(idle, f"Not a setting of {self.part.label}.") | settings.unused()
