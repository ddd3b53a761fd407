"""Four floats in one register, for compiled code. Numba vectorises only long loops by itself.

`+`, `-`, `*` and `/` take two vectors, or a vector and a float.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from forestlab.arrays import Floats

WIDTH = 4


def aligned(*shape: int, fill: float | None = None) -> Floats:
    """An array none of whose vectors straddles two cache lines."""
    room = np.empty(math.prod(shape) + WIDTH)
    array = room[-room.ctypes.data // room.itemsize % WIDTH :][: len(room) - WIDTH].reshape(shape)
    if fill is not None:
        array.fill(fill)
    return array


def _machine_type() -> Any:
    return ir.VectorType(ir.DoubleType(), WIDTH)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__("vector")


register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _machine_type()))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _machine_type().as_pointer()), [arguments[1]])


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _machine_type():
        return value
    first = builder.insert_element(_machine_type()(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector with this index, counting vectors through a C-ordered array."""
    return _Vector()(array, index), lambda *call: call[1].load(_address(*call), align=8)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(_spread(builder, arguments[2]), _address(context, builder, signature, arguments), align=8)
        return arguments[2]

    return value(array, index, value), emit


def _define(symbol: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return getattr(builder, instruction)(*(_spread(builder, each) for each in arguments), flags=["contract"])

        return _Vector()(*(each if each == _Vector() else types.float64 for each in (a, b))), emit

    overload(symbol, jit_options={"forceinline": True})(
        lambda a, b: (lambda a, b: apply(a, b)) if _Vector() in (a, b) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
