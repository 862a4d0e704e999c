"""The EQ-5D-5L index: 1 less the decrements of a national value set."""

from functools import partial, reduce

from riskglass.clinical.constants import rows_of
from riskglass.clinical.definition import Definition
from riskglass.clinical.formula import Column, maximum, total
from riskglass.clinical.measurements import EQ5D_DIMENSIONS
from riskglass.clinical.patient import Patient

VALUE_SETS = {
    "Romania": "Olariu 2022, doi:10.1007/s10198-022-01481-7",
    "England": "Devlin 2018, doi:10.1002/hec.3564",
    "UK": "Rowen 2026, doi:10.1016/j.jval.2026.03.008",
    "USA": "Pickard 2019, doi:10.1016/j.jval.2019.02.009",
    "Germany": "Ludwig 2018, doi:10.1007/s40273-018-0615-8",
    "China": "Luo 2017, doi:10.1016/j.jval.2016.11.016",
    "South Korea": "Kim 2016, doi:10.1007/s11136-015-1205-2",
    "Hong Kong": "Wong 2018, doi:10.1007/s40271-017-0278-0",
}
_LEVELS = (1, 2, 3, 4, 5)


def _answers(p: Patient) -> list[Column]:
    """The five dimensions, from their own columns or from the digits of a state such as 21345."""
    if not p.has("eq5d_state"):
        return [p.measure(role) for role in EQ5D_DIMENSIONS.values()]
    rest, digits = p.measure("eq5d_state"), []
    for worth in (10_000, 1000, 100, 10):
        digits.append(5 - total(rest.step("less", level * worth) for level in _LEVELS))
        rest = rest - worth * digits[-1]
    return [*digits, rest]


def _index(country: str, p: Patient) -> Column:
    column = country.replace(" ", "")
    decrement = {row["term"]: float(row[column]) for row in rows_of("eq5d5l_value_sets")}
    answers = _answers(p)
    worst = reduce(maximum, answers)
    lost = total(
        decrement[f"{dimension}{level}"] * answer.equals(level)
        for dimension, answer in zip(EQ5D_DIMENSIONS, answers, strict=True)
        for level in _LEVELS[1:]
    )
    lost += decrement["any_problem"] * (worst > 1).certain
    lost += decrement["any_level_4_or_5"] * (worst >= 4).certain
    answered = total(answer.equals(level) for answer in answers for level in _LEVELS)
    return (1 - lost).only_if(answered.equals(len(answers)))


DEFINITIONS = tuple(
    Definition(
        f"eq5d_{country.casefold().replace(' ', '_')}",
        f"EQ-5D-5L index ({country})",
        partial(_index, country),
        needs=tuple(EQ5D_DIMENSIONS.values()),
        decimals=3,
        caveat=f"Value set: {study}.",
    )
    for country, study in VALUE_SETS.items()
)
