"""The blocks on screening for ordered classes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from riskglass.core.estimate import Estimate
from riskglass.core.records import Floats
from riskglass.core.schema import Outcome
from riskglass.core.wording import number, with_interval
from riskglass.figures import screening as plots
from riskglass.figures.comparisons import roc_curves
from riskglass.report.cells import measured, share_with_interval
from riskglass.report.document import Block, Heading, Paragraph, Row, Table, Value
from riskglass.report.sections import characteristics_table
from riskglass.validate.characteristics import Characteristics
from riskglass.validate.curves import Curves
from riskglass.validate.development import Development
from riskglass.validate.performance import Performance
from riskglass.validate.screening import TradeOff

CALLS = {"sensitivity": "Sensitivity", "specificity": "Specificity", "ppv": "PPV", "npv": "NPV"}


def _share(value: Estimate) -> Value:
    return Value(share_with_interval(value), value)


def classes(name: str, development: Development) -> Iterator[Block]:
    found = development.performance
    macro, micro = (with_interval(found.measures[each], 3) for each in ("auroc", "auroc_micro"))
    yield Paragraph(
        f"On {found.patients:,} held-out patients the macro AUROC is {macro}, and the micro AUROC, "
        f"which common classes inflate, is {micro}. On its own training rows, which is not a "
        f"validation, the macro AUROC is {number(development.apparent['auroc'], 3)}."
    )
    rows = [
        Row([level, *(measured(each, own[each]) for each in ("auroc", *CALLS))])
        for level, own in found.by_class.items()
    ]
    header = ["Class", *(f"{title} (95% CI)" for title in ("AUROC", *CALLS.values()))]
    note = "The most probable class is called. A class that is never called has no PPV."
    yield Table(f"{name}_classes", "Each class against the rest", header, rows, [note])


def averages(name: str, curves: Curves) -> Block:
    both = {"Macro average": curves.macro_roc, "Micro average": curves.micro_roc}
    caption = (
        "The macro average counts each class equally. The micro average ranks all classes’ risks "
        "together, so it gains from merely knowing which classes are common."
    )
    drawn = roc_curves({title: curve for title, curve in both.items() if curve})
    return replace(drawn, name=f"{name}_averages", title="Average ROC curves", caption=caption)


def runs(name: str, measures: Mapping[str, Floats], outcome: Outcome) -> Iterator[Block]:
    if len(measures["ppv"]) > 1:
        titled = {title: measures[each] for each, title in CALLS.items()}
        yield plots.runs(f"{name}_runs", titled, outcome.levels)


def weights(name: str, trades: Sequence[TradeOff], outcome: Outcome) -> Iterator[Block]:
    if len(trades) < 2:
        return
    rows = []
    for each in trades:
        shares = (each.missed, each.false_alarms, each.too_mild, each.too_severe)
        rows.append(Row([Value(f"{each.weight:g}", each.weight), *map(_share, shares)]))
    titles = ("Cases missed", "False alarms", "Called too mild", "Called too severe")
    notes = [
        "Before a class is called, its risk is multiplied by the weight once for each step in "
        "severity. The risks themselves do not change, and the saved model uses a weight of 1.",
        f"A case is anyone above “{outcome.levels[0]}”, and is missed if called that. A false "
        "alarm is the reverse. The last two columns are shares of all patients.",
    ]
    header = ["Weight", *(f"{title} (95% CI)" for title in titles)]
    yield plots.severity_weights(f"{name}_weights", trades, outcome.levels)
    yield Table(f"{name}_weights", "What severity weights trade", header, rows, notes)


def care(
    name: str, tiers: Mapping[str, str | None], source: str | None, found: Performance
) -> Iterator[Block]:
    if not tiers:
        return
    rows = [
        Row([level, tier or "None given", *(_share(own[each]) for each in ("sensitivity", "ppv"))])
        for (level, tier), own in zip(tiers.items(), found.by_class.values(), strict=True)
    ]
    header = ["Class", "Tier of care", "Found (95% CI)", "Right when called (95% CI)"]
    note = (
        f"The tiers are those of {source}. They are not advice for any patient: a screening call "
        "is not a diagnosis."
    )
    yield Table(f"{name}_care", "Tiers of care, by class", header, rows, [note], (0, 1))


def mistakes(tables: Mapping[str, Characteristics | None], outcome: Outcome) -> Iterator[Block]:
    yield Heading("Who the main model misclassifies")
    yield Paragraph(
        f"A case is anyone above “{outcome.levels[0]}”, and counts as missed if called that at "
        "least half of the times that they were held out. A model errs on those who look unlike "
        "their class, so expect small P values. Single patients are in private/misclassified.csv."
    )
    titles = {"missed": "Missed cases", "false_alarms": "False alarms"}
    for kind, table in tables.items():
        if table is None:
            yield Paragraph(f"{titles[kind]} are not compared: a group has under five patients.")
        else:
            title = f"{titles[kind]} beside those called rightly"
            yield characteristics_table(table, f"misclassified_{kind}", title)
