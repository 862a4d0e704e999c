"""A recalibrated model as a model of its own, with a card that says what it is."""

from riskglass.bundle.card import ModelCard
from riskglass.checks.outcome import FEWEST_PATIENTS
from riskglass.checks.performance import performance_findings
from riskglass.checks.samplesize import validation_size_findings
from riskglass.checks.transport import update_finding
from riskglass.core.cohort import Cohort
from riskglass.core.errors import InputError
from riskglass.core.findings import Finding, gravest_first
from riskglass.core.patients import patients_in
from riskglass.core.plan import Plan
from riskglass.core.progress import silent
from riskglass.core.wording import counted
from riskglass.explain.background import composite_background
from riskglass.monitor.reference import reference_of
from riskglass.search.software import versions
from riskglass.study.fitting import explain_cohort
from riskglass.study.model import Model
from riskglass.study.provenance import fingerprint
from riskglass.validate.describe import summarise
from riskglass.validate.updating import Method, Update, recalibrate

# These were about the earlier calibration or figures, which the new ones replace.
_REPLACED = ("miscalibrated", "no-better-than-chance", "validation-size-small")
_EARLIER = "Before recalibration: "


def updated_model(model: Model, cohort: Cohort, method: Method, plan: Plan) -> tuple[Model, Update]:
    """Its cohort, figures, prevalence, threshold, background and reference are the new cohort's."""
    sample, card = cohort.sample, model.card
    counts = patients_in(sample.outcome, sample.patient, cells=sample.classes)
    if counts.min() < FEWEST_PATIENTS:
        raise InputError(
            f"Recalibration needs {FEWEST_PATIENTS} patients with each outcome, and "
            f"{cohort.table.source} has {counted(int(counts.min()), 'patient')} with "
            f"'{sample.schema.outcome.levels[counts.argmin()]}'. Leave out --update."
        )
    found = recalibrate(model.risk_model, sample, method, rule=plan.threshold, seed=plan.seed)
    risk = found.model.risk(sample.values)
    background = composite_background(
        found.model, sample.values, sample.patient, seed=plan.seed, risk=risk
    )
    risk_model = found.model.model_copy(update={"background": background})
    explanation = explain_cohort(risk_model, sample, plan, 1, silent)
    population = plan.population or f"A cohort of {found.update.performance.patients:,} patients"
    before = f", from a model made for: {card.population}" if card.population else ""
    changes = {
        "population": f"{population} (by recalibration{before})",
        "identifier": cohort.identifier or card.identifier,
        "cohort": summarise(cohort),
        "validated": found.update.performance.measures,
        "findings": _findings(card, cohort, found.update),
        "settings": {key: value for key, value in card.settings.items() if key != "population"}
        | ({"population": plan.population} if plan.population else {}),
        "versions": card.versions | {"riskglass": versions()["riskglass"]},
        "fingerprint": fingerprint(sample),
        "reference": reference_of(
            risk_model, sample, risk=risk, held_out=found.held_out.risk, explanation=explanation
        ),
        "updated_from": card.origins,
    }
    return Model(risk_model, card.model_copy(update=changes)), found.update


def _findings(card: ModelCard, cohort: Cohort, update: Update) -> tuple[Finding, ...]:
    earlier = [
        each.model_copy(update={"message": _EARLIER + each.message.removeprefix(_EARLIER)})
        for each in card.findings
        if each.severity != "note" and each.code not in _REPLACED
    ]
    findings = (
        update_finding(update, card.origins[0].cohort.patients),
        *performance_findings(update.performance),
        *validation_size_findings(cohort.sample, auroc=card.validated["auroc"].estimate),
        *(each for each in cohort.table.findings if each.severity != "note"),
        *earlier,
    )
    return gravest_first(findings)
