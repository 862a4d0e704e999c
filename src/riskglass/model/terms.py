"""A term of an equation, such as "min(nodes, 19)", turned into steps. It is never run as code."""

import ast
import keyword
import math
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np
from pydantic import ValidationError

from riskglass.clinical.formula import Column, Operand, total
from riskglass.core.errors import InputError, quoted, suggestion
from riskglass.core.transforms import Graph, Operation, Step, apply_step

# A level in quotes is matched first, so that nothing inside it is taken for a name or a sign.
_LEVEL = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
QUOTED = re.compile(rf"{_LEVEL}|`((?:[^`]|``)+)`|−")
_LONGEST = 500
_ALLOWED = (
    "A term may hold columns, numbers, + - * / **, comparisons, and min, max, log, exp, sqrt, "
    "abs, rcs and missing. Put a name with spaces or dots in `backticks`."
)


def name_in_term(name: str) -> str:
    """A column's name as a term writes it.

    >>> name_in_term("age"), name_in_term("total chol"), name_in_term("class")
    ('age', '`total chol`', '`class`')
    """
    plain = name.isascii() and name.isidentifier() and not keyword.iskeyword(name)
    return name if plain else "`" + name.replace("`", "``") + "`"


def number_in_term(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def level_numbers(levels: Sequence[str]) -> tuple[float, ...]:
    """The number that each level is, if all are whole numbers, as grades are."""
    whole = all(re.fullmatch(r"-?[0-9]{1,9}", level) for level in levels)
    return tuple(map(float, levels)) if whole else ()


class Term:
    """One parsed term. `names` are the columns that it reads, in order.

    >>> Term("log(`total chol`) * (age >= 65)").names
    ('total chol', 'age')
    """

    def __init__(self, text: str) -> None:
        self.text = text
        if len(text) > _LONGEST:
            raise self.fault(f"it is longer than {_LONGEST} characters. Split it into several.")
        self._quoted: dict[str, str] = {}
        self._source = QUOTED.sub(self._stand_in, text).strip()
        try:
            with warnings.catch_warnings(action="ignore"):
                self._tree = ast.parse(self._source, mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            raise self.fault(f"it is not arithmetic. {_ALLOWED}") from None
        # The parser would take the rest for a comment.
        if "#" in re.sub(_LEVEL, "", self._source):
            raise self.fault(f"'#' is not understood. {_ALLOWED}")
        nodes = list(ast.walk(self._tree))
        functions = [node.func for node in nodes if isinstance(node, ast.Call)]
        columns = [node for node in nodes if isinstance(node, ast.Name) and node not in functions]
        columns.sort(key=lambda node: (node.lineno, node.col_offset))
        self.names = tuple(dict.fromkeys(map(self._name, columns)))

    @property
    def atomic(self) -> bool:
        """Whether it can be multiplied without brackets."""
        return isinstance(self._tree, ast.Name | ast.Call)

    @property
    def partial(self) -> bool:
        """Whether some values could make it no number, as log(0) is."""
        for node in ast.walk(self._tree):
            match node:
                case ast.BinOp(_, ast.Div(), ast.Constant()):
                    continue
                case ast.BinOp(_, ast.Pow(), ast.Constant(int())):
                    continue
                case ast.Call(ast.Name("log" | "sqrt" | "exp")) | ast.BinOp(
                    _, ast.Div() | ast.Pow()
                ):
                    return True
        return False

    def _stand_in(self, found: re.Match[str]) -> str:
        if found[1] is None:
            return "-" if found[0] == "−" else found[0]
        self._quoted[stand_in := f"_quoted_{len(self._quoted)}"] = found[1].replace("``", "`")
        return stand_in

    def fault(self, problem: str) -> InputError:
        return InputError(f'The term "{self.text:.{_LONGEST}}" cannot be used: {problem}')

    def place(
        self,
        columns: Mapping[str, Column],
        levels: Mapping[str, tuple[str, ...]],
        raw: Mapping[str, Column] | None = None,
    ) -> int:
        """Add the term's steps to the columns' graph, and return the column that holds it.

        `levels` has those of each category, whose column holds their positions. `raw` has the
        columns before any missing value is replaced.
        """
        self._columns, self._levels, self._raw = columns, levels, raw or columns
        try:
            value = self._value(self._tree)
            if isinstance(value, Column):
                return value.place
        except (ArithmeticError, ValidationError):
            raise self.fault("part of it is not a finite number, as 1/0 and log(0) are.") from None
        except RecursionError:
            raise self.fault("it has too many parts. Split it into several.") from None
        raise self.fault("it names no column. A constant belongs in the intercept.")

    def _written(self, node: ast.expr) -> str:
        return ast.get_source_segment(self._source, node) or ""

    def _name(self, node: ast.Name) -> str:
        # As written, because the parser changes letters such as µ.
        return self._quoted.get(node.id) or self._written(node)

    def _value(self, node: ast.expr) -> Operand:
        match node:
            case ast.Constant(int() | float() as number):
                return _finite(number)
            case ast.Name() if self._name(node) in self._levels:
                return self._grade(self._name(node))
            case ast.Name():
                return self._columns[self._name(node)]
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self._value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, ast.BitXor(), right):
                raise self.fault("write a power with **, as in age ** 2.")
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return _ARITHMETIC[type(operator)](self._value(left), self._value(right))
            case ast.Compare(left, tests, others) if all(type(t) in _COMPARISONS for t in tests):
                parts = map(self._compared, [left, *others], tests, others)
                return reduce(_ARITHMETIC[ast.Mult], parts)
            case ast.Call(ast.Name(function), arguments, []):
                return self._called(function, arguments)
        raise self.fault(f"'{self._written(node)}' is not understood. {_ALLOWED}")

    def _grade(self, name: str) -> Operand:
        """A category whose levels are numbers may be used as that number."""
        if not (numbers := level_numbers(self._levels[name])):
            raise self.fault(
                f"'{name}' is a category. Compare it with a level, as in "
                f"{name} == '{self._levels[name][-1]}'."
            )
        return total(self._columns[name].equals(at) * number for at, number in enumerate(numbers))

    def _called(self, function: str, arguments: list[ast.expr]) -> Operand:
        if function == "missing":
            if len(arguments) != 1 or not isinstance(arguments[0], ast.Name):
                raise self.fault("missing takes one column, as in missing(albumin).")
            return self._raw[self._name(arguments[0])].step("missing")
        if function == "rcs":
            return self._spline(*map(self._value, arguments))
        if function in _EXTREMES and len(arguments) >= 2:
            return reduce(_EXTREMES[function], map(self._value, arguments))
        if function in _FUNCTIONS and len(arguments) == 1:
            return _FUNCTIONS[function](self._value(arguments[0]))
        if function in _EXTREMES or function in _FUNCTIONS:
            count = "two or more values" if function in _EXTREMES else "one value"
            raise self.fault(f"{function} takes {count}.")
        known = quoted([*_EXTREMES, *_FUNCTIONS, "rcs", "missing"])
        raise self.fault(f"there is no function '{function}'. There are {known}; log is natural.")

    def _spline(self, x: Operand = 0.0, *given: Operand) -> Operand:
        """Harrell's restricted cubic: 0 up to the first knot, and straight beyond the last."""
        knots = [each for each in given if not isinstance(each, Column)]
        if not (len(given) == len(knots) == 3 and knots[0] < knots[1] < knots[2]):
            raise self.fault("rcs takes a value and three rising knots: rcs(age, 40, 55, 75).")
        a, b, c = knots
        first, second, third = (_power(_EXTREMES["max"](x - knot, 0.0), 3.0) for knot in knots)
        return (first - second * ((c - a) / (c - b)) + third * ((b - a) / (c - b))) / (c - a) ** 2

    def _compared(self, left: ast.expr, test: ast.cmpop, right: ast.expr) -> Operand:
        for one, other in ((left, right), (right, left)):
            if not (isinstance(one, ast.Name) and isinstance(other, ast.Constant)):
                continue
            name = self._name(one)
            if name in self._levels:
                level = other.value if isinstance(other.value, str) else self._written(other)
                if not isinstance(test, ast.Eq | ast.NotEq):
                    raise self.fault(f"'{name}' is a category, so compare it with == or != only.")
                return _COMPARISONS[type(test)](self._columns[name], self._position(name, level))
            if isinstance(other.value, str):
                raise self.fault(
                    f"the levels of '{name}' are not listed. Under [columns], write "
                    f'{name} = {{ levels = ["{other.value}", ...] }} with all of them.'
                )
        return _COMPARISONS[type(test)](self._value(left), self._value(right))

    def _position(self, name: str, level: str) -> float:
        if level not in (levels := self._levels[name]):
            raise self.fault(f"'{level}' is not a level of '{name}'. {suggestion(level, levels)}")
        return float(levels.index(level))


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise ArithmeticError
    return float(number)


def _step(operation: Operation) -> Callable[..., Operand]:
    """The operation as a step, or its result if all of its operands are plain numbers."""

    def applied(first: Operand, *others: Operand) -> Operand:
        graphs: list[Graph] = [each.graph for each in (first, *others) if isinstance(each, Column)]
        if not graphs:
            step = Step.model_validate({"operation": operation, "constants": (first, *others)})
            return _finite(np.asarray(apply_step(step, [])).item())
        if operation == "divide" and others == (0,):
            raise ZeroDivisionError
        start = first if isinstance(first, Column) else Column(graphs[0], constant=first)
        return start.step(operation, *others)

    return applied


_less, _equal, _power = _step("less"), _step("equal"), _step("power")
_ARITHMETIC: dict[type, Callable[[Operand, Operand], Operand]] = {
    ast.Add: lambda a, b: a + b,
    ast.Sub: lambda a, b: a - b,
    ast.Mult: lambda a, b: a * b,
    ast.Div: _step("divide"),
    ast.Pow: _power,
}
_COMPARISONS: dict[type, Callable[[Operand, Operand], Operand]] = {
    ast.Lt: _less,
    ast.Gt: lambda a, b: _less(b, a),
    ast.LtE: lambda a, b: 1 - _less(b, a),
    ast.GtE: lambda a, b: 1 - _less(a, b),
    ast.Eq: _equal,
    ast.NotEq: lambda a, b: 1 - _equal(a, b),
}
_EXTREMES = {"min": _step("minimum"), "max": _step("maximum")}
_FUNCTIONS: dict[str, Callable[[Operand], Operand]] = {
    "log": _step("log"),
    "exp": _step("exp"),
    "sqrt": lambda a: _power(a, 0.5),
    "abs": _step("abs"),
}
