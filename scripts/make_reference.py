"""Write docs/reference/ from the docstrings, the configs, the registry of parts and the command line.

Run it after changing any of those: python scripts/make_reference.py
Signatures are read from the source, so that the pages do not depend on the version of Python or of a library.
"""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from textwrap import dedent, indent
from typing import Any

import griffe
import typer.main
from pydantic.fields import FieldInfo

import invenc
from invenc import cli
from invenc.app.state.settings import CAPS, SERVER_SIDE
from invenc.config import Config, Layout, RunConfig, specs
from invenc.config.base import allowed, names_of, registry_of
from invenc.config.dashboard import DashboardConfig
from invenc.config.registry import REGISTRIES, Part

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "docs" / "reference"
NOTICE = "<!-- Written by scripts/make_reference.py. Change the source, then run `make docs`. -->"
GLOSSARY = "The [glossary](../glossary.md) explains the terms and spells out the abbreviations."
PACKAGES = [
    *("operators", "operators.kernels", "solvers", "data", "metrics", "problems", "config", "nn", "models"),
    *("training", "analysis", "inspection", "representer", "workflows", "experiments", "register", "views"),
    "notebook",
]
LISTS = {"Args": "Arguments", "Attributes": "Attributes", "Raises": "Raises"}
KINDS = {
    "operator": ("Operators", "`problem.operator`, or `--operator` on the command line"),
    "method": ("Methods", "`solvers.solve`, `restore.method`, `regularise.method`, or `--method` on the command line"),
    "layer": ("Families", "`model.family`"),
    "activation": ("Activations", "`model.activation`"),
    "loss": ("Losses", "`train.loss`"),
}
Blocks = Iterator[str]
"""Paragraphs of Markdown."""


def prose(text: str) -> str:
    """Escape what Markdown would take for markup, outside `code`."""
    return re.sub(r"`[^`]*`|([*<])", lambda found: {"*": r"\*", "<": "&lt;"}.get(found[1], found[0]), text)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Lay out a table, without the columns that are empty."""
    cells = [[" ".join(prose(cell).split()).replace("|", r"\|") for cell in row] for row in rows]
    kept = [index for index in range(len(headings)) if any(row[index] for row in cells)]
    lines = ([row[index] for index in kept] for row in (headings, ["---"] * len(headings), *cells))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if cells else ""


def code(words: Iterable[object]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def link(text: str, heading: str, page: str = "") -> str:
    return f"[{text}]({page}#{re.sub(r'[^a-z0-9_ -]', '', heading.lower()).replace(' ', '-')})"


# Docstrings


def sections(docstring: str) -> list[tuple[str, str]]:
    """Split a Google-style docstring into (title, text). Text outside any section has no title."""
    pieces = re.split(r"^([A-Z][a-z]+):\n((?: {4}.*\n|\n)+)", docstring + "\n", flags=re.M)
    titled = [("", pieces[0])]
    for title, text, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        titled += [(title, text), ("", after)]
    return [(title, dedent(text).strip()) for title, text in titled if text.strip()]


def entries(text: str) -> list[tuple[str, str]]:
    """Split a section such as `Args` into (name, meaning)."""
    pairs = (" ".join(entry.split()).partition(": ") for entry in re.split(r"\n(?=\S)", text))
    return [(name, meaning) for name, _, meaning in pairs]


def rendered(docstring: str) -> Blocks:
    for title, text in sorted(sections(docstring), key=lambda section: section[0].startswith("Example")):
        if title in LISTS:
            yield f"**{LISTS[title]}**"
            yield "\n".join(f"- `{name}`: {prose(meaning)}" for name, meaning in entries(text))
        elif title.startswith("Example"):
            yield from ("**Example**", f"```pycon\n{text}\n```")
        else:
            yield f"**{title}:** {prose(text)}" if title else prose(text)


@cache
def source() -> griffe.Module:
    return griffe.load("invenc", search_paths=[ROOT])


def find(path: str) -> Any:
    """Give the definition of a name, wherever it was imported from."""
    found = source()[path.removeprefix("invenc.")]
    return found.final_target if found.is_alias else found


def exports(package: str) -> dict[str, Any]:
    """Give the definitions of a package's public names, in alphabetical order."""
    module = importlib.import_module(f"invenc.{package}")
    own = (name for name, each in vars(module).items() if getattr(each, "__module__", "") == module.__name__)
    names = getattr(module, "__all__", [name for name in own if not name.startswith("_")])
    found = {}
    for name in sorted(names, key=str.lower):
        thing = getattr(module, name)
        if inspect.isfunction(thing) or inspect.isclass(thing):  # A function may share its name with its module.
            found[name] = find(thing.__module__)[thing.__name__]
        elif not inspect.ismodule(thing):
            found[name] = find(f"{package}.{name}")
    return found


def heading(definition: Any) -> str:
    """Name a definition. A class says that it is one, since a function may have the same name in small letters."""
    return f"class {definition.name}" if definition.is_class else definition.name


@cache
def links() -> dict[str, str]:
    """Give a link to each public name, by the place of its definition."""
    everything = ((package, each) for package in PACKAGES for each in exports(package).values())
    return {each.path: link(f"`{each.name}`", heading(each), f"{package}.md") for package, each in everything}


def signature(name: str, parameters: Iterable[griffe.Parameter], returns: object = None) -> str:
    written: list[str] = []
    for each in (each for each in parameters if each.name not in ("self", "cls")):
        stars = {"var_positional": "*", "var_keyword": "**"}.get(each.kind.name, "")
        if each.kind.name == "keyword_only" and not any(word.startswith("*") for word in written):
            written.append("*")
        default = "" if stars or each.default is None else f" = {each.default}"
        written.append(f"{stars}{each.name}{f': {each.annotation}' if each.annotation else ''}{default}")
    ending = f" -> {returns}" if returns else ""
    if len(text := f"{name}({', '.join(written)}){ending}") > 100:
        text = f"{name}(\n" + indent("".join(f"{each},\n" for each in written), "    ") + f"){ending}"
    return f"```python\n{text}\n```"


def docstring_of(definition: Any) -> str:
    return definition.docstring.value if definition.docstring else ""


def members(kind: griffe.Class) -> dict[str, Any]:
    """Give the members to describe under a class: the documented ones that no public base class describes."""
    public = [base for base in kind.mro() if base.path in links()]
    elsewhere = {each.path for base in public for each in (base, *base.mro())}
    found: dict[str, Any] = {}
    for owner in (each for each in (kind, *kind.mro()) if each.path not in elsewhere):
        for name, member in owner.members.items():
            if not name.startswith(("_", "model_config")) and not member.is_alias and member.docstring:
                found.setdefault(name, member)
    return found


def class_blocks(kind: griffe.Class) -> Blocks:
    live = getattr(importlib.import_module(kind.module.path), kind.name)
    if issubclass(live, Config):  # It adds its settings to its docstring when it is imported.
        docstring = inspect.getdoc(live) or ""
    else:
        docstring, maker = docstring_of(kind), kind.members.get("__new__", kind)
        if parameters := list(maker.parameters):
            yield signature(kind.name, parameters)
    yield from rendered(docstring)
    if bases := [links()[base.path] for base in kind.mro() if base.path in links()]:
        yield f"It also has the members of {' and '.join(bases)}."
    for name, member in members(kind).items():
        yield f"### {kind.name}.{name}"
        if member.is_function:
            yield signature(name, member.parameters, member.returns)
        elif member.annotation:
            yield f"```python\n{name}: {member.annotation}\n```"
        yield from rendered(docstring_of(member))


def summary(definition: Any) -> str:
    return docstring_of(definition).partition("\n\n")[0]


def package_page(package: str) -> Blocks:
    yield f"# invenc.{package}"
    yield from rendered(docstring_of(find(package)))
    yield GLOSSARY
    found = exports(package)
    yield table(
        ["Name", "Summary"], ([link(f"`{name}`", heading(each)), summary(each)] for name, each in found.items())
    )
    for name, each in found.items():
        yield f"## {heading(each)}"
        if each.is_function:
            yield signature(name, each.parameters, each.returns)
        yield from class_blocks(each) if each.is_class else rendered(docstring_of(each))


# Settings and parts


def default_of(field: FieldInfo) -> str:
    value = field.default
    if value is None or value in ((), ""):
        return "unset"
    return code(value if isinstance(value, tuple) else [str(value).lower() if isinstance(value, bool) else value])


def values_of(field: FieldInfo) -> str:
    if (registry := registry_of(field)) is not None:
        title = KINDS[registry.kind][0]
        return f"one of the {link(title.lower(), title, 'parts.md')}"
    return "`true`, `false`" if field.annotation is bool else code(names_of(field)) or allowed(field)


def settings_table(fields: Mapping[str, FieldInfo], notes: Mapping[str, str]) -> str:
    rows = (
        [
            code([path]),
            each.title or "",
            values_of(each),
            default_of(each),
            (each.description or "") + notes.get(path, ""),
        ]
        for path, each in fields.items()
    )
    return table(["Setting", "Label", "Takes", "Default", "Meaning"], rows)


def settings_blocks(config: Config, path: str) -> Blocks:
    """Describe a config's own settings, and then each config inside it."""
    fields = {f"{path}.{name}".lstrip("."): field for name, field in config.declared().items()}
    inner = {key: field.default for key, field in fields.items() if isinstance(field.default, Config)}
    notes = {key: f" The dashboard allows at most {cap:,}." for key, cap in CAPS.items()}
    notes |= dict.fromkeys(SERVER_SIDE, " _Not in the URL._")
    if not path:  # These have no widget, and so a docstring in place of help.
        own = find("config.dashboard.DashboardConfig").members
        notes |= {name: docstring_of(own[name]) for name in fields if not fields[name].description}
    yield f"## {path or 'The dashboard itself'}"
    yield prose((vars(type(config))["__doc__"] or "").partition("\n\n")[0]) if path else ""
    if path.partition(".")[0] not in RunConfig.model_fields:
        yield "These are keys of the URL. A TOML file does not take them."
    yield settings_table({key: field for key, field in fields.items() if key not in inner}, notes)
    for key, each in inner.items():
        yield from settings_blocks(each, key)
    if path == "model":
        yield from ("## model.layout", prose(summary(find("config.Layout"))), "The URL does not take these.")
        yield settings_table({f"model.layout.{name}": field for name, field in Layout.model_fields.items()}, {})


def settings_page() -> Blocks:
    yield "# Settings"
    yield (
        "A setting has one name, its path, such as `model.depth`. That is its key in the dashboard's URL "
        '(`?model.depth=4`), in Python (`config.with_values({"model.depth": 4})`) and in the grid of a sweep. In a '
        "TOML file it is `depth = 4` under `[model]`. The label is what the dashboard calls it. "
        "[Parts](parts.md) says which settings belong to each operator, method, family, activation and loss."
    )
    yield GLOSSARY
    yield from settings_blocks(DashboardConfig(), "")


def spec_of(part: Part) -> str:
    """Write the form of a part's spec, with its settings in capitals, and the spec of its defaults."""
    options = specs.options_of(part.settings or Config)
    form = part.name + "".join(f"[:{name.upper()}]" if each else f":{name.upper()}" for name, each in options.items())
    usual = specs.write(part.name, (part.settings or Config)())
    return f"Its spec is `{form}`" + (f", and the defaults are `{usual}`." if usual != part.name else ".")


def traits_of(part: Part) -> Iterator[list[str]]:
    """List the traits that are plain values, where they differ from the default for that kind of part."""
    meanings = dict(entries(dict(sections(inspect.getdoc(type(part)) or ""))["Attributes"]))
    for trait in dataclasses.fields(part):
        value = getattr(part, trait.name)
        if trait.name in meanings and isinstance(value, str | float | tuple | bool) and value != trait.default:
            shown = code(value if isinstance(value, tuple) else [value]) or "none"
            yield [code([trait.name]), shown, meanings[trait.name]]


def parts_page() -> Blocks:
    yield "# Built-in parts"
    yield (
        "A *part* is an operator, a method, a family of weights, an activation or a loss. You choose one by its name. "
        "A *spec* is the name followed by the part's settings, joined by colons, such as `motion:15:45:reflect`. "
        "Settings left off the end keep their defaults, and `auto` leaves one unset. A *trait* is a fact about a "
        "part that the rest of invenc acts on. You can [add parts of your own](../extending.md)."
    )
    yield GLOSSARY
    for kind, (title, where) in KINDS.items():
        yield from (f"## {title}", f"Choose one with {where}.")
        for part in (part for part in REGISTRIES[kind].values() if part.built_in):
            yield from (f"### {part.name}", f"**{part.label}.** {prose(part.about)}")
            if part.aliases:
                yield f"It is also called {code(part.aliases)}."
            if not part.listed:
                yield "It is in no list: you choose it by bringing a file."
            elif part.settings:
                yield spec_of(part)
            yield settings_table((part.settings or Config).model_fields, {})
            if sliders := getattr(part, "sliders", None):
                yield from ("On the Regularise page, its settings are these:", settings_table(sliders.model_fields, {}))
            yield table(["Trait", "Value", "Meaning"], traits_of(part))


# The command line and the index


def option_row(option: Any) -> list[str]:
    positional, switch = option.param_type_name == "argument", getattr(option, "is_flag", False)
    value = (option.metavar or option.name.upper()).replace("|", " or ")
    spellings = [*option.opts, *option.secondary_opts]
    written = [value] if positional else spellings if switch else [f"{each} {value}" for each in spellings]
    default = "required" if option.required else code([option.default]) if option.default and not switch else ""
    variable = f" The variable `{option.envvar}` sets it too." if option.envvar else ""
    return [code(written), default, (option.help or "") + variable]


def command_blocks(name: str, command: Any) -> Blocks:
    for inner, each in getattr(command, "commands", {}).items():
        yield from command_blocks(f"{name} {inner}", each)
    if not hasattr(command, "commands"):
        yield from (f"## {name}", prose(command.help))
        yield table(["Argument", "Default", "Meaning"], map(option_row, command.params))


def commands_page() -> Blocks:
    yield "# Commands and their options"
    yield f"`invenc COMMAND --help` prints the same. [Command line](../cli.md) has worked examples. {GLOSSARY}"
    yield from command_blocks("invenc", typer.main.get_command(cli.app))


def index_page() -> Blocks:
    yield "# Reference"
    yield (
        f"These pages list everything that is public in invenc {invenc.__version__}. They are made from the code, and "
        "`help(name)` in Python shows the same text. For worked examples, see the [Python guide](../api.md)."
    )
    rows = [
        ["[Settings](settings.md)", "Every setting, with its key in the URL, its range, its default and its meaning."],
        ["[Built-in parts](parts.md)", "Every operator, method, family, activation and loss."],
        ["[Commands](commands.md)", "Every command and its options."],
        *([f"[`invenc.{package}`]({package}.md)", summary(find(package))] for package in PACKAGES),
    ]
    yield table(["Page", "Covers"], rows)
    yield "The examples leave out most imports. They assume `torch`, and the names of the package that they are in."
    yield f"`invenc.load` is short for {link('`invenc.models.load`', 'load', 'models.md')}."


def pages() -> dict[str, str]:
    """Give the text of each page, by its file's name."""
    made = {"index": index_page(), "settings": settings_page(), "parts": parts_page(), "commands": commands_page()}
    made |= {package: package_page(package) for package in PACKAGES}
    return {f"{name}.md": "\n\n".join(filter(None, [NOTICE, *blocks])) + "\n" for name, blocks in made.items()}


if __name__ == "__main__":
    written = pages()
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for name, text in written.items():
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\n")
