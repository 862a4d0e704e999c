"""calculator.html: the model, its form and its scripts in one file that can reach nothing."""

import base64
import hashlib
from dataclasses import asdict
from importlib.resources import files
from typing import Any

from riskglass.calculator.about import about_model
from riskglass.calculator.form import questions_of
from riskglass.calculator.packing import packed, packed_model
from riskglass.clinical.changes import orderings
from riskglass.clinical.riskmap import pressures_at, waist_at
from riskglass.cohort.new.coding import FAR_OUTSIDE, without_outliers
from riskglass.core.templating import templates_of
from riskglass.explain import words
from riskglass.explain.riskmap import map_of
from riskglass.model.card import ModelCard
from riskglass.model.riskmodel import RiskModel
from riskglass.model.scorecard import score_questions
from riskglass.version import __version__

_TICKS = (0.1, 0.3, 0.5, 0.7, 0.9)


def packed_map(model: RiskModel) -> dict[str, Any] | None:
    found = map_of(model)
    if found is None:
        return None
    ticks = [
        {
            "at": at,
            "waists": [round(waist_at(at, cut_off)) for cut_off in found.waists],
            "pressures": [round(pressure) for pressure in pressures_at(at)],
        }
        for at in _TICKS
    ]
    return {
        "wc": packed(found.wc),
        "bp": packed(found.bp),
        "regions": [region.model_dump(mode="json") for region in found.regions],
        "ticks": ticks,
    }


# Each script may use those before it. Panels appear on the page in this order.
SCRIPTS = (
    "engine/transforms", "engine/parts", "engine/model", "engine/coalitions", "engine/shapley",
    "page/words", "page/answers", "page/dom", "page/form", "page/app", "page/sheet",
    "panels/risk", "panels/interval", "panels/points",
    "panels/overtime", "panels/riskmap", "panels/reasons", "panels/whatif",
)  # fmt: skip


def calculator_page(model: RiskModel, card: ModelCard) -> str:
    """The page's HTML. It only says so if the model needs an outside engine or gives no risk."""
    about = about_model(model, card)
    model = model.model_copy(update={"variables": without_outliers(model.variables, card.cohort)})
    style = _asset("page/style.css")
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in SCRIPTS)
    template = templates_of("riskglass.calculator").get_template("calculator.html")
    return template.render(
        about=about,
        data=_data(model, trusted=about.trusted)
        if model.portable and not card.ranking_only
        else None,
        ranking_only=card.ranking_only,
        policy=_policy(script, style),
        script=script,
        style=style,
        version=__version__,
        fingerprint=card.fingerprint[:8],
    )


def _data(model: RiskModel, *, trusted: bool) -> dict[str, Any]:
    outcome, background = model.variables.outcome, model.background
    # The explanation's baseline, so that the page speaks of one average throughout.
    average = background.weights @ model.risk(background.values) if background else model.prevalence
    return {
        "model": packed_model(model),
        "predictors": len(model.variables.predictors),
        "questions": [question.model_dump() for question in questions_of(model)],
        "orderings": [each.model_dump() for each in orderings(model.variables.predictors)],
        "derived": [
            {"title": each.variable.title, "column": each.column, "observed": observed}
            for each in model.variables.derived
            if (observed := each.variable.observed)
        ],
        "outcome": outcome.title,
        "noun": words.noun_for(outcome),
        "levels": outcome.risk_levels,
        "cuts": model.kind.cut_names,
        "names": [words.risk_name(outcome, output) for output in range(model.outputs)],
        "average": None if average is None else average.tolist(),
        "digits": [1] if average is None else [words.digits_for(float(each)) for each in average],
        "threshold": model.threshold.risk if model.threshold else None,
        "risk_map": packed_map(model),
        "timed": outcome.follow_up is not None,
        "over_time": _over_time(model),
        "interval": _interval(model),
        "points": [asdict(question) for question in score_questions(model)] or None,
        "trusted": trusted,
        "far_outside": FAR_OUTSIDE,
        "most_named": words.MOST_NAMED,
        "no_better_than_chance": words.NO_BETTER_THAN_CHANCE,
    }


def _interval(model: RiskModel) -> dict[str, Any] | None:
    """What the interval of a risk needs, if the model is a regression that has it."""
    if model.regression is None or model.regression.covariance is None:
        return None
    return {
        "covariance": packed(model.regression.covariance),
        "selected": model.regression.selected,
    }


def _over_time(model: RiskModel) -> dict[str, Any] | None:
    """A published equation has one time, and so no curve."""
    follow_up, curve = model.variables.outcome.follow_up, model.incidence
    if follow_up is None or curve is None or len(curve.times) == 1:
        return None
    average = None
    if background := model.background:
        average = (background.weights @ curve.risks(model.risk(background.values))).tolist()
    return {
        "curve": packed(curve),
        "unit": follow_up.unit,
        "horizons": [
            {"place": curve.times.tolist().index(horizon), "name": follow_up.duration(horizon)}
            for horizon in sorted(follow_up.horizons)
        ],
        "average": average,
        "competing": follow_up.competing,
    }


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text(encoding="utf-8")


def _policy(script: str, style: str) -> str:
    """Only this script and this style may run. Nothing loads, and no text can become markup."""

    def digest(text: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    return (
        f"default-src 'none'; script-src {digest(script)}; style-src {digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
