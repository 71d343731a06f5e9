"""Compiles and runs a core's body, written as MLIR, on NumPy buffers."""

import ml_dtypes
import numpy as np
from xdsl.context import Context

from amdaie_flow.codegen.cores import compile_cores
from amdaie_flow.codegen.llvm.checker import unlisted_ops
from amdaie_passes.aie.assign_buffer_addresses import AssignBufferAddresses
from amdaie_passes.dialects.aie import BufferOp, CoreOp, DeviceOp, devices_in, int32
from amdaie_passes.text import parse
from tests.emulator.core.harness import OWN_MEMORY, TILE, run_core

DTYPES = {
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
}
TARGETS = ("npu1", "npu2")


def memref(array):
    element = next(name for name, dtype in DTYPES.items() if array.dtype == dtype)
    return f"memref<{''.join(f'{size}x' for size in array.shape)}{element}>"


def compile_device(text):
    module = parse(text, "design.mlir")
    return compile_cores(next(op for op in module.walk() if isinstance(op, DeviceOp)))


def compile_body(target, body, buffers=None, *, before="", stack=1024):
    """Each of `buffers` is `%name` in the body. `before` goes in the device, ahead of the core."""
    buffers = buffers or {}
    lines = [f"%{name} = aie.buffer(%tile) : {memref(array)}" for name, array in buffers.items()]
    constants = [f"%c{n} = arith.constant {n} : index" for n in range(5)]
    module = parse(
        "\n".join(
            [
                f"aie.device({target}) {{",
                f"%tile = aie.tile({TILE.column}, {TILE.row})",
                *lines,
                before,
                "%core = aie.core(%tile) {",
                *constants,
                body,
                "aie.end",
                f"}} {{stack_size = {stack} : i32}}",
                "}",
            ]
        ),
        "design.mlir",
    )
    AssignBufferAddresses().apply(Context(), module)
    (device,) = devices_in(module)
    next(device.ops_of(CoreOp)).stack_size = int32(stack)  # The pass gave it all that was left.
    placed = zip(device.ops_of(BufferOp), buffers.values(), strict=False)
    addresses = {OWN_MEMORY + op.address.value.data: array for op, array in placed}
    program = compile_cores(device)[TILE]
    assert not (unlisted := unlisted_ops(program.ir)), unlisted
    used = {name: addresses[at] for name, at in program.symbols.items() if at in addresses}
    return program, used


def run_body(target, body, buffers=None, *, before="", stack=1024, **options):
    """The buffers are updated in place."""
    program, used = compile_body(target, body, buffers, before=before, stack=stack)
    return run_core(target, program, used, **options)
