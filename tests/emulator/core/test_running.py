"""Loading, running and stopping cores, and their faults."""

import gc
import re
import subprocess
import sys
import textwrap
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.codegen.llvm import op_table
from amdaie_flow.emulator.core import Core, RequestKind
from amdaie_flow.emulator.core.jit import loader
from amdaie_flow.emulator.core.models import INTRINSICS
from amdaie_flow.emulator.fault import HardwareFault
from amdaie_passes.errors import Error
from amdaie_passes.target import Tile, target_named
from tests.emulator.core.calls import BF16, llvm_type
from tests.emulator.core.harness import TILE
from tests.emulator.core.programs import loop, main, run_main

NPU1 = target_named("npu1")
FOR_EVER = main("""br label %loop
    loop:
      call void @llvm.aie2.acquire(i32 48, i32 -1)
      br label %loop
    never:""")


def memories():
    return {Tile(column, row): np.zeros(1 << 16, "u1") for column in (0, 1) for row in range(1, 6)}


def core_of(ir, symbols=None, tile=TILE, tiles=None):
    return Core(NPU1, tile, CoreProgram(ir, symbols or {}, 1024), tiles or memories())


MARK = main("store i32 7, ptr @a", globals_=["a"])


@pytest.mark.parametrize(
    ("address", "owner"),
    [(0x41000, (1, 2)), (0x51000, (0, 3)), (0x61000, (1, 4)), (0x71000, (1, 3))],
)
def test_a_core_sees_its_neighbours(address, owner):
    tiles = memories()
    core_of(MARK, {"a": address}, tiles=tiles).resume()
    assert [tile for tile, memory in tiles.items() if memory[0x1000] == 7] == [owner]


@pytest.mark.parametrize(
    ("tile", "address"),
    [((1, 2), 0x41000), ((0, 3), 0x51000), ((1, 5), 0x61000), ((1, 3), 0x80000), ((1, 3), 0)],
)
def test_an_access_outside_tile_memory(tile, address):
    with pytest.raises(
        HardwareFault, match=rf"core \{Tile(*tile)} .*outside.* {address:#x}".replace(")", r"\)")
    ):
        core_of(MARK, {"a": address}, Tile(*tile)).resume()


def test_a_vector_may_end_at_the_last_byte_but_not_past_it():
    ir = main("%x = load <16 x i32>, ptr @a, align 32", globals_=["a"])
    assert core_of(ir, {"a": 0x7FFC0}).resume().kind is RequestKind.FINISHED
    with pytest.raises(HardwareFault, match="outside tile memory: 64 bytes at 0x7ffe0"):
        core_of(ir, {"a": 0x7FFE0}).resume()


@pytest.mark.parametrize(
    ("isa", "offset", "faults"), [("aie2", 16, True), ("aie2", 32, False), ("aie2p", 32, True)]
)
def test_vector_alignment(isa, offset, faults):
    body = f"""%x = load <16 x i32>, ptr @a, align 64
        store <16 x i32> %x, ptr getelementptr (i8, ptr @a, i32 {64 + offset}), align 64"""
    buffers = {"a": np.arange(256, dtype="u1")}
    if faults:
        with pytest.raises(HardwareFault, match=r"core \(1, 3\) makes a misaligned access"):
            run_main(body, isa, buffers=buffers)
    else:
        run_main(body, isa, buffers=buffers)
        assert buffers["a"][96:160].tolist() == list(range(64))


VECTOR = "<16 x i32> zeroinitializer"
MAC = (
    "%s = call <8 x i64> @llvm.aie2.bf.mac16.conf(<32 x bfloat> splat (bfloat 1.0), "
    "<32 x bfloat> splat (bfloat 2.0), <8 x i64> %c, i32 {})\n"
)
SUMS = "%c = load <8 x i64>, ptr @a, align 64\n%n = load volatile i32, ptr @n\n"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("call void @llvm.aie2.nonsense()", "unknown intrinsic llvm.aie2.nonsense"),
        ("call void @llvm.aie2p.acquire(i32 0, i32 1)", "unknown intrinsic llvm.aie2p.acquire"),
        (SUMS + MAC.format(92), "conf word 92"),
        (SUMS + MAC.format(28 | 1 << 16), "conf word 65564"),
        (SUMS + "%k = or i32 %n, 92\n" + MAC.format("%k"), "run-time operand 124"),
        (
            f"%x = call <16 x i32> @llvm.aie2.vshuffle({VECTOR}, {VECTOR}, i32 52)",
            "shuffle mode 52",
        ),
        ("call void @llvm.aie2.set.ctrl.reg(i32 1, i32 12)", "control register 1"),
        ("call void @llvm.aie2.set.ctrl.reg(i32 6, i32 5)", "unknown rounding mode 5"),
        ("%x = alloca [1000 x i8]\ncall void @framed()", "needs 1088 bytes and has 1024"),
        ("call void @main()", "recurses"),
        (loop("", 3, promise="i32 4"), "makes 3 trips, not at least 4"),
        (loop("", 7, promise="i32 4, i32 6"), "makes 7 trips, not at most 6"),
        (SUMS + "%z = and i32 %n, 1\n%x = udiv i32 1, %z", "divides by zero"),
        ("%x = sdiv i32 -2147483648, -1", "least integer"),
        ("unreachable\nnever:", "unreachable"),
        ("br label %spin\nspin:\nbr label %spin\nnever:", "spins"),
        ("call void @llvm.memset.p0.i32(ptr @a, i8 0, i32 65536, i1 false)", "outside tile memory"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_name_the_tile_and_the_cause(body, cause):
    framed = "define void @framed() {\n%x = alloca [64 x i8]\nret void\n}"
    buffers = {"a": np.zeros(16, "f4"), "n": np.array([32], "i4")}
    with pytest.raises(HardwareFault, match=rf"^core \(1, 3\) .*{cause}"):
        run_main(body, buffers=buffers, module=framed)


def test_a_buffer_inside_the_stack():
    with pytest.raises(HardwareFault, match="@a at 0x70200, inside its stack"):
        core_of(MARK, {"a": 0x70200})


@pytest.mark.parametrize(
    ("ir", "message"),
    [
        ("not IR", "not valid"),
        (main("%x = add i32 %x, 1"), "not valid"),
        ("", "@main is not defined"),
        ("define i32 @main() {\nret i32 0\n}", "must take and return nothing"),
        (MARK, "no address for @a"),
        ('target triple = "aie2p"\n' + main(""), "is for aie2p"),
        (main("call void @llvm.aie2.acquire(i32 0)"), r"has the type void \(i32, i32\)"),
        (main("call void @f(i32 0)", "define void @f() {\nret void\n}"), "wrong types"),
        (main("fence seq_cst"), "not supported"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_ir_is_an_error(ir, message):
    with pytest.raises(Error, match=rf"^core \(1, 3\): .*{message}") as raised:
        core_of(ir)
    assert not isinstance(raised.value, HardwareFault)


@pytest.mark.parametrize(
    "conf",
    [
        "%k = or i32 %n, 28\n",
        "%f = icmp ne i32 %n, 0\n%k = select i1 %f, i32 29, i32 28\n",
        "%f = icmp ne i32 %n, 0\n%b = zext i1 %f to i32\n%k = add i32 %b, 28\n",
    ],
)
@pytest.mark.parametrize(("zero", "expected"), [(0, 116), (1, 16)])
def test_the_zero_bit_may_vary(conf, zero, expected):
    buffers = {"a": np.full(16, 100, "f4"), "n": np.array([zero], "i4")}
    run_main(
        SUMS + conf + MAC.format("%k") + "store <8 x i64> %s, ptr @a, align 64", buffers=buffers
    )
    assert set(buffers["a"]) == {expected}


def test_scalar_code_with_tables_frames_and_calls():
    module = """@"a table" = private constant [2 x [3 x i16]]
            [[3 x i16] [i16 1, i16 2, i16 3], [3 x i16] [i16 40, i16 50, i16 -60]]
        @text = private constant [3 x i8] c"a,\\07"
        define internal i32 @pick(ptr noalias align 4 %0, i32 noundef %1) {
          %3 = load ptr, ptr %0
          switch i32 %1, label %6 [i32 1, label %4  i32 2, label %4]
          %5 = getelementptr inbounds [2 x [3 x i16]], ptr %3, i32 0, i32 1, i32 %1
          br label %6
          %7 = phi ptr [%5, %4], [%3, %2]
          %8 = load i16, ptr %7
          %9 = sext i16 %8 to i32
          %10 = tail call i32 @llvm.smax.i32(i32 %9, i32 -55)
          ret i32 %10
        }"""
    body = """%slot = alloca ptr
        store ptr @"a table", ptr %slot
        """ + loop(
        """%x = call i32 @pick(ptr %slot, i32 %i)
        %c = load i8, ptr getelementptr (i8, ptr @text, i32 2)
        %w = zext i8 %c to i32
        %y = add nsw i32 %x, %w
        %to = getelementptr i32, ptr addrspace(5) addrspacecast (ptr @a to ptr addrspace(5)), i32 %i
        store i32 %y, ptr addrspace(5) %to""",
        4,
        promise="i32 4",
    )
    buffers = {"a": np.zeros(4, "i4")}
    run_main(body, buffers=buffers, module=module)
    assert buffers["a"].tolist() == [8, 57, -48, 8]


def test_undefined_lanes_show():
    body = """%x = load <2 x bfloat>, ptr @a
        %y = shufflevector <2 x bfloat> %x, <2 x bfloat> poison,
            <4 x i32> <i32 1, i32 poison, i32 2, i32 0>
        store <4 x bfloat> %y, ptr @a"""
    buffers = {"a": np.array([1, 2, 3, 4], BF16)}
    run_main(body, buffers=buffers)
    np.testing.assert_array_equal(buffers["a"].astype("f4"), [2, np.nan, np.nan, 1])


def test_accumulators_cross_the_cascade():
    body = """%x = call <16 x i32> @llvm.aie2p.scd.read.acc32(i32 1)
        %y = bitcast <16 x i32> %x to <8 x i64>
        call void @llvm.aie2p.mcd.write.acc32(<8 x i64> %y, i32 1)"""
    get, put, _ = run_main(body, "aie2p", cascade=[bytes(range(64))]).requests
    assert (get.kind, put.kind) == (RequestKind.CASCADE_GET, RequestKind.CASCADE_PUT)
    assert put.data == bytes(range(64))


@pytest.fixture
def compilations(monkeypatch):
    """Whether each was optimised."""
    load, seen = loader.load, []

    def spy(*arguments, optimise=False):
        seen.append(optimise)
        return load(*arguments, optimise=optimise)

    monkeypatch.setattr(loader, "load", spy)
    return seen


def test_cores_share_code_and_only_hot_code_is_optimised(compilations):
    kernel = f"""define void @shared(ptr %sums) {{
        %c = load <8 x i64>, ptr %sums, align 64
        {MAC.format(28)}
        store <8 x i64> %s, ptr %sums, align 64
        ret void
    }}"""

    def sums_after(trips):
        buffers = {"a": np.zeros(16, "f4")}
        run_main(loop("call void @shared(ptr @a)", trips), buffers=buffers, module=kernel)
        return set(buffers["a"])

    assert (sums_after(2), sums_after(3), sums_after(3)) == ({32}, {48}, {48})
    assert compilations == [False] * 3  # The kernel and two entries.
    assert sums_after(200_000) == {16 * 200_000}
    assert compilations[3:] == [False, True]


@pytest.mark.parametrize("closes", [True, False])
def test_a_waiting_core_is_freed(closes, capfd):
    tiles = memories()
    memory = weakref.ref(tiles[Tile(1, 3)])
    for _ in range(1000):
        core = core_of(FOR_EVER, tiles=tiles)
        assert core.resume().kind is RequestKind.ACQUIRE
        if closes:
            core.close()
    del core, tiles
    gc.collect()
    assert memory() is None
    assert capfd.readouterr() == ("", "")


def test_waiting_cores_are_silent_at_exit():
    script = """
        from tests.emulator.core.test_running import FOR_EVER, core_of
        cores = [core_of(FOR_EVER) for _ in range(3)]
        print([core.resume().lock for core in cores])
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[3])
    assert (done.returncode, done.stdout, done.stderr) == (0, "[48, 48, 48]\n", "")


def test_a_core_stays_on_its_thread(capfd):
    core = core_of(FOR_EVER)
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(core.resume).result().lock == 48
        with pytest.raises(Error, match="thread that started it"):
            core.resume()
    with pytest.raises(Error, match="thread that started it"):
        core.resume()
    core.close()
    assert capfd.readouterr() == ("", "")


def test_a_shuffle_mode_may_come_from_memory():
    body = """%x = load <16 x i32>, ptr @a, align 64
        %mode = load i32, ptr @mode
        %y = call <16 x i32> @llvm.aie2.vshuffle(<16 x i32> %x, <16 x i32> %x, i32 %mode)
        store <16 x i32> %y, ptr @a, align 64"""
    buffers = {"a": np.arange(16, dtype="i4").reshape(4, 4), "mode": np.array([34], "i4")}
    run_main(body, buffers=buffers)
    np.testing.assert_array_equal(buffers["a"].T.ravel(), np.arange(16))


def test_every_intrinsic_that_the_compiler_emits_has_a_model():
    for row in op_table.INTRINSICS:
        types = [llvm_type(each) for each in re.findall(r"\w+", row.signature)]
        for isa in row.isas:
            model = INTRINSICS[f"llvm.{isa}.{row.name}"]
            assert [str(port.type) for port in model.operands + model.results] == types
