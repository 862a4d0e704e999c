"""Choosing and fitting an equation of a few smooth terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from riskglass.core.records import Flags, Floats
from riskglass.model.building import regression_model, term_values
from riskglass.model.printed import Input, Regression
from riskglass.model.riskmodel import RiskModel
from riskglass.model.terms import level_numbers, number_in_term
from riskglass.stats.rounding import significant
from riskglass.stats.stepwise import Chosen, ColumnChoices, stepwise
from riskglass.training.simpler.predictors import Predictor
from riskglass.training.simpler.sample import Sample, robust_for, with_intercept

# The centiles of the knots on offer, by the least number of patients with the rarer outcome.
_KNOTS = {
    500: (0.04, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.88, 0.96),
    150: (0.05, 0.275, 0.5, 0.725, 0.95),
    0: (0.1, 0.5, 0.9),
}
# The degrees of freedom that a term spends. One that was the best of many spends more than 1.
_PLAIN, _BEND, _LOCAL_BEND, _PRODUCT = 1.0, 1.5, 3.0, 5.0
# Of the priors: for an effect per standard deviation or level, and for a change in a slope.
_PRECISION, _BEND_PRECISION = 1.0, 0.1
_SKEWED = 1.0
# A category with more levels offers each on its own.
_MOST_TOGETHER = 6
_MOST_PAIRS, _MOST_PAIRED = 2, 5
_DIGITS = 5


@dataclass(frozen=True)
class _Term:
    """A term on offer. `scale` is the change in it that its prior is about."""

    text: str
    values: Floats
    owner: int
    scale: float = 1.0
    spends: float = _PLAIN
    precision: float = _PRECISION
    direction: int = 0
    partner: int = -1


@dataclass
class _Offer:
    """The terms, numbered from 1, and the groups in which they may enter."""

    terms: list[_Term] = field(default_factory=list)
    groups: list[list[int]] = field(default_factory=list)

    def add(self, term: _Term) -> int:
        self.terms.append(term)
        return len(self.terms)

    def curve(self, needed: Sequence[int], bends: Sequence[int]) -> None:
        """A line, with any one bend, or with two local ones that make a step or a peak."""
        pairs = [[a, b] for a, b in combinations(bends[1:], 2) if b - a <= 2]
        self.groups += [[*needed, *more] for more in ([], *([each] for each in bends), *pairs)]


def _skewness(values: Floats) -> float:
    centred = values - values.mean()
    return float((centred * centred * centred).mean() / centred.std() ** 3)


def _rcs(x: Floats, a: float, b: float, c: float) -> Floats:
    first, second, third = (d * d * d for d in (np.maximum(x - knot, 0) for knot in (a, b, c)))
    cubic: Floats = first - second * ((c - a) / (c - b)) + third * ((b - a) / (c - b))
    return cubic / (c - a) ** 2


def _number(predictor: Predictor, owner: int, sample: Sample) -> Iterator[_Term]:
    """The number or its logarithm, then one wide bend, then a local one at each inner knot."""
    assert predictor.limits is not None
    x, form = predictor.filled.clip(*predictor.limits), "{}"
    shares = next(shares for least, shares in _KNOTS.items() if sample.events >= least)
    direction = sample.direction(predictor)
    knots = at = np.unique(predictor.near(shares).clip(*predictor.limits))
    if not np.ptp(x):
        return
    if predictor.limits[0] > 0 and len(knots) > 2 and _skewness(x) > _SKEWED:
        x, at, form = np.log(x), np.log(knots), "log({})"
    name, spread = form.format(predictor.written), float(x.std())
    two_valued = len(knots) < 3 and np.isin(x, predictor.limits).all()
    yield _Term(name, x, owner, float(np.ptp(x)) if two_valued else spread, direction=direction)
    if direction or len(knots) < 3:
        return
    local = [(first, first + 1, first + 2) for first in range(len(knots) - 2)]
    for places in dict.fromkeys([(0, len(knots) // 2, len(knots) - 1), *local]):
        a, b, c = at[list(places)].tolist()
        written = ", ".join(form.format(number_in_term(knots[place])) for place in places)
        spends = _BEND if places[2] - places[0] == len(knots) - 1 else _LOCAL_BEND
        scale = spread * 3 * (b - a) / (c - a)
        yield _Term(
            f"rcs({name}, {written})", _rcs(x, a, b, c), owner, scale, spends, _BEND_PRECISION
        )


def _offer_category(offer: _Offer, predictor: Predictor, owner: int) -> list[int]:
    """Its levels together, or a trend if they are numbers. Returns the simplest group."""
    levels = predictor.other_levels()[1]
    own = [offer.add(_Term(predictor.is_level(n), predictor.filled == n, owner)) for n in levels]
    groups = [own] if len(own) < _MOST_TOGETHER else [[each] for each in own]
    if len(own) > 1 and (numbers := level_numbers(predictor.variable.levels)):
        x = np.array(numbers)[predictor.filled.astype(np.int64)]
        groups.insert(0, [offer.add(_Term(predictor.written, x, owner, float(x.std())))])
    offer.groups += groups if own else []
    return groups[0]


def _main_effects(sample: Sample) -> _Offer:
    offer = _Offer()
    for owner, predictor in enumerate(sample.predictors):
        simplest = []
        if predictor.variable.levels:
            simplest = _offer_category(offer, predictor, owner)
        elif predictor.limits:
            own = list(map(offer.add, _number(predictor, owner, sample)))
            if simplest := own[:1]:
                offer.curve(simplest, own[1:])
        if simplest and sample.flags(predictor):
            missing = predictor.missing.astype(float)
            flag = _Term(f"missing({predictor.written})", missing, owner, spends=_BEND)
            offer.groups.append([*simplest, offer.add(flag)])
    return offer


def _add_interactions(offer: _Offer, sample: Sample, chosen: Chosen) -> None:
    """Each of the strongest numbers may have another curve at a level of a yes/no predictor."""
    own: dict[int, list[int]] = {}
    for place, term in enumerate(offer.terms, start=1):
        if not term.text.startswith("missing("):
            own.setdefault(term.owner, []).append(place)
    predictors, size = sample.predictors, np.abs(chosen.coefficients)
    ranked = sorted(own, key=lambda owner: -size[own[owner]].sum())
    numbers = [at for at in ranked if not predictors[at].variable.levels and size[own[at]].any()]
    numbers = [at for at in numbers if not sample.direction(predictors[at])]
    binary = [at for at in ranked if len(predictors[at].variable.levels) == 2]
    for partner in binary[:_MOST_PAIRED]:
        level = offer.terms[own[partner][0] - 1]
        for owner in numbers[:_MOST_PAIRED]:
            first, *others = (offer.terms[place - 1] for place in own[owner])
            terms = (_centred(first, predictors[owner]), *others)
            line, *bends = (offer.add(_product(term, level)) for term in terms)
            offer.curve([own[owner][0], own[partner][0], line], bends)


def _centred(line: _Term, predictor: Predictor) -> _Term:
    """0 at the usual value, so that the level's own coefficient is its effect there."""
    assert predictor.limits is not None
    usual, name = float(np.clip(predictor.assume, *predictor.limits)), predictor.written
    if line.text != name:
        text = f"log({name} / {number_in_term(usual)})"
        return replace(line, text=text, values=line.values - np.log(usual))
    text = f"({name} {'+' if usual < 0 else '-'} {number_in_term(abs(usual))})" if usual else name
    return replace(line, text=text, values=line.values - usual)


def _product(term: _Term, level: _Term) -> _Term:
    text, values = f"{term.text} * ({level.text})", term.values * level.values
    spends = _PRODUCT if term.spends == _PLAIN else _LOCAL_BEND
    return _Term(text, values, term.owner, term.scale, spends, _BEND_PRECISION, 0, level.owner)


def _choices(offer: _Offer, sample: Sample, most_terms: int, most_predictors: int) -> ColumnChoices:
    terms, count = offer.terms, len(sample.predictors)
    scales = np.array([term.scale for term in terms])
    owner = np.array([count, *(term.owner for term in terms)])
    pair = np.array([0, *(0 if t.partner < 0 else 1 + t.owner * count + t.partner for t in terms)])
    partner = np.array([count, *(t.owner if t.partner < 0 else t.partner for t in terms)])

    def allowed(used: Flags) -> Flags:
        owners, pairs = np.bincount(owner, used) > 0, np.bincount(pair, used) > 0
        new = 2 - owners[owner].astype(int) - (owners[partner] | (partner == owner))
        paired = pairs[pair] | (pairs.sum() <= _MOST_PAIRS)
        return np.asarray(paired & (owners.sum() - 1 + new <= most_predictors))

    spends = np.array([0.0, *(term.spends for term in terms)])
    return ColumnChoices(
        design=with_intercept([term.values for term in terms], len(sample.dataset), scales)[0],
        groups=tuple(offer.groups),
        cost=np.maximum(2 * spends + sample.entry - 2, sample.material * spends) * (spends > 0),
        precision=_precisions(terms),
        direction=np.array([0, *(term.direction for term in terms)]),
        allowed=allowed,
        most_columns=most_terms,
    )


def _precisions(terms: Sequence[_Term]) -> Floats:
    return np.array([0.0, *(term.precision for term in terms)])


def _selected(sample: Sample, most_terms: int, most_predictors: int) -> list[_Term]:
    offer = _main_effects(sample)
    mains = len(offer.terms)
    chosen = stepwise(sample.likelihood, _choices(offer, sample, most_terms, most_predictors))
    _add_interactions(offer, sample, chosen)
    if len(offer.terms) > mains:
        choices = _choices(offer, sample, most_terms, most_predictors)
        chosen = stepwise(sample.likelihood, choices, chosen)
    return [term for term, used in zip(offer.terms, chosen.used[1:], strict=True) if used]


def fit_equation(
    sample: Sample, thinned: Sample, *, most_terms: int, most_predictors: int
) -> RiskModel:
    """The terms are chosen on the `thinned` sample, and then fitted and shrunk on all of it."""
    terms, dataset = _selected(thinned, most_terms, most_predictors), sample.dataset
    used = [thinned.predictors[at] for at in sorted({term.owner for term in terms})]
    inputs = tuple(
        Input(name=p.variable.name, assume=p.assume, limits=None if p.variable.levels else p.limits)
        for p in used
    )
    texts, precision = tuple(term.text for term in terms), _precisions(terms)
    values = term_values(dataset.schema, inputs, texts, dataset.recorded)
    scales = np.array([term.scale for term in terms])
    design, back = with_intercept(list(values.T), len(dataset), scales)
    fitted = sample.likelihood.fit(design, precision).parameters
    score = design @ fitted
    searched = sample.searched(spent=sum(term.spends for term in terms), kept=len(used))
    slopes = significant(sample.shrinkage(score, searched) * (back @ fitted)[1:], _DIGITS)
    slopes[slopes * [term.direction for term in terms] < 0] = 0
    total = values @ slopes
    covariance = sample.likelihood.covariance(design, score, precision, robust_for(dataset))
    # The error of a fit grows with its degrees of freedom, and a search has more than its terms.
    covariance *= (1 + searched) / (1 + len(terms))
    regression = Regression(
        inputs=inputs, terms=texts, covariance=back @ covariance @ back.T, selected=True
    )
    intercept = round(sample.likelihood.intercept(total), _DIGITS - 1)
    mean = float(dataset.mean(total))
    return regression_model(dataset.schema, regression, np.r_[intercept, slopes], mean_sum=mean)
