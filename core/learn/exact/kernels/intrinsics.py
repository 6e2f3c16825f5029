"""A few operations that processors have and Numba does not offer. LLVM lowers each for the machine at hand.

With `kit.prefetching`, these about halve the time of a shallow fit. `TreeClassifier` on 200,000 rows of 20 normal
features took 0.10 CPU seconds to depth 8 and 0.33 in full, against 0.22 and 0.47 without them (best of 14 runs, Numba
0.68.1, two shared cores of an AMD EPYC). To measure it again, write `add_pair`, `take_flags` and `count_below` as plain
steps, and make `prefetch` do nothing.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from whytree.core.kit.prefetching import address_of
from whytree.core.learn.exact.kernels.compiler import inline_step

LANES = 16
_WORD = ir.IntType(64)
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD
_TWO_OVER_LN2 = 2.8853900817779268


@intrinsic
def add_pair(typing: Any, array: Any, position: Any, first: Any, second: Any) -> Any:
    """Add `first` to `array[position]` and `second` to the next entry, as one addition, on contiguous float64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pair = ir.VectorType(ir.DoubleType(), 2)
        address = address_of(context, builder, signature.args[0], args[0], args[1], pair)
        addend = pair(ir.Undefined)
        for lane in range(2):
            addend = builder.insert_element(addend, args[2 + lane], ir.IntType(32)(lane))
        builder.store(builder.fadd(builder.load(address, align=8), addend), address, align=8)

    return types.void(array, types.int64, types.float64, types.float64), emit


@intrinsic
def take_flags(typing: Any, flags: Any, position: Any) -> Any:
    """Clear the 64 bytes at `flags[position:]`, and return those that were set as the bits of an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = ir.VectorType(ir.IntType(8), 64)
        address = address_of(context, builder, signature.args[0], args[0], args[1], block)
        raised = builder.icmp_unsigned("!=", builder.load(address, align=1), block(None))
        builder.store(block(None), address, align=1)
        return builder.bitcast(raised, _WORD)

    return types.int64(flags, types.int64), emit


@intrinsic
def count_below(typing: Any, array: Any, position: Any, value: Any) -> Any:
    """Count how many of the `LANES` float64 from a flat position of a contiguous array are less than `value`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        block = ir.VectorType(ir.DoubleType(), LANES)
        lane = ir.IntType(32)
        address = address_of(context, builder, signature.args[0], args[0], args[1], block)
        first = builder.insert_element(block(ir.Undefined), args[2], lane(0))
        repeated = builder.shuffle_vector(first, first, ir.VectorType(lane, LANES)(None))
        below = builder.fcmp_ordered("<", builder.load(address, align=8), repeated)
        return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(LANES))), _WORD)

    return types.uint64(array, types.int64, types.float64), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def _bits_of(typing: Any, number: Any) -> Any:
    return types.int64(types.float64), lambda context, builder, signature, args: builder.bitcast(args[0], _WORD)


@intrinsic
def _float_of(typing: Any, bits: Any) -> Any:
    double = ir.DoubleType()
    return types.float64(types.int64), lambda context, builder, signature, args: builder.bitcast(args[0], double)


@inline_step
def log2(number: float) -> float:
    """The base-2 logarithm of a positive normal number, to a few units in the last place.

    Unlike the C library's it vectorises, and gives the same bits on every platform.
    """
    exponent = (_bits_of(number) - _BITS_OF_ROOT_HALF) >> 52
    mantissa = _float_of(_bits_of(number) - (exponent << 52))  # from sqrt(1/2) to sqrt(2)
    # ln(m) = 2 atanh(s), and the series converges to double precision in ten terms for |s| < 0.172.
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    z2 = z * z
    odd = 1 / 3 + z2 * (1 / 7 + z2 * (1 / 11 + z2 * (1 / 15 + z2 * (1 / 19))))
    even = 1.0 + z2 * (1 / 5 + z2 * (1 / 9 + z2 * (1 / 13 + z2 * (1 / 17))))
    return exponent + _TWO_OVER_LN2 * s * (even + z * odd)
