"""The study's design: what must be asked about it, and what the risks mean once it is answered."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from riskglass.cohort.design.follow_up import follow_up_parts
from riskglass.cohort.design.sampling import case_control_sign, survey_parts
from riskglass.cohort.names import names_follow_up
from riskglass.core.cohort import Cohort
from riskglass.core.errors import quoted
from riskglass.core.findings import Finding, column_finding
from riskglass.core.messages import setting
from riskglass.core.questions import Answer, Question
from riskglass.core.records import Ints
from riskglass.core.schema import Outcome
from riskglass.core.table import Table
from riskglass.core.wording import percent
from riskglass.spec.plan import Plan

_PARTS = {
    "follow-up": "the time until the outcome or the end of follow-up",
    "other-time": "the time of another endpoint",
    "other-status": "another endpoint",
    "weight": "a sampling weight",
    "stratum": "a survey's strata",
    "psu": "a survey's primary sampling units",
}


@dataclass(frozen=True)
class _Topic:
    """The words for one design. `meaning` says what the risks are when it is not modelled."""

    code: str
    question: str
    harm: str
    meaning: str
    remedy: str


_FOLLOW_UP = _Topic(
    code="follow-up-time",
    question="Is the outcome a time to an event?",
    harm="What is known only when follow-up ends gives the outcome away, and flatters the model.",
    meaning="The risks are of an event being recorded during each patient's own follow-up, however "
    "long, and not of an event within a stated time. Patients censored early count as having none.",
    remedy="Report the risks with the length of follow-up. For a risk by a fixed time, use "
    + setting("follow_up")
    + ". Do not remove patients who were followed briefly: that inflates the risks.",
)
# Where the follow-up is modelled, and there is more of the kind.
_OTHER_END = replace(
    _FOLLOW_UP,
    question="Is more of the table known only when follow-up ends?",
    meaning="The risks are still of the event by the horizon.",
)
_SURVEY = _Topic(
    code="survey-design",
    question="Is this a survey with a sampling design?",
    harm="The design says how people were sampled, and a new patient has no such values.",
    meaning="Every row counts equally, so the risks and the measures of performance describe this "
    "sample, not the population that it was drawn from. The intervals ignore any clustering.",
    remedy="For estimates of the population, use " + setting("weight") + ". Otherwise report the "
    "analysis as unweighted, and quote no prevalence from it.",
)
_REWEIGHTED = "Report the model as unweighted, and quote the weighted figures beside its headline."
# Where the rows have weights, and there is more of the kind.
_MORE_DESIGN = replace(
    _SURVEY,
    question="Does more of the table belong to the survey's design?",
    meaning="Only the columns that the settings name enter the weights and the intervals.",
    remedy="Name the strata with "
    + setting("strata")
    + " and the sampling units with "
    + setting("psu")
    + ". Without the units, intervals are too narrow.",
)
_SETTINGS = {"weight": "weight", "stratum": "strata", "psu": "psu"}


@dataclass(frozen=True)
class StudyDesign:
    """What the values suggest: each column's part, and any sign of case-control sampling."""

    outcome: Outcome
    share: float
    follow_up: dict[str, str]
    survey: dict[str, str]
    case_control: str | None
    # A round time by which a risk could be given, if there is a follow-up time.
    horizon: float | None = None
    # The design's columns that the settings already name.
    declared: Mapping[str, str] = field(default_factory=dict)

    def question(self, plan: Plan, offered: Collection[str]) -> Question | None:
        """The first thing to ask. `offered` are the columns that no setting has spoken for."""
        asked = {
            topic: {n: p for n, p in parts.items() if n in offered and n not in plan.ordinary}
            for topic, parts in self._topics
        }
        if asked := {topic: parts for topic, parts in asked.items() if parts}:
            every = {
                n: p for topic, parts in self._topics if topic in asked for n, p in parts.items()
            }
            return self._offering_to_model(_about_columns(asked, every, plan), plan)
        if self.case_control and not (plan.sampling or plan.case_control or plan.weight):
            return self._about_sampling()
        return None

    def findings(self, plan: Plan, predictors: Collection[str]) -> Iterator[Finding]:
        """What the risks mean, given the columns that the model uses."""
        for topic, parts in self._topics:
            unused = {n: p for n, p in parts.items() if n not in (*predictors, *plan.ordinary)}
            unused = {n: p for n, p in unused.items() if _SETTINGS.get(p) not in self.declared}
            if unused and topic is not _OTHER_END:
                code = "survey-units-unused" if topic is _MORE_DESIGN else topic.code
                message = f"{_seeming(unused)} The model takes no account of that. {topic.meaning}"
                remedy = _REWEIGHTED if topic is _SURVEY and plan.reweight else topic.remedy
                yield column_finding(code, unused, message, remedy, domain="analysis")
            declared = (*(plan.predictors or ()), *plan.ordinary)
            if kept := {n: p for n, p in parts.items() if n in predictors and n in declared}:
                yield column_finding(
                    "design-column-kept",
                    kept,
                    f"{_seeming(kept)} The settings keep that among the predictors.",
                    f"{topic.harm} Unless a new patient has such a value, exclude it.",
                    severity="warning" if set(kept) <= set(plan.ordinary) else "serious",
                    domain="analysis",
                )

    @property
    def _topics(self) -> tuple[tuple[_Topic, dict[str, str]], ...]:
        timed = _OTHER_END if self.outcome.follow_up else _FOLLOW_UP
        survey = _MORE_DESIGN if "weight" in self.declared else _SURVEY
        return (timed, self.follow_up), (survey, self.survey)

    def _offering_to_model(self, question: Question, plan: Plan) -> Question:
        """With the answer that models the follow-up and the survey first, where there is one."""
        first = {question.parts[name]: name for name in reversed(question.columns)}
        settings: dict[str, object] = {}
        said = []
        if "follow-up" in first and not plan.follow_up and self.horizon is not None:
            settings = {"follow_up": first["follow-up"], "horizon": self.horizon}
            said.append(
                "predict the risk by a stated time, allowing for censoring. Change the horizon to "
                "the time that matters."
            )
        if design := {
            key: first[part]
            for part, key in _SETTINGS.items()
            if part in first and key not in self.declared
        }:
            settings |= design
            said.append(f"{'Also use' if said else 'use'} the survey's design in every estimate.")
            if "weight" in design and list(question.parts.values()).count("weight") > 1:
                said.append("Of several weights, name that of the smallest subsample that is used.")
        if not settings:
            return question
        if others := [name for name in question.columns if name not in settings.values()]:
            settings["exclude"] = [*plan.exclude, *others]
            said.append(f"{quoted(others)} would be left out.")
        typed = "horizon" if "horizon" in settings else None
        answer = Answer(label=f"Yes: {' '.join(said)}", settings=settings, typed=typed)
        return question.model_copy(update={"answers": (answer, *question.answers)})

    def _about_sampling(self) -> Question:
        name, share = self.outcome.name, percent(self.share)
        by_prevalence = Answer(
            label="No, patients were chosen by their outcome. Give the population's prevalence, "
            "such as 5%, and the risks will be for that population.",
            settings={},
            typed="prevalence",
        )
        return Question(
            code="case-control",
            columns=(name,),
            parts={name: "outcome"},
            text=f"The outcome '{name}' {self.case_control}, as a case-control study does. A model "
            f"takes its level of risk from the table, in which {share} are cases. Is {share} also "
            "the prevalence in the population where it will be used?",
            answers=(
                *([by_prevalence] if self.outcome.binary and not self.outcome.follow_up else []),
                Answer(
                    label="No, and the prevalence is not known. The model can rank patients, but "
                    "gives no risks.",
                    settings={"sampling": "case-control"},
                ),
                Answer(
                    label="Yes, this is a cohort: patients were included whatever their outcome.",
                    settings={"sampling": "cohort"},
                ),
            ),
        )


def study_design(
    table: Table,
    outcome: Outcome,
    outcome_codings: Sequence[Ints],
    patient: Ints,
    *,
    ignored: Collection[str] = (),
    identifiers: Collection[str] = (),
    declared: Mapping[str, str] = {},
) -> StudyDesign:
    """Read the design from the values. The first of `outcome_codings` is the model's own."""
    # One row per patient and class: a patient's own repeats would pass for evidence.
    rows = np.sort(np.unique(np.c_[patient, outcome_codings[0]], axis=0, return_index=True)[1])
    table = table.without_rows(~np.isin(np.arange(len(patient)), rows), reason="Repeat")
    outcome_codings = [classes[rows] for classes in outcome_codings]
    names = [name for name in table.variables if name != outcome.name and name not in ignored]
    values = [name for name in names if name not in identifiers]
    survey = survey_parts(table, values, names)
    times = [
        name
        for name in names
        if name not in (*survey, *declared.values())
        and (name in values or names_follow_up(table.variable(name), outcome.name))
    ]
    controls = (
        max(np.bincount(outcome_codings[0]))
        if not outcome.binary
        else (outcome_codings[0] == 0).sum()
    )
    follow_up = follow_up_parts(table, times, outcome.name, outcome_codings)
    return StudyDesign(
        outcome=outcome,
        share=1 - float(controls) / len(rows),
        follow_up=follow_up,
        horizon=next(
            (_round_median(table, n) for n, p in follow_up.items() if p == "follow-up"), None
        ),
        survey={name: part for name, part in survey.items() if name not in declared.values()},
        declared=declared,
        case_control=case_control_sign(table, outcome, outcome_codings[0], names),
    )


def _round_median(table: Table, name: str) -> float | None:
    """To one figure, downward, so that half of the patients were followed so long."""
    if table.variable(name).kind != "numeric" or not (median := table.frame[name].median()) > 0:
        return None
    step = 10 ** np.floor(np.log10(median))
    return float(f"{median // step * step:.1g}")


def unmodelled_design(cohort: Cohort) -> list[Finding]:
    """What follow-up or weights mean for a cohort on which a saved model is judged.

    Nothing is asked, since the model reads only its own predictors.
    """
    schema, dataset = cohort.schema, cohort.dataset
    design = study_design(
        cohort.table,
        schema.outcome,
        [dataset.response],
        dataset.patient,
        ignored={*schema.names, cohort.identifier or ""},
        declared=dataset.design.columns if dataset.design else {},
    )
    return list(design.findings(Plan(outcome=schema.outcome.name), ()))


def _seeming(parts: dict[str, str]) -> str:
    """One sentence on what each column seems to be."""
    clauses: list[str] = []
    for part, meaning in _PARTS.items():
        if names := [name for name in parts if parts[name] == part]:
            verb = "" if clauses else "looks " if len(names) == 1 else "look "
            clauses.append(f"{quoted(names)} {verb}like {meaning}")
    return f"{'; '.join(clauses)}."


def _about_columns(
    asked: dict[_Topic, dict[str, str]], parts: dict[str, str], plan: Plan
) -> Question:
    """One question for every design in `asked`, so that a table stops once."""
    columns = [name for own in asked.values() for name in own]
    them, are = ("it", "it is") if len(columns) == 1 else ("them", "they are")
    return Question(
        code=next(iter(asked)).code,
        columns=tuple(columns),
        parts=parts,
        text=" ".join(
            f"{each.question} {_seeming(own)} {each.harm}" for each, own in asked.items()
        ),
        answers=(
            Answer(
                label=" ".join([f"Yes: leave {them} out.", *(each.meaning for each in asked)]),
                settings={"exclude": [*plan.exclude, *columns]},
            ),
            Answer(
                label=f"No: {are} known for a new patient, like any other predictor.",
                settings={"ordinary": [*plan.ordinary, *columns]},
            ),
        ),
    )
