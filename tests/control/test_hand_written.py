"""Instructions that are written by hand name arguments, wherever a launch puts those."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import amdaie_flow
from amdaie_flow import DeviceBuffer, Error

WORDS = 16
MEMORY = f"memref<{WORDS}xi32>"
DATA = np.arange(WORDS, dtype=np.int32) - 5
SIZES = f"[0, 0, 0, 0][1, 1, 1, {WORDS}][0, 0, 0, 1]"
SEND, RECEIVE = (
    f"aiex.npu.dma_memcpy_nd(%{name}{SIZES}) {{{how}, issue_token = true}} : {MEMORY}"
    for name, how in [("x", "id = 4 : i64, metadata = @in"), ("y", "id = 5 : i64, metadata = @out")]
)
SENT, RECEIVED = (f"aiex.npu.dma_wait {{symbol = @{name}}}" for name in ("in", "out"))
SYMBOLIC_SEND = f"amdaie.npu.transfer @in(%x[0] [{WORDS}] [1]) : {MEMORY}"


def loopback(tmp_path, arguments, *steps):
    path = tmp_path / "loopback.mlir"
    signature = ", ".join(f"%{name}: {MEMORY}" for name in arguments)
    body = "\n".join(steps)
    path.write_text(f"""
        aie.device(npu1) {{
          %shim = aie.tile(0, 0)
          aie.flow(%shim, DMA : 0, %shim, DMA : 0)
          aie.shim_dma_allocation @in(%shim, MM2S, 0)
          aie.shim_dma_allocation @out(%shim, S2MM, 0)
          aie.runtime_sequence @main({signature}) {{
            {body}
          }}
        }}""")
    return amdaie_flow.compile(path)


def output(program, *inputs):
    (result,) = program.run("main", inputs, device="emulator").outputs
    return result


def test_arguments_past_the_fifth_do_not_move_the_others(tmp_path):
    program = loopback(tmp_path, "xyabcd", SEND, RECEIVE, SENT, RECEIVED)
    assert_array_equal(output(program, DATA), DATA)


def test_an_argument_may_lie_anywhere_in_a_device_buffer(tmp_path):
    program = loopback(tmp_path, "xy", SEND, RECEIVE, SENT, RECEIVED)
    _, second = DeviceBuffer.together(np.full(WORDS, 100, np.int32), DATA)
    assert_array_equal(output(program, second), DATA)


def test_they_may_stand_among_symbolic_transfers(tmp_path):
    program = loopback(tmp_path, "xy", RECEIVE, SYMBOLIC_SEND, RECEIVED)
    assert_array_equal(output(program, DATA), DATA)


def test_a_patch_names_an_argument(tmp_path):
    patch = "aiex.npu.address_patch {addr = 119076 : ui32, arg_idx = 2 : i32, arg_plus = 0 : i32}"
    with pytest.raises(Error, match="buffer 2 is used, but not passed"):
        loopback(tmp_path, "xy", patch, SYMBOLIC_SEND)
