"""Holds finished IR against the op table. It reads LLVM's own parse, not the builder's objects."""

import re
from collections.abc import Iterator

from llvmlite import binding

from amdaie_flow.codegen.llvm import op_table
from amdaie_flow.codegen.llvm.builder import function_type
from amdaie_flow.codegen.llvm.op_table import NotInTableError, Shape

_ALWAYS_LEGAL = ("br", "ret", "alloca", "extractvalue")
_VECTOR_CONSTANTS = ("constant_aggregate_zero", "constant_data_vector", "constant_vector")
_LANE_BITS = {"ptr": 32, "float": 32, "bfloat": 16}


def unlisted_ops(ir: str) -> list[str]:
    """Return the instructions of a core program that the op table does not allow."""
    module = binding.parse_assembly(ir)
    module.verify()
    isa = module.triple
    callees = {
        function.name
        for function in module.functions
        if not function.is_declaration or _is_listed_intrinsic(isa, function)
    }
    return [
        str(instruction).strip()
        for instruction in _instructions(module)
        if not _is_listed(isa, instruction, callees)
    ]


def _instructions(module: binding.ModuleRef) -> Iterator[binding.ValueRef]:
    for function in module.functions:
        for block in function.blocks:
            yield from block.instructions


def _is_listed(isa: str, instruction: binding.ValueRef, callees: set[str]) -> bool:
    opcode, operands = instruction.opcode, list(instruction.operands)
    constants = (each for each in operands if each.value_kind.name in _VECTOR_CONSTANTS)
    if not all(op_table.is_legal_constant(isa, _shape(str(each.type))) for each in constants):
        return False
    if opcode in _ALWAYS_LEGAL:
        return True
    if opcode == "getelementptr":
        return str(instruction.type) == "ptr"
    if opcode == "call":
        return operands[-1].name in callees
    typed = {
        "load": [instruction],
        "store": operands[:1],
        "icmp": operands[:1],
        "extractelement": operands[:1],
        "insertelement": [instruction],
        "shufflevector": [instruction, *operands[:1]],
    }.get(opcode, [instruction, *operands[opcode == "select" :]])
    shapes = [_shape(str(value.type)) for value in typed]
    if opcode == "select" and str(operands[0].type) != "i1":
        return False
    if opcode == "shufflevector" and not op_table.is_cheap_shuffle(
        _mask(str(instruction), shapes[0].lanes), shapes[0].lane_bits
    ):
        return False
    if opcode in ("load", "store"):
        alignment = int(re.findall(r"align (\d+)", str(instruction))[0])
        if alignment < op_table.least_alignment(shapes[0].lanes * shapes[0].lane_bits // 8):
            return False
    return op_table.is_legal(isa, opcode, *shapes)


def _is_listed_intrinsic(isa: str, callee: binding.ValueRef) -> bool:
    try:
        row = op_table.intrinsic_named(isa, callee.name.removeprefix(f"llvm.{isa}."))
    except NotInTableError:
        return False
    expected = str(function_type(row.signature)).replace(" ", "")
    is_intrinsic = callee.name.startswith("llvm.")
    return bool(is_intrinsic and str(callee.global_value_type).replace(" ", "") == expected)


def _shape(type: str) -> Shape:
    lanes, _, element = type.strip("<>").rpartition(" x ")
    bits = int(element[1:]) if re.fullmatch(r"i\d+", element) else _LANE_BITS.get(element, 0)
    return Shape(int(lanes or 1), bits)


def _mask(shuffle: str, lanes: int) -> list[int | None]:
    if shuffle.endswith("zeroinitializer"):
        return [0] * lanes
    items = re.findall(r"i32 (\w+)", shuffle[shuffle.rindex("<") :])
    return [int(item) if item.isdigit() else None for item in items]
