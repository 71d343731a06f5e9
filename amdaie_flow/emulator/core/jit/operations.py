"""Translates the instructions that compute: all but loads, stores and allocas."""

import re

from amdaie_flow.emulator.core.ir.constants import possible_values
from amdaie_flow.emulator.core.ir.program import Function, Instruction, Operand
from amdaie_flow.emulator.core.ir.reader import CASTS, shuffle_mask
from amdaie_flow.emulator.core.ir.types import on_host, type_of
from amdaie_flow.emulator.core.jit import checks
from amdaie_flow.emulator.core.jit.helpers import intrinsic_helper
from amdaie_flow.emulator.core.jit.writer import Writer, host_value, i32, typed
from amdaie_flow.emulator.core.models import INTRINSICS, memory
from amdaie_flow.emulator.core.models.generic import GENERIC_MODELS
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_passes.errors import Error
from amdaie_passes.target import Target
from amdaie_passes.target.timing import timing_of

_FLOAT_ARITHMETIC = re.compile(r"f(add|sub|mul|div|cmp|neg|pext|ptrunc|pto[su]i)|[su]itofp")
_INTEGER_ARITHMETIC = re.compile(r"add|sub|mul|and|or|xor|shl|[la]shr|[su](div|rem)|icmp")
_AS_WRITTEN = re.compile(r"select|freeze|(extract|insert)(element|value)")
_SAME_ON_HOST = re.compile(r"llvm\.([su](min|max)|abs|ctlz|cttz|ctpop|fsh[lr])\.i\d+")
_WITHOUT_EFFECT = re.compile(r"llvm\.(assume|lifetime\.|experimental\.noalias\.)")


def write_operation(writer: Writer, operation: Instruction) -> None:
    opcode, operands = operation.opcode, operation.operands
    if _FLOAT_ARITHMETIC.fullmatch(opcode):
        types = filter(None, (operands[0].type, operation.type))
        key = (opcode, *(type_of(each).element for each in types))
        if key in GENERIC_MODELS:
            writer.run(GENERIC_MODELS[key], *operands, result=operation.result)
            return
        if "bfloat" in key:
            raise HardwareFault(f"does `{opcode}` on bfloat, which is not modelled")
    elif opcode in ("sdiv", "srem"):
        writer.run(checks.check_signed_division, *operands)
    elif opcode in ("udiv", "urem"):
        writer.run(checks.check_divisor, operands[1])
    writer.emit(_expression(writer, operation), operation.result)


def _expression(writer: Writer, operation: Instruction) -> str:
    opcode, operands = operation.opcode, operation.operands
    if opcode == "getelementptr":
        address = host_value(operands[0])
        for index, stride in zip(operands[1:], operation.strides, strict=True):
            count = writer.emit(_resized(index, "i32", "sext"))
            address = writer.emit(f"add i32 {address}, {writer.emit(f'mul i32 {count}, {stride}')}")
        return f"add i32 {address}, {operation.offset}"
    if opcode in ("ptrtoint", "inttoptr", "addrspacecast"):
        return _resized(operands[0], operation.type, "zext")
    if opcode in CASTS:
        return f"{opcode} {typed(operands[0])} to {on_host(operation.type)}"
    if opcode == "shufflevector":
        return _shuffle(writer, operation)
    if _AS_WRITTEN.fullmatch(opcode):
        return f"{opcode} {', '.join(filter(None, [*map(typed, operands), operation.detail]))}"
    if _INTEGER_ARITHMETIC.fullmatch(opcode) or _FLOAT_ARITHMETIC.fullmatch(opcode):
        values = ", ".join(map(host_value, operands))
        return f"{opcode} {operation.detail} {on_host(operands[0].type)} {values}"
    raise Error(f"the instruction `{opcode}` is not supported")


def _resized(operand: Operand, type_: str, extension: str) -> str:
    growth = type_of(type_).bits - type_of(operand.type).bits
    opcode = extension if growth > 0 else "trunc" if growth < 0 else "bitcast"
    return f"{opcode} {typed(operand)} to {on_host(type_)}"


def _shuffle(writer: Writer, shuffle: Instruction) -> str:
    first, second, mask = shuffle.operands
    lanes = shuffle_mask(mask)

    def picking(a: Operand, b: Operand, picks: list[int]) -> str:
        listed = ", ".join(f"i32 {pick}" for pick in picks)
        return f"shufflevector {typed(a)}, {typed(b)}, {mask.type} <{listed}>"

    defined = picking(first, second, [lane or 0 for lane in lanes])
    if None not in lanes:
        return defined
    type_ = f"<{len(lanes)} x {type_of(first.type).element}>"
    picks = [len(lanes) if lane is None else index for index, lane in enumerate(lanes)]
    return picking(Operand(type_, writer.emit(defined)), Operand(type_, "poison"), picks)


def write_intrinsic(writer: Writer, function: Function, call: Instruction, target: Target) -> None:
    name = call.detail
    if _SAME_ON_HOST.fullmatch(name):
        types = ", ".join(operand.type for operand in call.operands)
        writer.declarations.add(f"declare {call.type} @{name}({types})")
        writer.call_named(call.type, f"@{name}", [*map(typed, call.operands)], call.result)
    elif name.startswith(("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")):
        _write_block_move(writer, call, timing_of(target).core_derating)
    elif not _WITHOUT_EFFECT.match(name):
        _write_model(writer, function, call, target.isa)


def _write_model(writer: Writer, function: Function, call: Instruction, isa: str) -> None:
    row = INTRINSICS.get(call.detail)
    if row is None or not call.detail.startswith(f"llvm.{isa}."):
        raise HardwareFault(f"calls the unknown intrinsic {call.detail}")
    expected = f"{row.result_type} ({', '.join(str(port.type) for port in row.operands)})"
    given = f"{call.type} ({', '.join(operand.type for operand in call.operands)})"
    if given != expected:
        raise Error(f"{row.name} has the type {expected}, not {given}")
    choices = None
    if row.selector is not None:
        choices = possible_values(function, call.operands[row.selector])
    writer.call(intrinsic_helper(row, choices, writer.hardware_floats), call.operands, call.result)


def _write_block_move(writer: Writer, call: Instruction, derating: float) -> None:
    target, source, length, _ = call.operands
    size = i32(writer.emit(_resized(length, "i32", "zext")))
    arguments = [
        f"ptr {writer.run(memory.locate, each, size, i32(1))}"
        if each.type == "ptr"
        else typed(each)
        for each in (target, source)
    ]
    name = "@llvm.memmove.p0.p0.i32" if source.type == "ptr" else "@llvm.memset.p0.i32"
    writer.declarations.add(f"declare void {name}(ptr, {source.type}, i32, i1)")
    writer.call_named("void", name, [*arguments, typed(size), "i1 false"], "")
    writer.run(checks.charge_bytes, size, i32(round(100 * derating)))
