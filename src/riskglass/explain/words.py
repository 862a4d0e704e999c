"""One patient's risk in plain sentences. The rules are few, so that a web page can repeat them."""

import numpy as np

from riskglass.core.records import Floats
from riskglass.core.schema import Outcome, Schema
from riskglass.core.wording import number, percent
from riskglass.explain.explanation import Explanation
from riskglass.outcomes.kinds import kind_of

MOST_NAMED = 4
# Under this average risk, percentages get a decimal.
RARE = 0.05
NO_BETTER_THAN_CHANCE = (
    "The model was not shown to do better than chance on held-out patients, so no predictor is "
    "singled out."
)


def risk_name(outcome: Outcome, output: int = 0) -> str:
    """What a column of risks is the risk of.

    >>> risk_name(Outcome(name="mets", levels=("no", "yes")))
    'mets'
    >>> risk_name(Outcome(name="stage", levels=("I", "II", "III")), 2)
    'stage = III'
    """
    return kind_of(outcome).risk_name(output)


def noun_for(outcome: Outcome) -> str:
    return kind_of(outcome).phrases.noun


def risk_of(outcome: Outcome, output: int = 0) -> str:
    return f"{noun_for(outcome)} of {risk_name(outcome, output)}"


def main_output(outcome: Outcome, spread: Floats, average: Floats) -> int:
    """The output to show where there is room for one, given how much each moves."""
    return kind_of(outcome).main_output(spread, average)


def digits_for(average: float) -> int:
    return int(average < RARE)


def likeliest(explanation: Explanation, row: int) -> int:
    """The output to speak of: the event, or the patient's most probable level."""
    return explanation.kind.likeliest(explanation.prediction[row])


def patient_sentences(
    explanation: Explanation,
    row: int,
    *,
    trusted: bool,
    output: int | None = None,
    compared_with: str = "the average",
) -> tuple[str, ...]:
    """The risk, its largest contributions in percentage points, and the sum of the others.

    A predictor is named if its contribution is at least half of the last digit shown and, when
    sampled, twice its standard error. A model that is not `trusted` (see `beats_chance`) gives
    the risk alone.
    """
    if explanation.scale != "risk":
        raise ValueError("sentences need an explanation on the risk scale")
    output = likeliest(explanation, row) if output is None else output
    outcome, risks = explanation.schema.outcome, explanation.prediction[row]
    average, noun = explanation.baseline[output], noun_for(outcome)
    digits = digits_for(average)
    opening = f"The {risk_of(outcome, output)} is {percent(risks[output], digits)}"
    if not trusted:
        return f"{opening}.", NO_BETTER_THAN_CHANCE
    times = _times(risks[output], average)
    sentences = [f"{opening}, {times} {compared_with} of {percent(average, digits)}."]
    parts = explanation.contributions[row, :, output]
    named = _worth_naming(parts, explanation.standard_errors[row, :, output], digits)
    for place in named:
        variable = explanation.schema.predictors[place]
        value = explanation.stated(row, place)
        effect = _change(parts[place], digits)
        # A capital would change a name such as eGFR, so it does not open the sentence.
        subject = ("This patient’s " if variable.title[:1].islower() else "") + variable.title
        sentences.append(f"{subject} ({value}) is associated with a {noun} {effect}.")
    rest = parts.sum() - parts[named].sum()
    if named and _visible(rest, digits):
        effect = _change(rest, digits)
        sentences.append(f"Everything else together is associated with a {noun} {effect}.")
    return tuple(sentences)


def main_reasons(explanation: Explanation, row: int, output: int | None) -> str:
    """What a patient's sentences name, short enough for a table: "Waist (101 cm) +18; ..."."""
    output = likeliest(explanation, row) if output is None else output
    parts, errors = explanation.contributions[row], explanation.standard_errors[row]
    digits, reasons = digits_for(explanation.baseline[output]), []
    for place in _worth_naming(parts[:, output], errors[:, output], digits):
        points = 100 * parts[place, output]
        title, size = explanation.schema.predictors[place].title, number(points, digits)
        reasons.append(
            f"{title} ({explanation.stated(row, place)})\xa0{'+' if points > 0 else ''}{size}"
        )
    level = "" if explanation.kind.has_event else explanation.schema.outcome.levels[output]
    return (f"For {level}: " if level and reasons else "") + "; ".join(reasons)


def _times(risk: float, average: float) -> str:
    ratio = risk / max(average, 1e-12)
    if ratio < 0.1:
        return "under a tenth of"
    return "close to" if number(ratio, 1) == "1.0" else f"{number(ratio, 1)} times"


def _visible(contribution: float, digits: int) -> bool:
    return bool(100 * abs(contribution) > 0.5 * 10.0**-digits)


def _worth_naming(parts: Floats, errors: Floats, digits: int) -> list[int]:
    order = np.argsort(-np.abs(parts), kind="stable").tolist()
    clear = [p for p in order if _visible(parts[p], digits) and abs(parts[p]) >= 2 * errors[p]]
    return clear[:MOST_NAMED]


def _change(contribution: float, digits: int) -> str:
    size, way = number(100 * abs(contribution), digits), "higher" if contribution > 0 else "lower"
    return f"{size} percentage {'point' if size == '1' else 'points'} {way}"


def telling_rows(schema: Schema, risks: Floats, output: int | None) -> list[int]:
    """The rows of the lowest, the middle and the highest risk; all rows if there are few."""
    if len(risks) <= 3:
        return list(range(len(risks)))
    if output is None:
        output = main_output(schema.outcome, risks.std(axis=0), risks.mean(axis=0))
    order = np.argsort(risks[:, output], kind="stable")
    return [int(order[at]) for at in (0, len(order) // 2, -1)]
