"""The options for reading a file, which every command that takes a table has."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

# Setting -> its type, how its value is shown, and its help.
_OPTIONS: dict[str, tuple[type, str, str]] = {
    "sheet": (str, "NAME", "The sheet of a workbook."),
    "encoding": (str, "NAME", "The text encoding, such as utf-8, cp1252 or cp949."),
    "separator": (str, "MARK", "What parts the columns: comma, semicolon, tab, pipe or space."),
    "decimal": (str, "MARK", "The decimal mark: point (1.5) or comma (1,5)."),
    "header_line": (int, "N", "The line with the column names."),
    "day_first": (bool, "", "Whether 03/04/2020 is in April or in March."),
}
# Marks that a shell would swallow can be given by name.
_MARKS = {
    "comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " ",
    "point": ".", "dot": ".", "period": ".",
}  # fmt: skip


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its `reading` parameter.

    Only the options that were given count as set, so the rest of a study.toml stands.
    """

    def with_options(**given: Any) -> None:
        from riskglass.core.settings.reading import Reading
        from riskglass.core.settings.validation import validated

        chosen = {name: value for name in _OPTIONS if (value := given.pop(name)) is not None}
        for name in chosen.keys() & {"separator", "decimal"}:
            chosen[name] = _MARKS.get(chosen[name].casefold(), chosen[name])
        command(**given, reading=validated(Reading, chosen))

    own = [
        each for each in inspect.signature(command).parameters.values() if each.name != "reading"
    ]
    parameters = [*own, *map(_parameter, _OPTIONS)]
    with_options.__name__, with_options.__doc__ = command.__name__, command.__doc__
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return with_options


def _parameter(name: str) -> inspect.Parameter:
    kind, metavar, help = _OPTIONS[name]
    option = typer.Option(
        "--day-first/--month-first" if kind is bool else f"--{name.replace('_', '-')}",
        metavar=metavar or None,
        help=help,
        show_default=False,
        rich_help_panel="Reading the file (worked out unless given)",
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
