"""Reads core IR. LLVM parses, verifies and reprints it, which leaves one spelling to match."""

import re
from functools import lru_cache

from llvmlite import binding

from amdaie_flow.emulator.core.ir.program import (
    Definition,
    Function,
    Instruction,
    Operand,
    Program,
    Variable,
)
from amdaie_flow.emulator.core.ir.types import size_of, type_of
from amdaie_passes.errors import Error

CASTS = frozenset(
    "trunc zext sext bitcast ptrtoint inttoptr addrspacecast "  # noqa: SIM905
    "fpext fptrunc sitofp uitofp fptosi fptoui".split()
)

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_TYPE = r"(?:<[^<>]*>|\{[^{}]*\}|(?:\[\d+ x )+(?:<[^<>]*>|\w+)\]+|\w+)"
# Hints to the optimiser, none of which changes what the code does.
_HINTS = re.compile(
    r" (?:noalias|noundef|nonnull|readonly|writeonly|readnone|signext|zeroext|immarg|returned"
    r"|inbounds|nuw|nsw|nusw|exact|disjoint|nneg|samesign|volatile|tail|notail|fastcc"
    r"|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc|(?<!, )align \d+|#\d+"
    r"|(?:addrspace|captures|dereferenceable\w*|range|nofpclass)\([^()]*\)|initializes\(.*?\)\))"
    r"(?=[ ,)\]]|$)|, ![\w.]+ !\d+",
    re.MULTILINE,
)
_PIPELINER_MARK = " pipeline.disable"
_ALL_TYPED = ("call", "switch", "store", "extractelement", "insertvalue")
_CONSTANT_EXPRESSION = re.compile(r"\b(getelementptr|ptrtoint|inttoptr|addrspacecast) \(([^()]*)\)")


@lru_cache(maxsize=256)
def read_program(ir: str) -> Program:
    try:
        with binding.create_context() as context, binding.parse_assembly(ir, context) as module:
            module.verify()
            text, triple = str(module), module.triple
    except RuntimeError as error:
        raise Error(f"the IR is not valid: {str(error).strip()}") from error
    metadata = dict(re.findall(r"^(!\d+) = (.*)", text, re.MULTILINE))
    text = re.sub(r", !llvm\.loop (!\d+)", lambda loop: _loop_hints(metadata, loop[1]), text)
    definitions = re.findall(rf"^(define [^@]*@({_NAME}).*?)\n}}", text, re.MULTILINE | re.DOTALL)
    variables = re.findall(
        rf"^@({_NAME}) = (?!extern).*?\b(?:global|constant) (.*)", text, re.MULTILINE
    )
    return Program(
        triple,
        {name.strip('"'): _definition(body) for body, name in definitions},
        {name.strip('"'): _variable(rest) for name, rest in variables},
    )


def _loop_hints(metadata: dict[str, str], loop: str) -> str:
    trips = mark = ""
    for node in re.findall(r"!\d+", metadata[loop]):
        if '"llvm.loop.itercount.range"' in metadata[node]:
            trips = " trips " + " ".join(re.findall(r"i\d+ (-?\d+)", metadata[node]))
        elif '"llvm.loop.pipeline.disable", i1 true' in metadata[node]:
            mark = _PIPELINER_MARK
    return trips + mark


def _variable(text: str) -> Variable:
    initializer, *options = _split(text) if ' c"' not in text else re.split(r'(?<="), ', text)
    if re.search(r"\bptr\b", initializer.partition(' c"')[0]):
        raise Error("a global that is initialised with an address is not supported")
    alignment = re.search(r"align (\d+)", " ".join(options))
    size = size_of(_operand(initializer).type)
    return Variable(initializer, size, int(alignment[1]) if alignment else 64)


def _definition(text: str) -> Definition:
    header, body = text.split("\n", 1)
    numbers: dict[str, int] = {}
    body = re.sub(
        rf"@(?!llvm\.)({_NAME})",
        lambda name: f"@{numbers.setdefault(name[1], len(numbers))}",
        body,
    )
    body = re.sub(r" +; preds = .*| +; No predecessors!| +#dbg_.*", "", body)
    noalias = " ".join(re.findall(rf"\bnoalias\b[^%]*(%{_NAME})", header.partition("@")[2]))
    text = _HINTS.sub("", header) + f" unaliased {noalias}\n" + _HINTS.sub("", body)
    return Definition(text, tuple(name.strip('"') for name in numbers))


def read_function(text: str) -> Function:
    """Reads the text of a `Definition`."""
    text = re.sub(rf"^({_NAME}):", r"%\1:", text, flags=re.MULTILINE)
    text = re.sub(r'%"([^"]*)"', lambda name: "%quoted." + name[1].encode().hex(), text)
    text = re.sub(r"\n {4}(?=i)", ", ", text.replace("\n  ]", ""))  # A switch on one line.
    # The prefix frees numbered values from their order, and leaves other names to the emulator.
    header, *lines = (line.strip() for line in text.replace("%", "%v.").split("\n") if line)
    signature = re.match(rf"define .*?({_TYPE}) @({_NAME})\((.*?)\)", header)
    if not signature:
        raise Error(f"'{header}' is not supported")
    parameters = tuple(map(_operand, _split(signature[3])))
    if not lines[0].endswith(":"):
        lines.insert(0, f"%v.{sum(each.value[3:].isdigit() for each in parameters)}:")

    hoisted: list[Instruction] = []

    def hoist(expression: re.Match[str]) -> str:
        hoisted.append(_instruction(f"%c.{len(hoisted)} = {expression[1]} {expression[2]}"))
        return hoisted[-1].result

    blocks: dict[str, list[Instruction]] = {}
    for line in lines:
        if line.endswith(":"):
            block = blocks[line[:-1]] = []
            continue
        while "(" in line and _CONSTANT_EXPRESSION.search(line):
            line = _CONSTANT_EXPRESSION.sub(hoist, line)
        block.append(_instruction(line))
    next(iter(blocks.values()))[:0] = hoisted
    noalias = frozenset(header.rpartition(" unaliased")[2].split())
    return Function(signature[2].strip('"'), signature[1], parameters, blocks, noalias)


def _instruction(line: str) -> Instruction:
    result, _, line = line.partition(" = ") if line[0] == "%" else ("", "", line)
    line, mark, _ = line.partition(_PIPELINER_MARK)
    line, _, trips = line.partition(" trips ")
    opcode, _, rest = line.partition(" ")
    made = Instruction(result, opcode, trips=tuple(map(int, trips.split())))
    made.disables_pipeliner = bool(mark)
    if aligned := re.search(r", align (\d+)$", rest):
        made.alignment, rest = int(aligned[1]), rest[: aligned.start()]
    if opcode == "call":
        call = re.match(rf"({_TYPE}) @([\w.]+)\((.*?)\)(?: \[.*)?$", rest)
        if not call:
            raise Error(f"'{line}' is not a plain call of a named function")
        made.type, made.detail, rest = call.groups()
    elif opcode == "phi":
        made.type, incoming = _operand(rest)
        values, made.labels = zip(*re.findall(r"\[ (.*?), (%\S+) \]", incoming), strict=True)
        made.operands = tuple(Operand(made.type, value) for value in values)
        return made
    elif opcode in ("br", "switch"):
        made.labels = tuple(re.findall(r"label (%[^ ,]+)", rest))
        rest = re.sub(r"(?:, )?label %[^ ,]+(?: \[)?", "", rest)
    elif opcode in CASTS:
        rest, _, made.type = rest.rpartition(" to ")
    elif opcode in ("icmp", "fcmp"):
        made.detail, _, rest = rest.partition(" ")
    elif opcode in ("extractvalue", "insertvalue"):
        rest, _, made.detail = rest.rpartition(", ")
    parts = [] if rest == "void" else _split(rest)
    if opcode in ("load", "alloca", "getelementptr"):
        made.type = parts.pop(0)
    elif opcode not in _ALL_TYPED and len(parts) == 2:
        parts[1] = f"{_operand(parts[0]).type} {parts[1]}"
    made.operands = tuple(map(_operand, parts))
    if opcode == "store":
        made.type = made.operands[0].type
    elif opcode == "getelementptr":
        _fold_indices(made)
    return made


def _fold_indices(step: Instruction) -> None:
    base, *indices = step.operands
    step.operands, counted = (base,), f"[0 x {step.type}]"
    for index in indices:
        counted = counted[:-1].partition(" x ")[2]
        if index.integer is None:
            step.operands += (index,)
            step.strides += (size_of(counted),)
        else:
            step.offset += index.integer * size_of(counted)


def _operand(text: str) -> Operand:
    match = re.match(rf"({_TYPE}) (.*)", text)
    if not match:
        raise Error(f"the operand '{text}' is not supported")
    return Operand(match[1], match[2])


def _split(text: str) -> list[str]:
    """Splits at the commas outside brackets."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(r"<[^<>]*>|[][(){}<>,]", text):
        if mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()])
            start = mark.end() + 1
        depth += (mark[0] in "[({<") - (mark[0] in "])}>")
    return [*parts, text[start:]] if text else []


def shuffle_mask(mask: Operand) -> list[int | None]:
    """None stands for an undefined lane."""
    if mask.value[0] == "<":
        lanes = re.findall(r"i32 (\w+)", mask.value)
    else:
        lane = re.sub(r"splat \(i32 |\)", "", mask.value).replace("zeroinitializer", "0")
        lanes = [lane] * type_of(mask.type).lanes
    return [int(lane) if lane.isdigit() else None for lane in lanes]
