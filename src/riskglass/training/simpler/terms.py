"""A formula's terms for some training rows: knots are placed, and categories coded."""

import math
from collections.abc import Iterator, Sequence
from itertools import product as combinations

import numpy as np

from riskglass.core.cohort import Dataset
from riskglass.core.errors import InputError
from riskglass.core.records import Floats
from riskglass.core.schema import Schema, Variable
from riskglass.core.transforms import column_sources
from riskglass.model.building import term_values
from riskglass.model.formula import Factor, Formula, Product
from riskglass.model.printed import Input
from riskglass.model.terms import Term, name_in_term, number_in_term
from riskglass.stats.logistic import repeats_earlier
from riskglass.training.simpler.predictors import Predictor, has_five, predictors_in

# Harrell's centiles for the outer knots. The others are evenly spaced between them.
_OUTER_KNOT = {3: 0.1, 4: 0.05, 5: 0.05, 6: 0.05, 7: 0.025}
_MOST_COLUMNS = 500


def products_for(formula: Formula, dataset: Dataset) -> list[Product]:
    """The formula's terms for these predictors: one that it does not name enters on its own.

    A variant of a study may lack a predictor, and then lacks its terms.
    """
    names = [variable.name for _, variable in dataset.schema.modelled]
    kept = [each for each in formula.products if all({*f.names} <= {*names} for f in each)]
    others = (name for name in names if name not in formula.names)
    return [*kept, *((Factor(name_in_term(name), plain=True),) for name in others)]


class FixedTerms:
    """`texts` are the terms that these rows can estimate, and `values` their (rows, terms) values.

    `lost` are the formula's terms that have none.
    """

    def __init__(self, formula: Formula, dataset: Dataset) -> None:
        self._dataset, self._products = dataset, products_for(formula, dataset)
        self._predictors = {each.variable.name: each for each in predictors_in(dataset)}
        factors = dict.fromkeys(factor for product in self._products for factor in product)
        names = dict.fromkeys(name for factor in factors for name in factor.names)
        bounded = {name for factor in factors if Term(factor.text).partial for name in factor.names}
        self.inputs = tuple(self._input(name, bounded=name in bounded) for name in names)
        self._columns = {factor: self._basis(factor) for factor in factors}
        texts = {text: product for product in self._products for text in self._texts(product)}
        if len(texts) > _MOST_COLUMNS:
            raise InputError(f"These terms need over {_MOST_COLUMNS} coefficients. Use fewer.")
        values = self._values(list(texts))
        kept = self._estimable(values)
        self.texts, self.values = tuple(np.array(list(texts))[kept].tolist()), values[:, kept]
        found = {texts[text] for text in self.texts}
        self.lost = [":".join(f.text for f in each) for each in self._products if each not in found]

    def _input(self, name: str, *, bounded: bool) -> Input:
        """A number has limits if it has far outliers, or must be `bounded` to give a risk."""
        predictor, schema, limits = self._predictors[name], self._dataset.schema, None
        place = next(at for at, variable in schema.modelled if variable.name == name)
        sources = column_sources(len(schema.names), schema.steps)[place]
        if not predictor.variable.levels:
            if any(schema.names[at] in self._dataset.outlying for at in sources):
                limits = predictor.limits
            elif bounded:
                limits = _enclosing(predictor.filled)
        return Input(name=name, assume=predictor.assume, limits=limits)

    def _values(self, texts: Sequence[str]) -> Floats:
        return term_values(self._dataset.schema, self.inputs, texts, self._dataset.recorded)

    def _basis(self, factor: Factor) -> list[str]:
        """A factor's terms. A category's are its levels, with the reference last."""
        if not factor.names:
            raise Term(factor.text).fault("it names no column.")
        predictor = self._predictors[factor.names[0]]
        if factor.plain and predictor.variable.levels:
            reference, others = predictor.other_levels(first=True)
            return [predictor.is_level(level) for level in (*others, reference)]
        values = self._values([factor.text])[:, 0]
        self._require_finite(factor, values)
        if not factor.knots:
            return [factor.text]
        *inner, before, last = map(number_in_term, factor.places or self._knots(factor, values))
        return [factor.text, *(f"rcs({factor.text}, {k}, {before}, {last})" for k in inner)]

    def _require_finite(self, factor: Factor, values: Floats) -> None:
        if count := np.count_nonzero(np.isnan(values)):
            raise Term(factor.text).fault(
                f"it is not a number in {count:,} of the rows, as log(0) and 1/0 are not. Keep it "
                "from that, as in log(x + 1) or log(max(x, 0.1))."
            )
        own = [each for each in self.inputs if each.name in factor.names and each.limits]
        if not Term(factor.text).partial or len(own) != len(factor.names):
            return
        numbers = tuple(Variable(name=each.name, kind="numeric") for each in own)
        schema = Schema(predictors=numbers, outcome=self._dataset.schema.outcome)
        ends = [(*each.limits, np.clip(0, *each.limits)) for each in own[:6] if each.limits]
        corners = np.array(list(combinations(*ends, *([each.assume] for each in own[6:]))))
        if np.isnan(term_values(schema, own, [factor.text], corners)).any():
            raise Term(factor.text).fault(
                "it might not be a number for a new patient, as log(0) and 1/0 are not. Keep it "
                "from that, as in log(max(x - y, 0.1))."
            )

    def _knots(self, factor: Factor, values: Floats) -> list[float]:
        known = ~np.any([self._predictors[name].missing for name in factor.names], axis=0)
        number = Predictor(
            Variable(name=factor.text, kind="numeric"),
            np.where(known, values, np.nan),
            self._dataset,
        )
        outer = _OUTER_KNOT[factor.knots]
        shares = np.linspace(outer, 1 - outer, factor.knots)
        knots: list[float] = np.unique(number.near(shares)).tolist() if number.reach else []
        if len(knots) < 3:
            raise Term(factor.text).fault(
                "too many patients share its values to place the knots of a spline. Give the "
                "knots, as in spline(x, 1, 5, 20), or use it without a spline."
            )
        return knots

    def _texts(self, product: Product) -> Iterator[str]:
        """As in R, a category keeps its reference level where the term without it is absent."""
        present = {frozenset(each) for each in (*self._products, ())}
        parts = []
        for factor in product:
            category = factor.plain and self._predictors[factor.names[0]].variable.levels
            contrasts = category and frozenset(product) - {factor} in present
            parts.append(self._columns[factor][: -1 if contrasts else None])
        for texts in combinations(*parts):
            yield texts[0] if len(texts) == 1 else " * ".join(map(_as_operand, texts))

    def _estimable(self, values: Floats) -> list[bool]:
        """Not a repeat of earlier terms, and not about fewer than five patients."""
        patient, middles = self._dataset.patient, np.median(values, axis=0)
        common = [has_five(patient[x != m]) for x, m in zip(values.T, middles, strict=True)]
        centred = (values - values.mean(axis=0)) * common * (np.ptp(values, axis=0) > 0)
        scaled = centred / np.linalg.norm(centred, axis=0).clip(1e-300)
        return [not each for each in repeats_earlier(scaled.T @ scaled)]


def _as_operand(text: str) -> str:
    return text if Term(text).atomic else f"({text})"


def _enclosing(values: Floats) -> tuple[float, float] | None:
    """The powers of ten that hold every value, on the same side of 0.

    >>> _enclosing(np.array([0.3, 28])), _enclosing(np.array([-4.0, 0]))
    ((0.1, 100.0), (-10.0, 0.0))
    """
    low, high = _power_below(float(values.min())), 0.0 - _power_below(-float(values.max()))
    return (low, high) if low < high else None


def _power_below(value: float) -> float:
    if not value:
        return 0.0
    rounding = math.floor if value > 0 else math.ceil
    return math.copysign(10.0 ** rounding(math.log10(abs(value))), value)
