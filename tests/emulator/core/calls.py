"""Calls a function of LLVM IR on a core, with NumPy arrays for operands."""

import math
import re

import ml_dtypes
import numpy as np

from tests.emulator.core.harness import run_core

BF16 = np.dtype(ml_dtypes.bfloat16)
TARGETS = {"aie2": "npu1", "aie2p": "npu2"}
MODE_REGISTERS = {"aie2": (6, 9), "aie2p": (1, 0)}
_DTYPES = {"bfloat": BF16, "float": "f4", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8"}


def llvm_type(short):
    """`<32 x bfloat>` for `32xbf16`."""
    lanes, _, element = short.strip().rpartition("x")
    element = {"bf16": "bfloat", "f32": "float"}.get(element, element)
    return f"<{lanes} x {element}>" if lanes else element


def _empty(type_):
    *lanes, element = re.findall(r"\w+", type_.replace(" x ", " "))
    return np.zeros(math.prod(map(int, lanes)), _DTYPES[element])


def call(isa, callee, types, result_types, operands, module, rounding=0, saturation=0, **options):
    """An int operand is a constant. A short array fills the low lanes. Returns the results."""
    lines = [
        f"call void @llvm.{isa}.set.ctrl.reg(i32 {register}, i32 {mode})"
        for register, mode in zip(MODE_REGISTERS[isa], (rounding, saturation), strict=True)
    ]
    buffers, arguments = {}, []
    for index, (type_, operand) in enumerate(zip(types, operands, strict=True)):
        if isinstance(operand, int):
            arguments.append(f"{type_} {operand}")
            continue
        buffers[f"in{index}"] = _empty(type_).view(np.uint8)
        buffers[f"in{index}"][: operand.nbytes] = np.frombuffer(operand.tobytes(), np.uint8)
        lines.append(f"%in{index} = load {type_}, ptr @in{index}, align 64")
        arguments.append(f"{type_} %in{index}")
    several = len(result_types) > 1
    result_type = f"{{ {', '.join(result_types)} }}" if several else result_types[0]
    lines.append(
        f"%out{'' if several else 0} = call {result_type} @{callee}({', '.join(arguments)})"
    )
    for index, type_ in enumerate(result_types):
        buffers[f"out{index}"] = _empty(type_)
        if several:
            lines.append(f"%out{index} = extractvalue {result_type} %out, {index}")
        lines.append(f"store {type_} %out{index}, ptr @out{index}, align 64")
    text = [
        module or f"declare {result_type} @{callee}({', '.join(types)})",
        f"declare void @llvm.{isa}.set.ctrl.reg(i32, i32)",
        *(f"@{name} = external global i8" for name in buffers),
        "define void @main() {",
        *lines,
        "ret void\n}",
    ]
    run_core(TARGETS[isa], "\n".join(text), buffers, **options)
    results = [buffers[f"out{index}"] for index in range(len(result_types))]
    return results if several else results[0]


def intrinsic(isa, name, signature, *operands, **options):
    """`signature` reads `16xi32, i32 -> 8xi32`."""
    types, results = ([*map(llvm_type, side.split(","))] for side in signature.split("->"))
    return call(isa, f"llvm.{isa}.{name}", types, results, operands, None, **options)


def random_integers(rng, dtype, shape):
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
