"""riskglass derive"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from riskglass.cli import options
from riskglass.cli.options import reads_a_table
from riskglass.cli.terminal import console, show_findings
from riskglass.core.errors import InputError
from riskglass.core.files import refuse_to_replace, staged

if TYPE_CHECKING:
    from riskglass.spec.data import Reading


def _list_names(asked: bool) -> None:
    if not asked:
        return
    from riskglass.clinical.definition import ChartRule
    from riskglass.clinical.definitions import DEFINITIONS
    from riskglass.clinical.measurements import units_of

    for definition in DEFINITIONS.values():
        rule = definition.formula
        chart = [f"{each} chart" for each in rule.measures] if isinstance(rule, ChartRule) else []
        parts = {
            "needs": (*chart, *definition.needs),
            "optional": definition.optional,
            "when mapped": definition.on_request,
        }
        console.print(f"{definition.name}: {definition.title}", style="bold", soft_wrap=True)
        for part, roles in parts.items():
            if roles:
                console.print(f"  {part}: {', '.join(roles)}", soft_wrap=True)
    console.print("\nUnits", style="bold")
    for role in dict.fromkeys(role for each in DEFINITIONS.values() for role in each.roles):
        if units_of(role):
            console.print(f"  {role}: {', '.join(units_of(role))}")
    raise typer.Exit


@reads_a_table
def derive(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="The patient table.")],
    add: Annotated[
        list[str], typer.Option(metavar="NAME[,NAME]", help="What to derive, such as mets_idf,bmi.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    mapped: Annotated[
        list[str] | None,
        typer.Option(
            "--map",
            metavar="ROLE=COLUMN[:UNIT]",
            help="The column for a role, where its name does not say: glucose=f10:mmol/L. For "
            "codes: sex=b1:0=female,1=male. For a mean: sbp=first+second. May be repeated.",
        ),
    ] = None,
    tooth_numbering: Annotated[
        str | None,
        typer.Option(metavar="fdi|universal", help="How teeth are numbered, if that is unclear."),
    ] = None,
    insulin_cutoff: Annotated[
        float | None,
        typer.Option(
            metavar="VALUE",
            help="For mets_egir, in the insulin column's unit. By default, the upper quartile "
            "of those without diabetes.",
        ),
    ] = None,
    list_names: Annotated[
        bool,
        typer.Option(
            "--list", callback=_list_names, is_eager=True, help="Show every name, role and unit."
        ),
    ] = False,
    overwrite: options.Overwrite = False,
    *,
    reading: "Reading",
) -> None:
    """Add clinical definitions to a table: metabolic syndrome, indices, risk scores and more.

    Writes the table as it is, plus one column for each name, and says which column and unit it
    took for each role.
    """
    from riskglass.read.spreadsheet import write_csv
    from riskglass.spec.plan import Plan
    from riskglass.study.derive import derive_settings, extend

    settings = derive_settings(
        add,
        options.mapping_in(mapped, key=str.casefold),
        tooth_numbering=tooth_numbering and tooth_numbering.casefold(),
        insulin_cutoff=insulin_cutoff,
    )
    if out.suffix.casefold() != ".csv":
        raise InputError(f"derive writes a CSV file. Give --out a name ending in .csv, not {out}.")
    refuse_to_replace([data], out)
    with staged(out, overwrite=overwrite) as draft:
        extended = extend(data, Plan(outcome="", derive=settings, reading=reading), as_written=True)
        write_csv(extended.frame, draft)
    show_findings(extended.findings)
    console.print(f"Wrote {out}: {len(extended.frame):,} rows, with {', '.join(settings.add)}.")
