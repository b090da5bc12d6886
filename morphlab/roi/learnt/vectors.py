"""Sixteen floats as one value in a kernel, so that a convolution's sums stay in the processor's registers.

numba vectorises only loops over memory. LLVM splits these vectors to fit whatever processor it finds.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 16
intrinsic: Any = extending.intrinsic  # its hints mistake the arguments
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _Vector(types.Type):
    pass


_VECTOR = _Vector("vector")
extending.register_model(_Vector)(
    lambda manager, kind: extending.models.PrimitiveModel(manager, kind, _FLOATS)
)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    """Of the float that lies so far into a contiguous array, whatever its shape."""
    if (signature.args[0].dtype, signature.args[0].layout) != (types.float32, "C"):
        raise TypeError("vectors come from contiguous arrays of float32")
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), kind.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + LANES]`."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, _FLOATS), align=4)

    return _VECTOR(array, types.intp), code


@intrinsic
def store(_typing: Any, array: Any, start: Any, vector: Any, least: Any) -> Any:
    """`array.flat[start : start + LANES] = maximum(vector, least)`."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, floor = arguments[2], _repeated(builder, arguments[3])
        raised = builder.select(builder.fcmp_ordered("<", vector, floor), floor, vector)
        builder.store(raised, _address(context, builder, signature, arguments, _FLOATS), align=4)

    return types.none(array, types.intp, vector, types.float32), code


@intrinsic
def add(_typing: Any, one: Any, other: Any) -> Any:
    return _VECTOR(one, other), lambda _context, builder, _signature, arguments: builder.fadd(*arguments)


@intrinsic
def add_product(_typing: Any, array: Any, place: Any, vector: Any, total: Any) -> Any:
    """`array.flat[place] * vector + total`."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factor = builder.load(_address(context, builder, signature, arguments, _FLOATS.element))
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(function, [_repeated(builder, factor), *arguments[2:]])

    return _VECTOR(array, types.intp, vector, total), code


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
