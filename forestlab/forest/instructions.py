"""What processors do in a step or two, and Numba cannot be made to say. LLVM translates each for any processor."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

COMPARED = 16  # by `mark_below`
_I8, _I32, _I64 = (ir.IntType(bits) for bits in (8, 32, 64))


def _address(context: Any, builder: Any, array: Any, value: Any, offset: Any = None, of: Any = None) -> Any:
    """Of an array's item, by its place in memory, as a pointer to the type `of`."""
    data = context.make_array(array)(context, builder, value).data
    data = data if offset is None else builder.gep(data, [offset])
    return data if of is None else builder.bitcast(data, of.as_pointer())


def _emitter(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, _, arguments: emit(context, builder, *arguments)


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return word(word), _emitter(lambda context, builder, value: builder.ctpop(value))


@intrinsic
def pick(_: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other` for indices, never as a branch: for conditions that are a coin toss."""

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        result = builder.select(*values)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return types.uint32(types.boolean, types.uint32, types.uint32), _emitter(emit)


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Start bringing `array.flat[place]` into the cache. A place outside the array does no harm."""

    def emit(context: Any, builder: Any, value: Any, offset: Any) -> Any:
        address = _address(context, builder, array, value, offset, _I8)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # to read, into every level, as data
        return context.get_dummy_value()

    return types.none(array, types.intp), _emitter(emit)


@intrinsic
def stretch(_: Any, array: Any, start: Any, stop: Any) -> Any:
    """`array[start:stop]` for ends that lie within it. Checking them costs as much as the work of a small node."""

    def emit(context: Any, builder: Any, value: Any, first: Any, last: Any) -> Any:
        view, size = context.make_array(array)(context, builder, value), builder.sub(last, first)
        view.data, view.nitems, view.shape = builder.gep(view.data, [first]), size, cgutils.pack_array(builder, [size])
        return view._getvalue()

    return array(array, types.intp, types.intp), _emitter(emit)


@intrinsic
def take_marks(_: Any, marks: Any, start: Any) -> Any:
    """A bit for each of the 64 bytes from `marks[start]` that is not zero. They are left zero."""

    def emit(context: Any, builder: Any, value: Any, first: Any) -> Any:
        zeros = ir.VectorType(_I8, 64)(None)
        address = _address(context, builder, marks, value, first, zeros.type)
        marked = builder.icmp_unsigned("!=", builder.load(address, align=1), zeros)
        builder.store(zeros, address, align=1)
        return builder.bitcast(marked, _I64)

    return types.uint64(marks, types.intp), _emitter(emit)


@intrinsic
def mark_below(_: Any, indices: Any, limit: Any) -> Any:
    """A bit for each of the `COMPARED` indices from `indices[0]` that is below the limit."""

    def emit(context: Any, builder: Any, value: Any, bound: Any) -> Any:
        zeros = ir.VectorType(_I32, COMPARED)(None)
        bounds = builder.shuffle_vector(builder.insert_element(zeros, bound, _I32(0)), zeros, zeros)
        own = builder.load(_address(context, builder, indices, value, of=zeros.type), align=4)
        return builder.zext(builder.bitcast(builder.icmp_signed("<", own, bounds), ir.IntType(COMPARED)), _I64)

    return types.uint64(indices, types.uint32), _emitter(emit)


@intrinsic
def add_four(_: Any, sums: Any, terms: Any) -> Any:
    """`sums[:4] += terms[:4]` as one vector addition."""

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        into, added = (_address(context, builder, sums, own, of=ir.VectorType(ir.DoubleType(), 4)) for own in values)
        builder.store(builder.fadd(builder.load(into, align=8), builder.load(added, align=8)), into, align=8)
        return context.get_dummy_value()

    return types.none(sums, terms), _emitter(emit)
