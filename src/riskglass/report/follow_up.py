"""The section on follow-up, for a time to an event."""

import math

from riskglass.core.errors import quoted
from riskglass.core.schema import FollowUp
from riskglass.evaluation.follow_up import MEASURES_AT_A_HORIZON, FollowUpResults
from riskglass.report.cells import MEASURES, measured, plain
from riskglass.report.document import Block, Paragraph, ReportTable, Row


def _how_weighted(follow_up: FollowUp, found: FollowUpResults) -> str:
    source = "reverse Kaplan-Meier, as censoring was not found to depend on the predictors"
    if found.censoring_modelled:
        source = "a Cox model of censoring, which depends on the predictors or the design"
    text = (
        "Every risk is a cumulative incidence. Patients who were followed to the horizon, or to an "
        "event, are weighted to stand also for those who were censored before it. The weights "
        f"come from {source}."
    )
    if follow_up.competing:
        text += f" A patient with {quoted(follow_up.competing)} can no longer have the event."
    return text


def follow_up_blocks(follow_up: FollowUp, found: FollowUpResults) -> list[Block]:
    median = "The median follow-up was not reached"
    if not math.isnan(found.median):
        median = f"The median follow-up was about {follow_up.duration(found.median)}"
    each = found.horizons
    rows = [
        Row(["Events seen", *(plain(one.events, 0) for one in each)]),
        Row(["Patients still at risk", *(plain(one.followed, 0) for one in each)]),
        *(
            Row([MEASURES[name][0], *(measured(name, o.measures[name], fine=True) for o in each)])
            for name in MEASURES_AT_A_HORIZON
        ),
    ]
    header = ["Measure", *(f"By {follow_up.duration(one.horizon)} (95% CI)" for one in each)]
    note = (
        "The counts are of the whole cohort, and the rest is of held-out patients. Elsewhere this "
        f"report is about the risk by {follow_up.duration(follow_up.horizons[0])}."
    )
    return [
        Paragraph(f"{median} (reverse Kaplan-Meier). {_how_weighted(follow_up, found)}"),
        ReportTable("horizons", "Events and performance at each horizon", header, rows, [note]),
    ]
