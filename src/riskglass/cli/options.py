"""Options that several commands share, with those for reading a file."""

import csv
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from riskglass.core.errors import InputError

Outcome = Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")]
Event = Annotated[
    str | None,
    typer.Option(
        metavar="LEVEL",
        help="The outcome's value whose risk is wanted. Not needed for yes/no, 1/0 or true/false.",
    ),
]
_TIME_TO_EVENT = "Time to an event"
FollowUp = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COL|START,END",
        help="The time to the event or to the last contact, or two columns of dates.",
        rich_help_panel=_TIME_TO_EVENT,
    ),
]
FollowUpUnit = Annotated[
    str | None,
    typer.Option(
        metavar="days|weeks|months|years",
        help="The unit of follow-up. Between two dates it is years, unless given.",
        rich_help_panel=_TIME_TO_EVENT,
    ),
]
Horizon = Annotated[
    list[str] | None,
    typer.Option(
        metavar="T[,T]",
        help="The time by which the risk is wanted, in the unit of follow-up.",
        rich_help_panel=_TIME_TO_EVENT,
    ),
]
Competing = Annotated[
    list[str] | None,
    typer.Option(
        metavar="A,B",
        help="The outcome's values after which the event cannot happen, such as another death.",
        rich_help_panel=_TIME_TO_EVENT,
    ),
]
Censored = Annotated[
    list[str] | None,
    typer.Option(
        metavar="A,B",
        help="The outcome's values that only end follow-up. Needed if there are several.",
        rich_help_panel=_TIME_TO_EVENT,
    ),
]
Identifier = Annotated[
    str | None, typer.Option(metavar="COL", help="The patient ID. A patient's rows stay together.")
]
Predictors = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Use exactly these columns. By default, all that are safe."),
]
Exclude = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Leave these columns out.")]
Ordinary = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B", help="Predictors that only look like follow-up or a weight."),
]
Sampling = Annotated[
    str | None,
    typer.Option(metavar="cohort|case-control", help="How the patients were chosen."),
]
_DESIGN = "Surveys and case-control samples"
Weight = Annotated[
    str | None,
    typer.Option(metavar="COL", help="Each row's sampling weight.", rich_help_panel=_DESIGN),
]
Strata = Annotated[
    str | None, typer.Option(metavar="COL", help="The survey's strata.", rich_help_panel=_DESIGN)
]
Psu = Annotated[
    str | None,
    typer.Option(
        metavar="COL", help="The primary sampling units, or clusters.", rich_help_panel=_DESIGN
    ),
]
Prevalence = Annotated[
    str | None,
    typer.Option(
        metavar="SHARE",
        help="For a case-control sample, the population's share with the event: 0.05 or 5%.",
        rich_help_panel=_DESIGN,
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what is already at --out.")]
ModelFile = Annotated[
    Path,
    typer.Argument(help="A model.riskglass file, its run folder, or a name such as framingham."),
]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust", help="Open a model from H2O or auto-sklearn, which can run code as it opens."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Cores to use. The result does not depend on it."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Run on this Dask cluster. Patients' values travel to its workers."
    ),
]

# For a table whose names, units or codes are not the model's.
Map = Annotated[
    list[str] | None,
    typer.Option(
        "--map",
        metavar="NAME=COLUMN[:HOW]",
        help="This table's column for one of the model's. With a unit: waist=WC:in. With a "
        "factor: crp=CRP:*10. With codes: sex=S:1=male,2=female,9=missing. May be repeated.",
    ),
]
Join = Annotated[
    list[str] | None,
    typer.Option(
        "--join",
        metavar="[NAME=]FILE",
        help="A table to join to the patients, as in the model's own study. May be repeated.",
    ),
]
OutcomeColumn = Annotated[
    str | None, typer.Option(metavar="COL", help="The outcome, if it has another name here.")
]
EventLevel = Annotated[
    str | None,
    typer.Option(metavar="LEVEL", help="This table's value for the model's event, if it differs."),
]


def in_panel(panel: str, metavar: str | None, help: str, **limits: Any) -> Any:
    """An option that --help shows under a heading."""
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel, **limits)


def names_in(given: list[str] | None) -> list[str] | None:
    """Names from a repeatable A,B option. One with a comma in it goes in double quotes."""
    if not given:
        return None
    parts = csv.reader(given, skipinitialspace=True)
    return [name.strip() for names in parts for name in names if name.strip()]


def mapping_in(given: list[str] | None, *, key: Callable[[str], str] = str) -> dict[str, str]:
    """The pairs of a repeatable --map option. Names with the same `key` are one name."""
    mapped: dict[str, str] = {}
    for item in given or ():
        name, _, column = (part.strip() for part in item.partition("="))
        if not name or not column:
            raise InputError(
                f"Could not read --map {item}. Write it as NAME=COLUMN or NAME=COLUMN:UNIT, such "
                "as waist=WC:in."
            )
        if key(name) in mapped:
            raise InputError(f"--map gives {name} twice. Give each name once.")
        mapped[key(name)] = column
    return mapped


def joins_in(given: list[str] | None) -> dict[str, Path]:
    """The files of a repeatable --join option. One without a name is called after its file."""
    joins = {}
    for item in given or ():
        name, _, file = ("", "", item) if Path(item).exists() else item.rpartition("=")
        name = name or Path(file).name.partition(".")[0]
        if name in joins:
            raise InputError(f"--join gives '{name}' twice. Name each table: --join NAME=FILE.")
        joins[name] = Path(file)
    return joins


def with_joins(data: Path, given: list[str] | None) -> Path | dict[str, Path]:
    return {"": data, **joins_in(given)} if given else data


_SHAPE_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "join": (list[str], "[NAME=]FILE", "Another table, matched by the ID. May be repeated."),
    "index_date": (str, "COL", "Each patient's date of prediction. Later rows are not used."),
    "names_from": (str, "COL", "In a long table, the column that names each test."),
    "values_from": (str, "COL", "In a long table, the column with the results."),
    "date": (str, "COL", "The date of each of a patient's several rows."),
    "take": (str, "A,B", "Of several rows: first, last, mean, lowest, highest or count."),
    "any_time": (bool, "", "Use dated rows although there is no index date."),
    "outcome_from": (str, "WHICH", "If the outcome differs between rows: first, last or highest."),
    "dictionary": (str, "FILE", "The data dictionary of a REDCap export."),
}


def shapes_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command these options in place of its `shape` parameter: keys of study.toml."""

    def with_options(**given: Any) -> None:
        rows = {name: value for name in _SHAPE_OPTIONS if (value := given.pop(name)) is not None}
        files, shape = (
            joins_in(rows.pop("join", None)),
            {"index_date": rows.pop("index_date", None)},
        )
        if "dictionary" in rows:
            shape["redcap"] = {"dictionary": str(Path(rows.pop("dictionary")).resolve())}
        if "take" in rows:
            rows["take"] = names_in([rows["take"]])
        if rows and len(files) > 1:
            raise InputError("With several tables to join, put their settings in a study.toml.")
        if files:
            shape["join"] = {n: {"data": str(f.resolve()), **rows} for n, f in files.items()}
        elif rows:
            shape["reshape"] = rows
        command(**given, shape=shape)

    panel = "One row for each patient (with --join, the rows are that table's)"
    return _in_place_of("shape", command, with_options, _SHAPE_OPTIONS, panel)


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
        from riskglass.spec.data import Reading
        from riskglass.spec.section import validated

        chosen = {name: value for name in _OPTIONS if (value := given.pop(name)) is not None}
        for name in chosen.keys() & {"separator", "decimal"}:
            chosen[name] = _MARKS.get(chosen[name].casefold(), chosen[name])
        command(**given, reading=validated(Reading, chosen))

    panel = "Reading the file (worked out unless given)"
    return _in_place_of("reading", command, with_options, _OPTIONS, panel)


def _in_place_of(
    name: str,
    command: Callable[..., None],
    with_options: Callable[..., None],
    options: dict[str, tuple[Any, str, str]],
    panel: str,
) -> Callable[..., None]:
    own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
    parameters = [*own, *(_parameter(key, panel, *option) for key, option in options.items())]
    with_options.__name__, with_options.__doc__ = command.__name__, command.__doc__
    with_options.__annotations__ = {each.name: each.annotation for each in parameters}
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return with_options


def _parameter(name: str, panel: str, kind: Any, metavar: str, help: str) -> inspect.Parameter:
    option = typer.Option(
        "--day-first/--month-first" if name == "day_first" else f"--{name.replace('_', '-')}",
        metavar=metavar or None,
        help=help,
        show_default=False,
        rich_help_panel=panel,
    )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )
