"""The risk equations that `derive` knows, as models that are opened by name."""

from hashlib import sha256

import numpy as np

from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.cardiovascular import EQUATIONS, RiskEquation
from riskglass.clinical.declarations import Source
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.patient import Patient
from riskglass.core.errors import InputError, quoted
from riskglass.core.findings import Finding
from riskglass.core.schema import NO_EVENT_SEEN, FollowUp, Outcome, Schema, Variable
from riskglass.core.transforms import Graph
from riskglass.model.card import ModelCard, Publication
from riskglass.model.incidence import IncidenceCurve
from riskglass.model.member import Member
from riskglass.model.parts import Curve
from riskglass.model.riskmodel import Calibrator, RiskModel
from riskglass.outcomes.links import Link
from riskglass.version import __version__

_OUTCOME, _HORIZON = "cvd_event", 10.0


def named_model(name: str) -> tuple[RiskModel, ModelCard] | None:
    """The model of that name, in any case, if there is one."""
    key = name.casefold()
    if key in EQUATIONS:
        model = _model(EQUATIONS[key])
        return model, _card(EQUATIONS[key], model)
    if family := [known for known in EQUATIONS if known.startswith(f"{key}_")]:
        raise InputError(f"'{name}' has several forms. Choose from {quoted(family)}.")
    return None


def _variable(role: str, equation: RiskEquation) -> tuple[Variable, Source]:
    """A column that is called after its role, and how a formula is to read it."""
    asked = QUESTIONS.get(role) or MEASUREMENTS[role]
    label = asked.title[0].upper() + asked.title[1:]
    if role in QUESTIONS:
        no, yes = QUESTIONS[role].answers
        variable = Variable(name=role, kind="categorical", label=label, role=role, levels=(no, yes))
        return variable, Source(role, (role,), coding={no: False, yes: True})
    known = MEASUREMENTS[role]
    unit = equation.lipid_unit if known.blood else known.units[0].name
    plausible = known.expressed(known.plausible, unit)
    variable = Variable(
        name=role, kind="numeric", label=label, role=role, unit=unit, plausible=plausible,
        decimals=2,
    )  # fmt: skip
    return variable, Source(role, (role,), unit)


def _model(equation: RiskEquation) -> RiskModel:
    variables, sources = zip(*(_variable(role, equation) for role in equation.needs), strict=True)
    graph = Graph(len(variables))
    patient = Patient(graph, variables, {source.role: source for source in sources})
    line = Curve.line(equation.log_hazard(patient).place, np.ones(1))
    eligible = equation.eligible(patient).place
    follow_up = FollowUp(
        columns=("years",),
        unit="years",
        horizons=(_HORIZON,),
        competing=("2",) if equation.competing else (),
        censored=("0",),
    )
    outcome = Outcome(
        name=_OUTCOME, label="cardiovascular disease", levels=(NO_EVENT_SEEN, "1"),
        follow_up=follow_up,
    )  # fmt: skip
    return RiskModel(
        variables=Schema(predictors=variables, outcome=outcome),
        steps=graph.steps,
        members=(Member(name="equation", intercept=np.zeros(1), curves=(line,)),),
        weights=np.ones(1),
        calibrator=Calibrator(link=Link.CLOGLOG, intercept=np.zeros(1)),
        incidence=IncidenceCurve.at_one_time(_HORIZON),
        assumed={},
        eligible=eligible,
    )


def _card(equation: RiskEquation, model: RiskModel) -> ModelCard:
    scope = Finding(
        code="model-scope",
        severity="warning",
        domain="participants",
        message="This model is for people with no known cardiovascular disease, which it does not "
        f"check. It gives a risk only {equation.scope}.",
    )
    settings = {
        "title": equation.title,
        "outcome": _OUTCOME,
        "event": "1",
        "follow_up": ["years"],
        "horizon": [_HORIZON],
        "competing": ["2"] if equation.competing else [],
        "predictors": list(equation.needs),
    }
    return ModelCard(
        title=equation.title,
        population="Adults with no known cardiovascular disease",
        published=Publication(source=equation.source, intercept=0.0, terms={}),
        findings=(scope,),
        settings=settings,
        versions={"riskglass": __version__},
        fingerprint=sha256(model.model_dump_json(exclude_none=True).encode()).hexdigest(),
    )
