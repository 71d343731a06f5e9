"""Builds the functions of stage `dispatch`, which cross to the passes as text."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from iree.compiler import ir

from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.kernel import Kernel, Memref
from amdaie_flow.frontend.reading.constants import is_constant
from amdaie_flow.frontend.reading.formula import Apply, Computed, Constant, Read, Step
from amdaie_flow.frontend.reading.structured import nested_ops, ops_in

_CONSTANT = "amdaie.constant"


def function_of(kernel: Kernel, name: str) -> ir.Operation:
    """The function stands in no module, so the caller must erase it."""
    for dialect in ("arith", "func", "linalg", "math", "memref"):
        ir.Context.current.get_dialect_descriptor(dialect)  # Loads it.
    memrefs = kernel.arguments.values()
    types = [memref.type for memref in memrefs]
    attributes = dict.fromkeys(kernel.flags, ir.UnitAttr.get()) | {
        "sym_name": ir.StringAttr.get(name),
        "function_type": ir.TypeAttr.get(ir.FunctionType.get(types, [])),
    }
    constants = [each.root is not None and is_constant(each.root) for each in memrefs]
    if any(constants):
        marks = ({_CONSTANT: ir.UnitAttr.get()} if each else {} for each in constants)
        attributes["arg_attrs"] = ir.ArrayAttr.get(list(map(ir.DictAttr.get, marks)))
    with ir.Location.unknown():
        function = ir.Operation.create("func.func", attributes=attributes, regions=1, ip=False)
        names = [ir.Location.name(each) for each in kernel.arguments]
        block = function.regions[0].blocks.append(*types, arg_locs=names)
        with ir.InsertionPoint(block):
            kernel.body(*block.arguments)
            ir.Operation.create("func.return")
        # Locations name values in the text, and equal kernels must have equal texts.
        for op in (each for child in ops_in(block) for each in nested_ops(child)):
            op.location = ir.Location.unknown()
    return function.operation


def text_of(function: ir.Operation) -> str:
    return str(function.get_asm(use_local_scope=True, use_name_loc_as_prefix=True))


def indexing_maps(loop_count: int, memrefs: Iterable[Memref]) -> list[ir.AffineMap]:
    return [building.indexing_map(loop_count, each.loops) for each in memrefs]


def accumulator(memref: Memref, like: ir.Value) -> ir.Value:
    """Allocates it, with the dynamic sizes of a result."""
    sizes = [
        building.make("memref.dim", "index", like, building.number(loop))
        for loop, size in enumerate(memref.shape)
        if size is None
    ]
    segments = ir.DenseI32ArrayAttr.get([len(sizes), 0])
    with ir.Location.name("accumulator"):
        return building.make("memref.alloc", memref.type, *sizes, operandSegmentSizes=segments)


def fill_region(
    region: ir.Region, types: Sequence[str], end: str, body: Callable[..., Sequence[ir.Value]]
) -> None:
    """Gives the region a block with arguments of these types, whose op `end` yields `body`'s."""
    block = region.blocks.append(*map(ir.Type.parse, types))
    with ir.InsertionPoint(block):
        ir.Operation.create(end, [], list(body(*block.arguments)))


def scalars(
    steps: Sequence[Step], computed: ir.Value | None, elements: Iterable[ir.Value]
) -> list[ir.Value]:
    """Builds the steps, and gives each one's value. Each `Read` takes the next of `elements`."""
    values: list[ir.Value] = []
    unread = iter(elements)
    for step in steps:
        if isinstance(step, Read):
            value = loaded(next(unread), step.type)
        elif isinstance(step, Computed):
            value = computed
        else:
            assert isinstance(step, Constant | Apply)
            value = scalar(step, values)
        values.append(value)
    return values


def scalar(
    step: Constant | Apply, earlier: Sequence[ir.Value] | Mapping[int, ir.Value]
) -> ir.Value:
    if isinstance(step, Constant):
        return building.make("arith.constant", step.type, value=ir.Attribute.parse(step.text))
    operands = (earlier[place] for place in step.operands)
    predicate = {} if step.predicate is None else {"predicate": building.integer(step.predicate)}
    return building.make(step.name, step.type, *operands, **predicate)


def loaded(element: ir.Value, type_name: str) -> ir.Value:
    is_byte = type_name == "i1"
    return building.compare("ne", element, building.number(0, "i8")) if is_byte else element


def stored(value: ir.Value) -> ir.Value:
    """Gives a scalar as memory holds it, where a boolean fills a byte."""
    return building.cast(value, "i8", signed=False) if str(value.type) == "i1" else value
