"""Asking the processor for memory before a kernel needs it, which Numba does not offer.

`learn.exact.kernels.intrinsics` says what this gains.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def address_of(context: Any, builder: Any, array_type: Any, array: Any, position: Any, pointee: Any) -> Any:
    """Emit, for an intrinsic, a pointer to `pointee` at a flat position of a contiguous array."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [position]), pointee.as_pointer())


@intrinsic
def prefetch(typing: Any, array: Any, position: Any) -> Any:
    """Start loading the entry at a flat position of a contiguous array. A position past its end is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = address_of(context, builder, signature.args[0], args[0], args[1], ir.IntType(8))
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        to_read = flag(0)
        into_every_cache = flag(3)
        as_data = flag(1)
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, to_read, into_every_cache, as_data])

    return types.void(array, types.int64), emit
