"""What all sections of study.toml share, and wrong settings said in the user's terms."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from riskglass.core.errors import InputError, suggestion


def _as_written(value: object) -> object:
    plain = value.item() if hasattr(value, "item") else value  # A NumPy scalar.
    return str(plain).lower() if isinstance(plain, bool) else plain


# A value of a column, which may be given as text, a number, or true or false.
Level = Annotated[str, BeforeValidator(_as_written)]


class StudySection(BaseModel):
    """Frozen settings. A misspelt key is an error, and `event = 1` means the level "1"."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False
    )


S = TypeVar("S", bound=BaseModel)

_EXPECTED = {
    "tuple_type": 'it should be a list, such as ["a", "b"]',
    "model_type": "it should be a section with settings of its own",
    "dict_type": "it should be a section with settings of its own",
    "string_type": "it should be text, in quotes",
}


def validated(root: type[S], settings: Mapping[str, Any], *, where: str = "") -> S:
    """The settings as a section, or one error that names each key, value and legal choice."""
    try:
        return root.model_validate(settings)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for detail in error.errors():
            # A value that fits no member of a union is reported once for each; the first will do.
            problems.setdefault(*_problem(root, detail))
        raise InputError(where + " ".join(list(problems.values())[:5])) from None


def _problem(root: type[BaseModel], detail: ErrorDetails) -> tuple[str, str]:
    """The key at fault, and a sentence about it."""
    key, section = _located(root, detail["loc"])
    kind, value = detail["type"], detail["input"]
    if kind == "missing":
        return key, f"{key} is not set."
    if kind == "extra_forbidden":
        name = str(detail["loc"][-1])
        if isinstance(value, dict) and detail["loc"][-3:-2] == ("columns",):
            return key, f'{key} is not a setting. Quote a name with a dot in it: [columns."A.b"].'
        if section is not root and name in root.model_fields:
            return key, f"{key} is not a setting. Move {name} above the first [section]."
        return key, f"{key} is not a setting. {suggestion(name, section.model_fields)}"
    if kind == "tuple_type" and isinstance(value, dict):
        return key, f"Each entry of {key} begins with double brackets: [[{key}]]."
    said = detail["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    said = _EXPECTED.get(kind, said).partition(", unable to")[0].rstrip(".")
    if isinstance(value, dict | BaseModel):
        return key, f"{key}: {said}." if key else f"{said}."
    return key, f"{key} = {value!r:.80} is not allowed: {said}."


def _located(root: type[BaseModel], place: Sequence[int | str]) -> tuple[str, type[BaseModel]]:
    """An error's place as a dotted key, and the section that holds it."""
    section = root
    holds: Any = root
    key = ""
    for part in place:
        inner = next(_sections_in(holds), None)
        if isinstance(part, int):
            key += f" (entry {part + 1})"
        elif any(get_origin(kind) is dict for kind in (holds, *get_args(holds))):
            key, holds = f"{key}.{part}", inner
        elif inner is not None:
            section, field = inner, inner.model_fields.get(part)
            key, holds = f"{key}.{part}", field and field.annotation
        else:
            break
    return key.removeprefix("."), section


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if get_origin(annotation) is None and isinstance(annotation, type):
        yield from [annotation] if issubclass(annotation, BaseModel) else []
    for argument in get_args(annotation):
        yield from _sections_in(argument)
