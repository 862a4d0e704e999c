"""The 52 items of TRIPOD+AI: where the report meets each, and what is left to the author."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from riskglass.evaluation.results import Results
from riskglass.report.document import Cell, CrossReference, Paragraph, ReportTable, Row, Section


@dataclass(frozen=True)
class TripodItem:
    """`section` is where the report meets it, and `left` what only the author can add.

    An item with neither does not apply.
    """

    number: str
    topic: str
    section: str = ""
    left: str = ""

    @property
    def status(self) -> str:
        if self.section:
            return "Partly reported" if self.left else "Reported"
        return "Author to supply" if self.left else "Not applicable"


def _opening() -> list[TripodItem]:
    return [
        TripodItem("1", "Title", left="Name the type of study, the population and the outcome."),
        TripodItem("2", "Abstract", left="Follow TRIPOD+AI for Abstracts."),
        TripodItem("3a", "Context", left="Say why a model is needed, and cite existing ones."),
        TripodItem("3b", "Intended use", left="Say for whom, by whom and when it would be used."),
        TripodItem("3c", "Health inequalities", left="Describe those known in this field."),
        TripodItem("4", "Objectives", left="State the aims."),
    ]


def _data(results: Results) -> list[TripodItem]:
    made = results.development is not None
    source = "Name the source, and say how representative it is."
    if results.design:
        source = "Name the source, and say how the sample was drawn and any weights were made."
    return [
        TripodItem(
            "5a",
            "Source of data",
            "manuscript" if results.population or results.design else "",
            source,
        ),
        TripodItem("5b", "Dates", left="Give the dates of recruitment and follow-up."),
        TripodItem("6a", "Setting", left="Describe the setting and the centres."),
        TripodItem(
            "6b", "Eligibility", "patients", "Add criteria applied before this table was made."
        ),
        TripodItem("6c", "Treatments", left="Describe treatments, and how they were handled."),
        TripodItem("7", "Data preparation", "findings", "Add any cleaning done beforehand."),
        TripodItem("8a", "Outcome definition", "manuscript", "Say how and when it was measured."),
        TripodItem("8b", "Outcome assessors", left="If it takes judgement, say who judged."),
        TripodItem(
            "8c", "Blinding of the outcome", left="Say whether assessors saw the predictors."
        ),
        TripodItem(
            "9a",
            "Choice of predictors",
            "manuscript" if made else "",
            "Say why these were chosen." if made else "",
        ),
        TripodItem(
            "9b", "Predictor definitions", "patients", "Say how and when each was measured."
        ),
        TripodItem("9c", "Predictor assessors", left="If any takes judgement, say who judged."),
        TripodItem(
            "10", "Sample size", "patients" if results.sample_size else "", "Say what set the size."
        ),
        TripodItem("11", "Missing data", "manuscript"),
    ]


def _by_site(results: Results) -> str:
    """The section that compares centres, if any."""
    if results.centres:
        return "centres"
    site = results.development.plan.site if results.development else None
    return "subgroups" if any(each.column in (site, "") for each in results.subgroups) else ""


def _analysis(results: Results, *, updated: bool) -> list[TripodItem]:
    made, sites = results.development is not None, _by_site(results)
    developed, evaluated = ("manuscript", "") if made else ("", "manuscript")
    clusters = "If patients come from several centres, say how that was handled."
    surveyed = "manuscript" if results.design and results.design.psu else ""
    differences = "Compare the settings, eligibility and definitions."
    if made:
        differences = "Say whether the held-out patients differ in setting or period."
    imbalance = "Say whether the model’s developers corrected for it."
    return [
        TripodItem("12a", "Use of the data", developed),
        TripodItem("12b", "Handling of predictors", developed),
        TripodItem("12c", "Model building and internal validation", developed),
        TripodItem(
            "12d",
            "Differences between centres",
            sites or surveyed,
            "" if sites else clusters,
        ),
        TripodItem("12e", "Measures of performance", "manuscript"),
        TripodItem("12f", "Methods of updating", "manuscript" if updated else ""),
        TripodItem("12g", "How predictions were computed", evaluated),
        TripodItem("13", "Class imbalance", developed, "" if made else imbalance),
        TripodItem(
            "14",
            "Fairness",
            "subgroups" if results.subgroups else "",
            "Say which groups matter, and why.",
        ),
        TripodItem(
            "15",
            "Output and thresholds",
            ("performance" if results.ranking_only else "decisions") if made else "",
            "Justify the threshold." if made else "",
        ),
        TripodItem(
            "16",
            "Development against evaluation data",
            "manuscript" if made else "patients",
            differences,
        ),
        TripodItem("17", "Ethics", left="Name the committee, and describe consent."),
    ]


def _openness() -> list[TripodItem]:
    return [
        TripodItem("18a", "Funding", left="Name the funders and their part."),
        TripodItem("18b", "Competing interests", left="Declare them for every author."),
        TripodItem("18c", "Protocol", left="Say where it is, or that there was none."),
        TripodItem("18d", "Registration", left="Give the number, or say that there is none."),
        TripodItem("18e", "Data sharing", left="Say whether and how the data can be had."),
        TripodItem(
            "18f", "Code sharing", left="Say where study.toml, which replays the run, can be had."
        ),
        TripodItem(
            "19", "Patient and public involvement", left="Describe it, or say that there was none."
        ),
    ]


def _findings(results: Results, *, updated: bool) -> list[TripodItem]:
    made, sites = results.development is not None, _by_site(results)
    groups = "" if results.subgroups else "Add key subgroups."
    centres = "If there are several centres, report how they differ."
    access = "Say where model.riskglass can be had."
    return [
        TripodItem("20a", "Flow of participants", "patients"),
        TripodItem(
            "20b",
            "Characteristics",
            "patients",
            "Add key dates." if results.follow_up else "Add key dates and any follow-up time.",
        ),
        TripodItem("20c", "Comparison with development data", "" if made else "patients"),
        TripodItem("21", "Participants and events", "patients"),
        TripodItem("22", "The full model", "model" if made else "", access if made else ""),
        TripodItem("23a", "Performance", "performance", groups),
        TripodItem(
            "23b",
            "Performance across centres",
            sites,
            "" if sites else centres,
        ),
        TripodItem("24", "Results of updating", "updating" if updated else ""),
    ]


def _discussion(results: Results) -> list[TripodItem]:
    made = results.development is not None
    return [
        TripodItem(
            "25", "Interpretation", left="Discuss the results, fairness and earlier studies."
        ),
        TripodItem("26", "Limitations", "findings", "Add those of the design and the data."),
        TripodItem(
            "27a",
            "Poor or missing input",
            left="Say what users should do about it." if made else "",
        ),
        TripodItem(
            "27b", "Users’ part and skill", left="Say what users must do and know." if made else ""
        ),
        TripodItem("27c", "Further research", left="Give the next steps."),
    ]


def items(results: Results, *, updated: bool = False) -> dict[str, list[TripodItem]]:
    """By part of a paper. With `updated`, the report needs a section called "updating"."""
    return {
        "Title, abstract and introduction": _opening(),
        "Methods": [*_data(results), *_analysis(results, updated=updated)],
        "Open science and involvement": _openness(),
        "Results": _findings(results, updated=updated),
        "Discussion": _discussion(results),
    }


def checklist(results: Results, sections: Sequence[Section], *, updated: bool = False) -> Section:
    """`sections` are those that come before it in the report."""
    places = {each.name: f"{at}. {each.title}" for at, each in enumerate(sections, start=1)}
    parts, rows = items(results, updated=updated), []
    for part, own in parts.items():
        rows.append(Row([part], "heading"))
        for item in own:
            where: Cell = CrossReference(places[item.section], item.section) if item.section else ""
            rows.append(Row([item.number, item.topic, item.status, where, item.left]))
    count = Counter(item.status for own in parts.values() for item in own)
    text = (
        f"Of the {count.total()} items, this report meets {count['Reported']} in full and "
        f"{count['Partly reported']} in part; {count['Author to supply']} are yours to supply, and "
        f"{count['Not applicable']} do not apply to this kind of study. Topics are abridged: the "
        "full wording is in BMJ 2024;385:e078378."
    )
    header = ["Item", "Topic", "Status", "Where", "Left to the author"]
    table = ReportTable("tripod", "TRIPOD+AI items", header, rows, prose=range(len(header)))
    return Section("tripod", "TRIPOD+AI checklist", [Paragraph(text), table])
