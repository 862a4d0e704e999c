"""Arithmetic on several numbers at once, for the Shapley kernels.

The compiler leaves short loops, and any loop that calls exp or log, to run one number at a time.
These are written in portable terms, and it picks the processor's vector instructions for them.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from riskglass.model.kernel import compiled
from riskglass.version import __version__

Function = TypeVar("Function", bound=Callable[..., Any])

LANES = 8
WORD = 64
# An unsigned index spares numba's test for a negative one.
at = np.uint64
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, so that threads share no reference counts.

    Numba renews its cache only when a function's own file changes, not when what it calls does.
    The cache is named after the function, so a digest of every kernel's source joins that name.
    """
    sources = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    function.__qualname__ += f"_{crc32(b''.join([__version__.encode(), *sources])):08x}"
    return compiled(function, **_OPTIONS)


def inner_kernel(function: Function) -> Function:
    """A kernel that only other kernels call. Without an entry from Python it compiles faster."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, **_OPTIONS}
    return cast(Function, numba.njit(**options)(function))


def inlined(function: Function) -> Function:
    """A kernel that is pasted into its caller, where a call would cost more than the work."""
    return cast(Function, numba.njit(inline="always")(function))


def _vector(context: Any, builder: Any, kind: Any, array: Any, index: Any, width: int) -> Any:
    """A pointer to `width` elements of a flat, contiguous array."""
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    return builder.bitcast(builder.gep(data, [index]), vector.as_pointer())


def _elementwise(width: int, combine: Callable[[Any, Any, Any], Any]) -> Callable[..., None]:
    """Make f(target, to, first, other, second), which sets `width` elements from target[to] on.

    They become combine(target[first...], other[second...]).
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        to, first, second = (
            _vector(context, builder, signature.args[array], arguments[array], arguments[i], width)
            for array, i in ((0, 1), (0, 2), (3, 4))
        )
        result = combine(builder, builder.load(first, align=1), builder.load(second, align=1))
        builder.store(result, to, align=1)
        return context.get_dummy_value()

    def typed(context: Any, target: Any, to: Any, first: Any, other: Any, second: Any) -> Any:
        index = numba.int64
        return numba.void(target, index, index, other, index), generate

    return cast(Callable[..., None], intrinsic(typed))


add_lanes = _elementwise(LANES, lambda builder, a, b: builder.fadd(a, b))
max_lanes = _elementwise(
    2 * LANES, lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b)
)


def _disjoint(context: Any, one: Any, other: Any, first: Any) -> Any:
    """A word whose bit i is set if one[first + i] and other[first + i] share no bit."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = (
            builder.load(_vector(context, builder, one, array, arguments[2], WORD), align=1)
            for array in arguments[:2]
        )
        clear = builder.icmp_unsigned("==", builder.and_(a, b), ir.Constant(a.type, None))
        return builder.bitcast(clear, ir.IntType(WORD))

    return numba.int64(one, other, numba.int64), generate


def _append_bits(context: Any, target: Any, to: Any, places: Any, byte: Any, first: Any) -> Any:
    """Write `first` plus the place of each set bit of `byte` from target[to]; say how many.

    `places` has eight numbers for each byte. All eight are written, so no branch is needed.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row = builder.mul(arguments[3], arguments[3].type(8))
        own = builder.load(_vector(context, builder, places, arguments[2], row, 8), align=1)
        zeros, offset = ir.Constant(own.type, None), builder.trunc(arguments[4], own.type.element)
        offsets = builder.insert_element(zeros, offset, offset.type(0))
        found = builder.add(own, builder.shuffle_vector(offsets, zeros, zeros))
        builder.store(
            found, _vector(context, builder, target, arguments[0], arguments[1], 8), align=1
        )
        return builder.ctpop(arguments[3])

    return numba.int64(target, numba.int64, places, numba.int64, numba.int64), generate


disjoint = cast(Callable[..., int], intrinsic(_disjoint))
append_bits = cast(Callable[..., int], intrinsic(_append_bits))


@inner_kernel
def exp_ratio(x: float) -> tuple[float, float]:
    """exp(x) as a numerator and a denominator, from the sixth Padé approximant at x / 16.

    x is held within ±40. A risk made from the result is right to 1e-14.
    """
    x = min(max(x, -40.0), 40.0) * (1 / 16)
    square = x * x
    even = 1 + square * (5 / 44 + square * (1 / 792 + square * (1 / 665280)))
    odd = x * (1 / 2 + square * (1 / 66 + square * (1 / 15840)))
    above, below = even + odd, even - odd
    for _ in range(4):
        above, below = above * above, below * below
    return above, below


_ROOT_HALF_BITS = int(np.float64(np.sqrt(0.5)).view(np.int64))
_LOG_2 = float(np.log(2))
_ATANH_SERIES = tuple(2 / power for power in range(17, 0, -2))


@inner_kernel
def log(x: float) -> float:
    """The logarithm of a positive number, to 1e-14: its exponent, plus a series for the rest."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    rest = np.int64(bits - (exponent << 52)).view(np.float64)
    ratio = (rest - 1) / (rest + 1)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    return float(np.int32(exponent) * _LOG_2 + ratio * series)
