"""Eight numbers in one vector register, for kernels whose loops are too short to be vectorised.

They add, subtract and multiply. With the compiler off, they are slices of arrays.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from leastwise.linalg.arrays import Floats
from leastwise.linalg.jit import kernel

LANES = 8
_VECTOR, _PLACE = ir.VectorType(ir.DoubleType(), LANES), ir.IntType(32)


def padded(width: int) -> int:
    """Room for so many columns. A power-of-two stride would thrash the cache."""
    room = -(-width // LANES) * LANES
    return room + LANES * (room % 64 == 0)


@kernel
def aligned_zeros(height: int, width: int) -> Floats:
    """A matrix that starts at a cache line, so that no load straddles two."""
    room = np.zeros(height * width + LANES)
    skip = LANES - np.intp(room.ctypes.data) // 8 % LANES
    return room[skip : skip + height * width].reshape(height, width)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _define(operation: Any, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _LANES, _LANES)(
        lambda _, builder, __, pair: getattr(builder, instruction)(*pair, flags=["contract"])
    )


for _name in "add", "sub", "mul":
    _define(getattr(operator, _name), f"f{_name}")


def _address(context: Any, builder: Any, kind: Any, matrix: Any, i: Any, j: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    return cgutils.get_item_pointer(context, builder, kind, array, [i, j])


@intrinsic
def _load(_: Any, matrix: Any, i: Any, j: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        own = ir.VectorType(context.get_data_type(matrix.dtype), LANES)
        if matrix.layout == "C":
            first = _address(context, builder, matrix, *arguments)
            found = builder.load(builder.bitcast(first, own.as_pointer()), align=4)
        else:
            found, (array, row, column) = own(None), arguments
            for k in range(LANES):
                at = _address(
                    context, builder, matrix, array, row, builder.add(column, column.type(k))
                )
                found = builder.insert_element(found, builder.load(at), _PLACE(k))
        return found if own == _VECTOR else builder.fpext(found, _VECTOR)

    return _LANES(matrix, types.intp, types.intp), generate


@intrinsic
def _store(_: Any, matrix: Any, i: Any, j: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        first = _address(context, builder, matrix, *arguments[:3])
        builder.store(arguments[3], builder.bitcast(first, _VECTOR.as_pointer()), align=8)

    return types.void(matrix, types.intp, types.intp, _LANES), generate


@intrinsic
def _fetch(_: Any, matrix: Any, i: Any, j: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _PLACE, _PLACE, _PLACE])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind)
        first = builder.bitcast(_address(context, builder, matrix, *arguments), cgutils.voidptr_t)
        builder.call(function, [first, _PLACE(0), _PLACE(2), _PLACE(1)])

    return types.void(matrix, types.intp, types.intp), generate


@intrinsic
def _spread(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = builder.insert_element(_VECTOR(None), arguments[0], _PLACE(0))
        return builder.shuffle_vector(one, one, ir.VectorType(_PLACE, LANES)(None))

    return _LANES(types.float64), generate


@intrinsic
def _total(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (found,) = arguments
        for half in 4, 2, 1:
            order = ir.VectorType(_PLACE, LANES)([k ^ half for k in range(LANES)])
            found = builder.fadd(found, builder.shuffle_vector(found, found, order))
        return builder.extract_element(found, _PLACE(0))

    return types.float64(_LANES), generate


# load(matrix, i, j) is matrix[i, j : j + 8], and `store` sets that of a matrix in C order.
load: Any = _load
store: Any = _store
spread: Any = _spread  # One number in every lane.
total: Any = _total
fetch: Any = _fetch  # Start to bring matrix[i, j] into the cache.
if config.DISABLE_JIT:
    load = lambda matrix, i, j: matrix[i, j : j + LANES].astype(float)  # noqa: E731
    store = lambda matrix, i, j, lanes: np.copyto(matrix[i, j : j + LANES], lanes)  # noqa: E731
    spread, total, fetch = lambda value: np.full(LANES, value), np.sum, lambda *_: None
