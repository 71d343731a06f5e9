"""Runs a kernel's Python on stand-ins for its arrays, and makes a definition of what it does."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, IntegerAttr, MemRefType, StringAttr, i64
from xdsl.ir import Block, Region

from amdaie_flow.tile.arrays import Array, Output
from amdaie_flow.tile.definition import Definition
from amdaie_flow.tile.dtypes import element_type
from amdaie_flow.tile.reference import check_independent_of_tile_sizes
from amdaie_flow.tile.trace import Dimension, Trace
from amdaie_passes.dialects import tl
from amdaie_passes.errors import Error

_DEPTHS = range(1, 5)


class ArrayType(NamedTuple):
    shape: tuple[int, ...]
    dtype: object


@dataclass(frozen=True)
class Control:
    """The planner chooses whatever is None here."""

    tile_sizes: Sequence[int | None] | None = None
    """There is one for each loop, in the order in which they are written."""
    array: str | None = None
    """This is `ROWSxCOLS` of cores."""
    depth: int | None = None
    """A core has this many buffers for each of its two input streams."""

    def apply_to(self, kernel: tl.KernelOp) -> None:
        if self.tile_sizes is not None:
            self._fix_tile_sizes(kernel, self.tile_sizes)
        if self.array is not None:
            if not (shape := re.fullmatch(r"([1-9]\d?)[xX]([1-9]\d?)", str(self.array))):
                raise Error(f"array must be ROWSxCOLS, such as 4x2, not {self.array!r}")
            kernel.set_numbers("array", list(map(int, shape.groups())))
        if self.depth is not None:
            if not isinstance(self.depth, Integral) or self.depth not in _DEPTHS:
                raise Error(f"depth must be from 1 to {_DEPTHS[-1]}, not {self.depth!r}")
            kernel.attributes["depth"] = IntegerAttr(int(self.depth), i64)

    @staticmethod
    def _fix_tile_sizes(kernel: tl.KernelOp, given: Sequence[int | None]) -> None:
        loops = kernel.loops
        if not (
            isinstance(given, tuple | list)
            and len(given) == len(loops)
            and all(x is None or (isinstance(x, Integral) and 0 < int(x) < 2**20) for x in given)
        ):
            raise Error(
                f"tile_sizes needs a positive number or None for each of the loops "
                f"{', '.join(loops)}, not {given!r}"
            )
        sizes = {name: int(size or 0) for name, size in zip(loops, given, strict=True)}
        for op in dict.fromkeys(loop.op for loop in loops.values()):
            op.fix([sizes[name] for name in op.loops])


def define(
    function: Callable[..., object],
    arguments: Sequence[object],
    control: Control,
    static_loops: Sequence[str] = (),
) -> Definition:
    """An argument that is no `ArrayType` goes to the function as it is."""
    trace = Trace(function)
    with trace.recording():
        given = list(map(_stand_in, _parameter_names(function, arguments), arguments))
        inputs = [each for each in given if isinstance(each, Array)]
        if not inputs:
            raise Error("a kernel takes at least one array")
        outputs = _results(trace, function(*given))
        for name in static_loops:
            trace.loop_sizes[name].fixed()
        definition = _finished(trace, function.__name__, inputs, outputs)
        control.apply_to(definition.kernel)
    check_independent_of_tile_sizes(definition.text)
    return definition


def _parameter_names(function: Callable[..., object], arguments: Sequence[object]) -> list[str]:
    signature = inspect.signature(function)
    try:
        signature.bind(*arguments)
    except TypeError as error:
        raise Error(f"{function.__name__}{signature}: {error}") from None
    names = list(signature.parameters)
    return [names[min(number, len(names) - 1)] for number in range(len(arguments))]


def _stand_in(name: str, argument: object) -> object:
    if not isinstance(argument, ArrayType):
        return argument
    try:
        element = element_type(argument.dtype)
    except Error as error:
        raise Error(f"argument {name}: {error}") from None
    array = Array(name, list(map(Dimension, argument.shape)), element)
    for axis, dimension in enumerate(array.dimensions):
        dimension.source = array.memory, axis
    return array


def _results(trace: Trace, returned: object) -> list[Output]:
    if len(trace.scopes) > 1:
        raise Error("a loop over tiles was left early, by break or return")
    listed = list(returned) if isinstance(returned, tuple | list) else [returned]
    outputs = [each for each in listed if isinstance(each, Output) and each.index is not None]
    if not outputs or len(set(map(id, outputs))) < len(listed):
        raise Error("a kernel returns each array that it made with tl.empty and wrote, once")
    stores = (op for op in trace.scopes[0].block.walk() if isinstance(op, tl.StoreOp))
    if len(list(stores)) > len(outputs):
        raise Error("the kernel writes an array that it does not return")
    return outputs


def _finished(
    trace: Trace, name: str, inputs: Sequence[Array], outputs: Sequence[Array]
) -> Definition:
    arrays, numbers = [*inputs, *outputs], dict[Dimension, int]()
    dimensions = [
        [numbers.setdefault(each.root, len(numbers)) for each in array.dimensions]
        for array in arrays
    ]
    block = Block(arg_types=list(map(_memref_type, arrays)))
    for array, argument in zip(arrays, block.args, strict=True):
        array.memory.replace_all_uses_with(argument)
        argument.name_hint = _plain(array.name) if array.name.isidentifier() else "out"
    operands = block.args[: len(inputs)], block.args[len(inputs) :]
    kernel = tl.KernelOp(*operands, dimensions, trace.scopes[0].block)
    kernel.attributes["file"] = StringAttr(trace.code.co_filename)
    kernel.attributes["line"] = IntegerAttr(trace.code.co_firstlineno, i64)
    block.add_ops([kernel, func.ReturnOp()])
    _drop_unused(kernel)
    kernel.verify_()
    return Definition(func.FuncOp(_plain(name), (block.arg_types, ()), Region(block)))


def _memref_type(array: Array) -> MemRefType:
    shape = [each.size if each.root.is_static else DYNAMIC_INDEX for each in array.dimensions]
    return MemRefType(array.element, shape)


def _plain(name: str) -> str:
    return re.sub(r"\W|^\d", "_", name, flags=re.ASCII).strip("_") or "kernel"


def _drop_unused(kernel: tl.KernelOp) -> None:
    for op in list(kernel.body.walk(reverse=True)):
        if op.results and not op.results[0].uses:
            op.detach()
            op.erase()
