"""Write docs/reference/python.md from the docstrings of the public API.

    python scripts/make_python_reference.py

Docstrings are in numpydoc's style. Their Notes are for developers, and are left out.
"""

import inspect
import re
from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import Any

import riskglass
from riskglass.explain.explanation import Explanation
from riskglass.spec.plan import Plan
from riskglass.study.validate import Validation

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "python.md"
STUDY_FILE = "[study.toml](study-file.md)"
# Each class, and its members that serve other parts of riskglass and not its users.
INTERNAL = {
    riskglass.Model: "risk_model predictions stream values background_of require_risks shown "
    "shown_threshold stored_background require_cohort",
    riskglass.Run: "cohort development explanation evaluation simpler jobs contents",
    Validation: "cohort held_out evaluation external private_tables",
    Explanation: "schema patients contributions standard_errors background_size index patient "
    "weight conditional groups ungrouped by_group method inputs group_at names_at stated kind "
    "owners importance_estimates additivity_error",
}


def sections(thing: Any) -> dict[str, str]:
    """A docstring's sections by title. The opening has the title ""."""
    opening, *rest = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(thing) or "")
    return {"": opening, **dict(zip(rest[::2], rest[1::2], strict=True))}


def entries(section: str) -> Iterator[tuple[list[str], str, str]]:
    """The names, type and meaning of each entry of a section such as Parameters."""
    for head, meaning in re.findall(r"^(\S.*)\n((?: +.*\n?)+)", section, flags=re.M):
        names, _, kind = head.partition(" : ")
        yield names.split(", "), kind, " ".join(meaning.split())


def named_in(thing: Any, title: str) -> set[str]:
    return {name for names, _, _ in entries(sections(thing).get(title, "")) for name in names}


def in_code(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def bullets(section: str) -> list[str]:
    return [
        f"- {in_code(names)}{f' ({kind})' if kind else ''}: {meaning}"
        for names, kind, meaning in entries(section)
    ]


def parameters(function: Any) -> list[inspect.Parameter]:
    return [each for each in inspect.signature(function).parameters.values() if each.name != "self"]


def call(name: str, function: Any) -> str:
    """With the parameters that can be given by position."""
    shown = (
        each.name if each.default is each.empty else f"{each.name}={each.default!r}"
        for each in parameters(function)
        if each.kind != each.KEYWORD_ONLY
    )
    return f"{name}({', '.join(shown)})"


def described_elsewhere(function: Any) -> list[str]:
    """A bullet for the keywords that are shared, and one for those that are keys of study.toml."""
    own, shared = (
        named_in(function, "Parameters"),
        {*named_in(riskglass, "Parameters"), "overwrite"},
    )
    left = [each for each in parameters(function) if each.name not in own]
    if unknown := {each.name for each in left} - shared - Plan.model_fields.keys():
        raise ValueError(f"{function.__qualname__} does not describe {sorted(unknown)}")
    keywords = [each.name for each in left if each.kind == each.KEYWORD_ONLY]
    keys = [name for name in keywords if name not in shared]
    # A function that takes every key says so itself.
    takes_all = {each.name for each in parameters(function)} >= Plan.model_fields.keys()
    found = {"Shared": [name for name in keywords if name in shared - {"overwrite"}]}
    found["As in study.toml"] = [] if takes_all else keys
    return [f"- {title}: {in_code(names)}." for title, names in found.items() if names]


def body(thing: Any, more: list[str]) -> Iterator[str]:
    """The opening, then one list with `more` in it, then the example."""
    parts = sections(thing)
    yield parts[""].replace("\n\n", "\n")
    listed = [*bullets(parts.get("Parameters", "")), *bullets(parts.get("Attributes", "")), *more]
    listed += [
        f"- Returns ({', '.join(k)}): {said}" for k, _, said in entries(parts.get("Returns", ""))
    ]
    if listed:
        yield "\n".join(listed)
    if "Examples" in parts:
        yield f"```pycon\n{parts['Examples']}\n```"


def function_entry(name: str, function: Any) -> Iterator[str]:
    yield f"### `{call(name, function)}`"
    yield from body(function, described_elsewhere(function))


def class_entry(kind: type) -> Iterator[str]:
    """A method with an example has a heading, and any other member a line."""
    own = {name: None for each in kind.__mro__ for name in vars(each) if not name.startswith("_")}
    own |= {each.name: None for each in fields(kind)}
    done = named_in(kind, "Attributes") | {*INTERNAL[kind].split()}
    lines, methods = [], []
    for name in (name for name in own if name not in done):
        member = getattr(kind, name, None)
        is_attribute = isinstance(member, property | cached_property)
        # A property that overrides another may leave the docstring to it.
        versions = (vars(each)[name] for each in kind.__mro__ if name in vars(each))
        said = next(filter(None, map(inspect.getdoc, versions)), None)
        if not (said and (is_attribute or callable(member))):
            raise ValueError(f"{kind.__name__}.{name} is neither described nor internal")
        if "Examples" in sections(member):
            methods += function_entry(f"{kind.__name__.lower()}.{name}", member)
        else:
            shown = name if is_attribute else call(name, member)
            lines.append(f"- `{shown}`: {said.splitlines()[0]}")
    yield f"## {kind.__name__}"
    yield from body(kind, lines)
    yield from methods


def page() -> str:
    public = {name: getattr(riskglass, name) for name in riskglass.__all__}
    blocks = ["# Python reference", "<!-- Written by scripts/make_python_reference.py. -->"]
    blocks += [
        *body(riskglass, []),
        f"Other settings are keys of {STUDY_FILE}. A heading shows what needs no keyword.",
        "## Functions",
    ]
    errors = []
    for name in sorted(public, key=lambda name: (name != "fit", name.casefold())):
        thing = public[name]
        if isinstance(thing, type) and issubclass(thing, Exception):
            errors.append(f"- `{name}`: {inspect.getdoc(thing)}")
        elif callable(thing) and thing not in INTERNAL:
            blocks += function_entry(name, thing)
    for kind in INTERNAL:
        blocks += class_entry(kind)
    return "\n\n".join([*blocks, "## Errors and warnings", "\n".join(errors)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
