"""Translates one function into host IR that serves every core and program holding its text.

The host function takes the core's `State` and a table of links before its own parameters. The
table opens with the function's own `Entry`; then comes, for each global that the function names,
a core address, or a callee's table.
"""

from amdaie_flow.emulator.core.cycles import BlockCycles, Cycles, model_cycles
from amdaie_flow.emulator.core.ir.loops import Loop, find_loops, trip_promises
from amdaie_flow.emulator.core.ir.program import Function, Instruction, Operand
from amdaie_flow.emulator.core.ir.types import on_host, size_of
from amdaie_flow.emulator.core.jit import checks
from amdaie_flow.emulator.core.jit.accesses import Span, group_accesses
from amdaie_flow.emulator.core.jit.operations import write_intrinsic, write_operation
from amdaie_flow.emulator.core.jit.writer import Writer, host_value, i32, typed
from amdaie_flow.emulator.core.models import memory
from amdaie_flow.emulator.core.state import offset_of
from amdaie_passes.errors import Error
from amdaie_passes.target import Target

FUNCTION = "function"
_NO_LIMIT = -1


def translate(function: Function, target: Target, hardware_floats: bool) -> str:
    return _Translation(function, target, hardware_floats).module()


class _Translation:
    def __init__(self, function: Function, target: Target, hardware_floats: bool) -> None:
        self._function = function
        self._target = target
        self._writer = Writer(hardware_floats)
        self._loops = find_loops(function)
        self._promises = trip_promises(function, self._loops)
        self._slots, self._frame_bytes = _lay_out_frame(function, target.vector_alignment)

    def module(self) -> str:
        function, writer = self._function, self._writer
        parameters = ", ".join(
            ["ptr noalias %core", "ptr %links", *map(typed, function.parameters)]
        )
        result_type = on_host(function.result_type)
        writer.lines.append(f"define {result_type} @{FUNCTION}({parameters}) nounwind {{")
        self._write_prologue()
        gaps = {label: self._write_block(label) for label in function.blocks}
        # Only now are the calls known to be well formed, as the cycle model needs them.
        for label, cycles in model_cycles(function, self._target).items():
            self._write_cycles(label, cycles, *gaps[label])
        writer.lines.append("}")
        return writer.module()

    def _write_prologue(self) -> None:
        writer = self._writer
        named = {
            operand.value for each in self._function.instructions() for operand in each.operands
        }
        for name in sorted(name for name in named if name[0] == "@"):
            writer.emit(f"ptrtoint ptr {self._link(name[1:])} to i32", f"%global{name[1:]}")
        writer.emit(f"getelementptr i8, ptr %core, i32 {offset_of('cycles')}", "%clock")
        writer.emit("load i64, ptr %clock", "%started")
        if self._slots:
            writer.run(checks.push_frame, i32(self._frame_bytes), result="%frame")
        writer.lines.append(f"br label {next(iter(self._function.blocks))}")

    def _write_epilogue(self) -> None:
        writer = self._writer
        if self._slots:
            writer.run(checks.pop_frame, i32(self._frame_bytes))
        heat = writer.emit(f"getelementptr i64, ptr {writer.emit('load ptr, ptr %links')}, i32 1")
        spent = writer.emit(f"sub i64 {writer.emit('load i64, ptr %clock')}, %started")
        total = writer.emit(f"add i64 {writer.emit(f'load i64, ptr {heat}')}, {spent}")
        writer.lines.append(f"store i64 {total}, ptr {heat}")

    def _link(self, index: str) -> str:
        slot = self._writer.emit(f"getelementptr ptr, ptr %links, i32 {int(index) + 1}")
        return self._writer.emit(f"load ptr, ptr {slot}")

    def _write_block(self, label: str) -> tuple[int, int]:
        """Returns the lines that are kept free for the block's cycles and for its stalls."""
        writer, block = self._writer, self._function.blocks[label]
        writer.lines += [f"{label[1:]}:", ""]
        cycles_line = len(writer.lines) - 1
        phis = [each for each in block if each.opcode == "phi"]
        for phi in phis:
            incoming = zip(map(host_value, phi.operands), phi.labels, strict=True)
            writer.lines.append(_phi(phi.result, on_host(phi.type), *incoming))
        self._write_promises(label)
        writer.run(checks.charge, i32(_local("cycles", label)), i32(_local("derated", label)))
        if any(loop.header == label for loop in self._loops):
            writer.run(checks.pass_checkpoint)
        accesses = group_accesses(self._function, block, self._target.vector_alignment)
        for instruction in block[len(phis) : -1]:
            if instruction in accesses:
                self._write_access(instruction, *accesses[instruction])
            elif instruction.opcode == "alloca":
                writer.emit(f"add i32 %frame, {self._slots[instruction]}", instruction.result)
            elif instruction.opcode != "call":
                write_operation(writer, instruction)
            elif instruction.detail.isdigit():
                self._write_call(instruction)
            else:
                write_intrinsic(writer, self._function, instruction, self._target)
        stalls_line = len(writer.lines)
        writer.lines.append("")
        self._write_terminator(block[-1])
        return cycles_line, stalls_line

    def _write_cycles(self, label: str, cycles: BlockCycles, start: int, end: int) -> None:
        writer = self._writer
        writer.lines[start] = "\n".join(
            self._choose(_local(name, label), label, each)
            for name, each in (("cycles", cycles.ideal), ("derated", cycles.derated))
        )
        written = len(writer.lines)
        for first, second, lost in cycles.stalls:
            pointers = Operand("ptr", first), Operand("ptr", second)
            writer.run(memory.charge_stall, *pointers, i32(lost))
        writer.lines[end] = "\n".join(writer.lines[written:])
        del writer.lines[written:]

    def _choose(self, result: str, label: str, cycles: Cycles) -> str:
        sources = self._function.predecessors[label]
        if label == next(iter(self._function.blocks)) or not sources:
            return f"{result} = add i32 0, {cycles.first}"
        incoming = ((cycles.again if each == label else cycles.first, each) for each in sources)
        return _phi(result, "i32", *incoming)

    def _write_promises(self, label: str) -> None:
        """Count the trips of each loop that promises some, and check them where it is left."""
        writer, promises = self._writer, self._promises
        sources = self._function.predecessors[label]
        left: list[tuple[int | str, ...]] = []
        for loop, (least, *greatest) in promises.items():
            if label == loop.header:
                incoming = ((_trips_at(loop, each, outside=0), each) for each in sources)
                writer.lines.append(_phi(_local("trips", loop.latch), "i32", *incoming))
            elif label not in loop.blocks and not loop.blocks.isdisjoint(sources):
                made = f"%h{len(writer.lines)}"
                incoming = ((_trips_at(loop, each, outside=least), each) for each in sources)
                writer.lines.append(_phi(made, "i32", *incoming))
                left.append((made, least, greatest[0] if greatest else _NO_LIMIT))
        for operands in left:
            writer.run(checks.check_trips, *map(i32, operands))
        for loop in promises:
            if label == loop.latch:
                writer.emit(f"add i32 {_local('trips', label)}, 1", _local("done", label))

    def _write_access(self, access: Instruction, span: Span, offset: int) -> None:
        writer = self._writer
        if not span.host:
            start = writer.emit(f"add {typed(Operand('ptr', span.base))}, {span.start}")
            size = i32(span.end - span.start)
            span.host = writer.run(memory.locate, i32(start), size, i32(span.alignment))
        host = writer.emit(f"getelementptr i8, ptr {span.host}, i32 {offset - span.start}")
        if access.opcode == "load":
            writer.emit(f"load {on_host(access.type)}, ptr {host}, align 1", access.result)
        else:
            writer.lines.append(f"store {typed(access.operands[0])}, ptr {host}, align 1")

    def _write_call(self, call: Instruction) -> None:
        writer, links = self._writer, self._link(call.detail)
        code = writer.emit(f"load ptr, ptr {writer.emit(f'load ptr, ptr {links}')}")
        arguments = ["ptr %core", f"ptr {links}", *map(typed, call.operands)]
        writer.call_named(on_host(call.type), code, arguments, call.result)

    def _write_terminator(self, end: Instruction) -> None:
        operands = list(map(typed, end.operands))
        labels = [f"label {label}" for label in end.labels]
        if end.opcode == "ret":
            self._write_epilogue()
            text = f"ret {operands[0] if operands else 'void'}"
        elif end.opcode == "br":
            text = f"br {', '.join(operands + labels)}"
        elif end.opcode == "switch":
            cases = " ".join(map(", ".join, zip(operands[1:], labels[1:], strict=True)))
            text = f"switch {operands[0]}, {labels[0]} [{cases}]"
        elif end.opcode == "unreachable":
            self._writer.run(checks.check_unreached)
            text = "unreachable"
        else:
            raise Error(f"the instruction `{end.opcode}` is not supported")
        self._writer.lines.append(text)


def _local(meaning: str, label: str) -> str:
    """A name for a value that belongs to a block."""
    return f"%{meaning}.{label[1:]}"


def _phi(result: str, type_: str, *incoming: tuple[int | str, str]) -> str:
    return f"{result} = phi {type_} " + ", ".join(
        f"[{value}, {label}]" for value, label in incoming
    )


def _trips_at(loop: Loop, label: str, outside: int) -> int | str:
    """Counts how often the latch has run when block `label` ends."""
    if label not in loop.blocks:
        return outside
    return _local("done" if label == loop.latch else "trips", loop.latch)


def _lay_out_frame(function: Function, alignment: int) -> tuple[dict[Instruction, int], int]:
    slots, size = {}, 0
    for slot in function.instructions():
        if slot.opcode == "alloca":
            count = slot.operands[0].integer if slot.operands else 1
            if count is None:
                raise Error("an alloca of a run-time size is not supported")
            slots[slot] = size + -size % slot.alignment
            size = slots[slot] + count * size_of(slot.type)
    return slots, size + -size % alignment
