"""The right side of a model formula, such as "spline(age) + log(bili) + age:sex".

It is parsed, never run as code. What is inside a function is a term as in `model.terms`.
"""

import ast
import math
import re
import warnings
from dataclasses import dataclass
from itertools import pairwise

from riskglass.core.errors import InputError
from riskglass.core.messages import setting
from riskglass.model.terms import QUOTED, Term, name_in_term

# Python has no ":" between values. This operator binds as tightly, and no user would type it.
_COLON = "**~"
_LONGEST, _MOST_TERMS = 5000, 200
_USUAL_KNOTS, _MOST_KNOTS = 4, 7
_HOW = (
    "Join terms with +, as in spline(age) + log(bili) + age:sex. Write arithmetic inside I(), as "
    "in I(age ** 2), and a name with spaces or dots in `backticks`."
)


@dataclass(frozen=True)
class Factor:
    """A term of arithmetic, or a column alone if `plain`. A spline of it has a number of `knots`,
    and their `places` if those were given.
    """

    text: str
    plain: bool = False
    knots: int = 0
    places: tuple[float, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return Term(self.text).names


Product = tuple[Factor, ...]


class Formula:
    """`products` are its terms, main effects first. `a*b` is `a + b + a:b`.

    >>> formula = Formula("sex*spline(age, 3) + log(`total chol`)")
    >>> [":".join(factor.text for factor in product) for product in formula.products]
    ['sex', 'age', 'log(`total chol`)', 'sex:age']
    >>> formula.names
    ('sex', 'age', 'total chol')
    """

    def __init__(self, text: str) -> None:
        if len(text) > _LONGEST:
            raise self._fault(f"it is longer than {_LONGEST:,} characters.")
        self._quoted: dict[str, str] = {}
        bare = QUOTED.sub(self._stand_in, text)
        if "~" in bare or "#" in bare:
            raise self._fault(f"it takes no outcome, '~' or '#'. {_HOW}")
        self._source = " ".join(bare.replace(":", _COLON).split())
        try:
            with warnings.catch_warnings(action="ignore"):
                found = self._expanded(ast.parse(self._source, mode="eval").body)
        except InputError:
            raise
        except (SyntaxError, ValueError, RecursionError):
            raise self._fault(f"'{text:.200}' is not a formula. {_HOW}") from None
        self.products = tuple(sorted(found, key=len))
        factors = (factor for product in self.products for factor in product)
        self.names = tuple(dict.fromkeys(name for factor in factors for name in factor.names))

    def _fault(self, problem: str) -> InputError:
        return InputError("There is a fault in " + setting("terms") + f": {problem}")

    def _stand_in(self, found: re.Match[str]) -> str:
        if found[0] == "−":
            return "-"
        self._quoted[stand_in := f"_quoted_{len(self._quoted)}_"] = found[0]
        return stand_in

    def _written(self, node: ast.expr) -> str:
        text = (ast.get_source_segment(self._source, node) or "").replace(_COLON, ":")
        return re.sub(r"_quoted_\d+_", lambda found: self._quoted.get(found[0], found[0]), text)

    def _expanded(self, node: ast.expr) -> list[Product]:
        match node:
            case ast.BinOp(left, ast.Add(), right):
                found = [*self._expanded(left), *self._expanded(right)]
            case ast.BinOp(left, ast.Pow(), ast.UnaryOp(ast.Invert(), right)):
                found = _crossed(self._expanded(left), self._expanded(right))
            case ast.BinOp(left, ast.Mult(), right):
                ours, theirs = self._expanded(left), self._expanded(right)
                found = [*ours, *theirs, *_crossed(ours, theirs)]
            case _:
                found = [(self._factor(node),)]
        distinct: dict[frozenset[Factor], Product] = {}
        for product in found:
            distinct.setdefault(frozenset(product), product)
        if len(distinct) > _MOST_TERMS:
            raise self._fault(f"it has more than {_MOST_TERMS} terms.")
        return list(distinct.values())

    def _factor(self, node: ast.expr) -> Factor:
        match node:
            case ast.Name() if names := Term(self._written(node)).names:
                return Factor(name_in_term(names[0]), plain=True)
            case ast.Call(ast.Name("I"), [inner], []):
                return Factor(self._written(inner))
            case ast.Call(ast.Name("spline" | "rcs"), [inner, *knots], []):
                return self._spline(self._written(inner), knots)
            case ast.Call() | ast.Compare():
                return Factor(self._written(node))
        raise self._fault(f"'{self._written(node)}' is not understood. {_HOW}")

    def _spline(self, text: str, given: list[ast.expr]) -> Factor:
        try:
            numbers = tuple(float(self._written(each)) for each in given) or (_USUAL_KNOTS,)
        except ValueError:
            numbers = ()
        if len(numbers) == 1 and numbers[0] in range(3, _MOST_KNOTS + 1):
            return Factor(text, knots=int(numbers[0]))
        rising = all(a < b for a, b in pairwise((-math.inf, *numbers, math.inf)))
        if len(numbers) >= 3 and rising:
            return Factor(text, knots=len(numbers), places=numbers)
        raise self._fault(
            f"the spline of {text} takes a number of knots from 3 to {_MOST_KNOTS}, as in "
            "spline(age, 4), or three or more rising knots, as in spline(age, 40, 55, 75)."
        )


def _crossed(ours: list[Product], theirs: list[Product]) -> list[Product]:
    return [tuple(dict.fromkeys((*a, *b))) for a in ours for b in theirs]
