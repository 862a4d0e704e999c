"""The columns of sex and age, for uses that need neither a unit nor which level is which."""

from collections.abc import Iterable, Iterator
from typing import Literal

from riskglass.clinical.answers import QUESTIONS
from riskglass.clinical.measurements import MEASUREMENTS
from riskglass.clinical.naming import is_called, words_of
from riskglass.core.schema import Variable

# Beside the names that formulas accept, those that are good enough for comparing groups.
_NAMES = {
    "sex": f"{QUESTIONS['sex'].names} sexatbirth genderatbirth 성별 性别 性別",
    "age": f"{MEASUREMENTS['age'].names} agegroup ageband alter 나이 연령 年龄 年齢",
}


def columns_of(role: Literal["sex", "age"], variables: Iterable[Variable]) -> Iterator[str]:
    """The columns that have the role, then those with no role that are named for it.

    >>> list(columns_of("age", [Variable(name="Age at onset", kind="numeric")]))
    ['Age at onset']
    """
    usable = [variable for variable in variables if variable.kind in ("numeric", "categorical")]
    yield from (variable.name for variable in usable if variable.role == role)
    for variable in (variable for variable in usable if not variable.role):
        said = words_of(variable.name)
        if is_called(variable, _NAMES[role]) or (said[:2] == (role, "at") and len(said) == 3):
            yield variable.name
