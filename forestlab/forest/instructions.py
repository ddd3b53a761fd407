"""What processors do in a step or two, and Numba cannot be made to say. LLVM translates each for any processor."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

COMPARED = 16  # by `mark_below`
LANES = 8  # of `step_lanes`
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
        bounds = _repeated(builder, bound, COMPARED)
        own = builder.load(_address(context, builder, indices, value, of=bounds.type), align=4)
        return builder.zext(builder.bitcast(builder.icmp_signed("<", own, bounds), ir.IntType(COMPARED)), _I64)

    return types.uint64(indices, types.uint32), _emitter(emit)


def _shuffled(builder: Any, one: Any, other: Any, places: Sequence[int]) -> Any:
    return builder.shuffle_vector(one, other, ir.VectorType(_I32, len(places))(list(places)))


def _repeated(builder: Any, value: Any, times: int) -> Any:
    zeros = ir.VectorType(value.type, times)(None)
    return _shuffled(builder, builder.insert_element(zeros, value, _I32(0)), zeros, [0] * times)


def _fields(builder: Any, records: list[Any]) -> list[Any]:
    """Eight records of four words, as a vector for each word. No word crosses a vector's middle, which is slow."""
    a, b, c, d = (_shuffled(builder, records[i], records[i + 4], range(8)) for i in range(4))
    fields = []
    for word in (0, 2):
        pairs = [word + i for i in (0, 8, 1, 9, 4, 12, 5, 13)]
        ab, cd = _shuffled(builder, a, b, pairs), _shuffled(builder, c, d, pairs)
        fields += [_shuffled(builder, ab, cd, [half + i for i in (0, 1, 8, 9, 4, 5, 12, 13)]) for half in (0, 2)]
    return fields


@intrinsic
def step_lanes(_: Any, nodes: Any, X: Any, at: Any, rows: Any, donors: Any, swapped: Any, to: Any, start: Any) -> Any:
    """`batch.step` for the `LANES` walkers from `start`, with no order of levels and under 2³² cells."""

    def emit(context: Any, builder: Any, tree: Any, table: Any, *values: Any) -> Any:
        *arrays, first = values
        words, floats = ir.VectorType(_I32, LANES), ir.VectorType(ir.FloatType(), LANES)
        *given, result = (_address(context, builder, at, array, first, words) for array in arrays)
        here, row, donor, taken = (builder.load(address, align=4) for address in given)

        def item(array: Any, value: Any, index: Any, of: Any = None) -> Any:
            return builder.load(_address(context, builder, array, value, builder.zext(index, _I64), of), align=4)

        places = [item(at, arrays[0], builder.add(first, _I64(lane))) for lane in range(LANES)]
        records = [item(nodes, tree, place, ir.VectorType(_I32, 4)) for place in places]
        feature, threshold, left, missing_right = _fields(builder, records)
        splits = builder.sext(builder.icmp_signed(">=", feature, words(None)), words)
        width = builder.trunc(builder.extract_value(context.make_array(X)(context, builder, table).shape, 1), _I32)
        row = builder.select(builder.icmp_signed("==", feature, taken), donor, row)
        cells = builder.add(builder.mul(row, _repeated(builder, width, LANES)), builder.and_(feature, splits))
        value = floats(None)
        for lane in map(_I32, range(LANES)):
            value = builder.insert_element(value, item(X, table, builder.extract_element(cells, lane)), lane)
        above = builder.zext(builder.fcmp_ordered(">", value, builder.bitcast(threshold, floats)), words)
        right = builder.select(builder.fcmp_unordered("uno", value, value), missing_right, above)
        below = builder.and_(builder.add(left, right), splits)
        # Children follow their parents. A plain choice would be compiled to a masked store, which is slow.
        builder.store(builder.select(builder.icmp_unsigned(">", below, here), below, here), result, align=4)
        return context.get_dummy_value()

    return types.none(nodes, X, at, rows, donors, swapped, to, types.intp), _emitter(emit)


@intrinsic
def add_four(_: Any, sums: Any, terms: Any) -> Any:
    """`sums[:4] += terms[:4]` as one vector addition."""

    def emit(context: Any, builder: Any, *values: Any) -> Any:
        into, added = (_address(context, builder, sums, own, of=ir.VectorType(ir.DoubleType(), 4)) for own in values)
        builder.store(builder.fadd(builder.load(into, align=8), builder.load(added, align=8)), into, align=8)
        return context.get_dummy_value()

    return types.none(sums, terms), _emitter(emit)
