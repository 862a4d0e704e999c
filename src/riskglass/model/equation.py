"""An additive model written out, so that a risk can be worked out by hand."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from pydantic import Field

from riskglass.core.records import FloatArray, Floats, Record
from riskglass.core.schema import Variable
from riskglass.core.transforms import Step, column_sources, compute_columns
from riskglass.core.wording import percent
from riskglass.model.card import ModelCard
from riskglass.model.expansion import Expansion, PredictorUse, columns_given
from riskglass.model.riskmodel import RiskModel
from riskglass.outcomes.links import Link

# With more, the splines of a search would fill pages that nobody could type in.
MOST_SPLINE_TERMS = 80
# The most predictors that anyone would enter in a spreadsheet or read off a nomogram.
MOST_BY_HAND = 60


class EquationInput(Record):
    """A raw or derived predictor, in `column`, and what is done to it before the terms.

    A missing value is replaced by `assume`, or `estimated` from the other predictors, or the risks
    at its levels are averaged by their `shares`. With none of these there is no risk.
    If it is `flagged`, being missing also has a term.
    A number is then held between its `limits`. `span` is its rounded range.
    """

    variable: Variable
    column: int = Field(exclude=True)
    derived_from: tuple[str, ...] = ()
    assume: float | None = None
    estimated: bool = False
    flagged: bool = False
    shares: FloatArray | None = None
    limits: tuple[float, float] | None = None
    span: tuple[float, float] | None = None

    @property
    def levels(self) -> tuple[str, ...]:
        """A category's, or those of a column of 0 and 1."""
        whole = self.variable.observed == (0, 1) and not self.variable.decimals
        return self.variable.levels or (("0", "1") if whole or self.shares is not None else ())

    @property
    def if_missing(self) -> str:
        if self.shares is not None:
            shares = zip(self.levels, self.shares, strict=True)
            weights = "; ".join(f"{level} {percent(x, 1)}" for level, x in shares if x)
            return f"Work out the risk at each level, and average with these weights: {weights}"
        if self.assume is not None:
            levels = self.variable.levels
            value = levels[int(self.assume)] if levels else f"{self.assume:z.12g}"
            return f"Use {value}" + (", and its term missing() is 1" if self.flagged else "")
        return "It is estimated from the other answers" if self.estimated else "There is no risk"


class EquationTerm(Record):
    """`text` is in the language of `Term`. There is one of `coefficients` for each score."""

    text: str
    predictors: tuple[str, ...]
    column: int = Field(exclude=True)
    coefficients: FloatArray
    standard_error: float | None = None


class Equation(Record):
    """score = intercept + each term times its coefficient, and `link` makes that a risk.

    With several classes, each of `levels` has a score against `reference`. Ensemble weights,
    recalibration and the correction for undersampling are folded in. `isotonic` is the
    calibrator's further map of risks, if it has one. `steps` compute the terms' columns.
    A Cox model's baseline survival is quoted where the terms add up to `centre`.
    """

    reference: str
    levels: tuple[str, ...]
    link: Link
    intercept: FloatArray
    intercept_error: float | None = None
    centre: float = 0.0
    inputs: tuple[EquationInput, ...]
    terms: tuple[EquationTerm, ...]
    isotonic: FloatArray | None = None
    model: RiskModel = Field(exclude=True, repr=False)
    steps: tuple[Step, ...] = Field(exclude=True, repr=False)

    @property
    def multinomial(self) -> bool:
        """Whether each class has a score of its own."""
        return len(self.levels) > 1

    @property
    def plain_link(self) -> bool:
        """Whether there is one score, and the link alone makes it a risk."""
        return not self.multinomial and self.isotonic is None

    @property
    def by_hand(self) -> bool:
        """Whether it suits a spreadsheet and a nomogram."""
        return self.plain_link and 0 < len(self.inputs) <= MOST_BY_HAND

    def values(self, given: Mapping[int, Floats], terms: Sequence[EquationTerm]) -> Floats:
        """These terms, (rows, terms), for the predictors `given` by column."""
        raw = len(self.model.variables.predictors)
        return columns_given(given, raw, self.steps, [term.column for term in terms])

    def risks(self, scores: Floats) -> dict[str, Floats]:
        """For a plain link, the risks at these scores by each horizon's name."""
        return risks_by_horizon(self.model, self.link.risk(scores))


def risks_by_horizon(model: RiskModel, first: Floats) -> dict[str, Floats]:
    """From risks by the first horizon, those by each, under names such as "Risk by 5 years"."""
    if (follow_up := model.variables.outcome.follow_up) is None:
        return {"Risk": first}
    risks = model.at_horizons(first[:, None]) or {follow_up.horizons[0]: first}
    return {f"Risk by {follow_up.duration(horizon)}": each for horizon, each in risks.items()}


def equation_of(model: RiskModel, card: ModelCard | None = None) -> Equation | None:
    """The model's equation, or None if it is not a short sum of terms.

    A published model's terms are on its `card`.
    """
    typed = tuple(card.published.terms) if card and card.published else ()
    typed = model.regression.terms if model.regression else typed
    if model.items or model.eligible is not None:
        return None
    if not (typed or model.imputes) or (card and card.ranking_only):
        return None
    found = _expanded(model, typed)
    if found is None:
        return None
    against_first, errors = model.calibrator.link.against_first, _standard_errors(model)
    order = {column: place for place, (column, _) in enumerate(model.variables.modelled)}
    sources = {at: sorted({each.source for each in found.reads(at)}) for at in found.texts}
    columns = list(found.texts)
    if not typed:
        columns.sort(key=lambda at: (order[sources[at][0]], found.texts[at].startswith("missing(")))
    terms = tuple(
        EquationTerm(
            text=found.texts[column],
            predictors=tuple(found.variable[source].name for source in sources[column]),
            column=column,
            coefficients=against_first(found.coefficients[column]),
            standard_error=errors.get(column),
        )
        for column in columns
    )
    levels = model.variables.outcome.levels
    return Equation(
        reference=levels[0],
        levels=levels[1:],
        link=model.calibrator.link,
        intercept=against_first(found.intercept),
        intercept_error=errors.get(None),
        centre=_centre(model, card),
        inputs=tuple(_inputs(found, {source for own in sources.values() for source in own})),
        terms=terms,
        isotonic=model.calibrator.isotonic,
        model=model,
        steps=found.graph.steps,
    )


def _centre(model: RiskModel, card: ModelCard | None) -> float:
    centre = model.regression.centre if model.regression else 0.0
    if card and card.published and card.published.baseline_survival:
        centre = -card.published.intercept
    return float(f"{centre * model.calibrator.slope:z.6g}")


def _expanded(model: RiskModel, typed: Sequence[str]) -> Expansion | None:
    members = model.members
    if any(m.vote or m.cuts is not None or m.trees or m.network or m.engine for m in members):
        return None
    found = Expansion(model)
    for weight, member in zip(model.weights * model.calibrator.slope, members, strict=True):
        found.intercept += weight * (
            member.intercept + (0 if member.offset is None else member.offset)
        )
        if typed:
            for text, curve in zip(typed, member.curves, strict=True):
                # Two ways to write one term share a column, and so a line.
                found.add_term(text, curve.column, weight * curve.coefficients[0, 1])
        elif not all(found.add_curve(curve, weight) for curve in member.curves):
            return None
    found.add_levels()
    bent = any(len(curve.breaks) for member in members for curve in member.curves)
    return None if bent and len(found.texts) > MOST_SPLINE_TERMS else found


def _standard_errors(model: RiskModel) -> dict[int | None, float]:
    """By column, and the intercept's under None."""
    if model.regression is None or model.regression.covariance is None:
        return {}
    errors = np.sqrt(np.diag(model.regression.covariance).clip(0)) * abs(model.calibrator.slope)
    columns = (None, *(curve.column for curve in model.members[0].curves))
    return dict(zip(columns, errors.tolist(), strict=True))


def _inputs(found: Expansion, used: set[int]) -> Iterator[EquationInput]:
    model = found.model
    shares = {each.place: each.shares for each in model.marginal}
    read = set().union(*(found.reads(column, flags=False) for column in found.texts))
    found_missing = set().union(*(found.reads(column, values=False) for column in found.texts))
    raw = column_sources(len(model.variables.predictors), model.variables.steps)
    for column, variable in model.variables.modelled:
        if column not in used:
            continue
        own = [each for each in read if each.source == column] or [PredictorUse(column)]
        # Limits that only some terms have are written in those terms.
        limits = own[0].limits if len({each.limits for each in own}) == 1 else None
        span = None if variable.levels else _span(model, column, variable)
        if span and limits:
            span = max(span[0], limits[0]), min(span[1], limits[1])
        sources = sorted(raw[column] - {column})
        yield EquationInput(
            variable=variable,
            column=column,
            derived_from=tuple(model.variables.predictors[at].title for at in sources),
            assume=own[0].assume,
            estimated=own[0].estimated,
            flagged=any(each.source == column for each in found_missing),
            shares=shares.get(column),
            limits=limits,
            span=span or limits,
        )


def _span(model: RiskModel, column: int, variable: Variable) -> tuple[float, float] | None:
    if variable.observed or model.background is None:
        return variable.observed
    values = compute_columns(model.background.values, model.variables.steps)[:, column]
    values = values[~np.isnan(values)]
    return (float(f"{values.min():.2g}"), float(f"{values.max():.2g}")) if len(values) else None
