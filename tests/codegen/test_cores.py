import re
import shutil
import subprocess

import ml_dtypes
import numpy as np
import pytest

from amdaie_flow.binary.core_program import core_program_files, read_core_programs
from amdaie_flow.codegen.llvm.checker import unlisted_ops
from amdaie_flow.emulator.core import RequestKind
from amdaie_passes.diagnostics import OpError
from amdaie_passes.errors import Error
from amdaie_passes.target import Tile, target_named
from tests.codegen.matmuls import Matmul
from tests.codegen.one_core import TARGETS, compile_body, compile_device, run_body
from tests.shared import SHARED, needs_shared

LEFT = np.array([7, -7, 7, -7, 8, -8, 0, 2**31 - 1], np.int32)
RIGHT = np.array([2, 2, -2, -2, 4, 4, 3, 5], np.int32)


def _words(*values):
    return np.array(values, np.int32)


def _map_words(computation):
    """`computation` makes %result from %x and %y, for each pair of LEFT and RIGHT."""
    out = np.zeros_like(LEFT)
    body = f"""
        %c8 = arith.constant 8 : index
        scf.for %i = %c0 to %c8 step %c1 {{
          %x = memref.load %left[%i] : memref<8xi32>
          %y = memref.load %right[%i] : memref<8xi32>
          {computation}
          memref.store %result, %out[%i] : memref<8xi32>
        }}"""
    run_body("npu1", body, {"left": LEFT.copy(), "right": RIGHT.copy(), "out": out})
    return out


def _unsigned(function):
    return lambda x, y: function(x % 2**32, y % 2**32)


_DIVISIONS = {
    "divsi": lambda x, y: np.trunc(x / y),
    "remsi": np.fmod,
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda x, y: -(-x // y),
    "divui": _unsigned(np.floor_divide),
    "remui": _unsigned(np.mod),
    "ceildivui": _unsigned(lambda x, y: -(-x // y)),
}
_OTHERS = {
    "subi": np.subtract,
    "muli": np.multiply,
    "xori": np.bitwise_xor,
    "minsi": np.minimum,
    "maxui": _unsigned(np.maximum),
}


@pytest.mark.parametrize(("name", "reference"), (_DIVISIONS | _OTHERS).items())
def test_integer_arithmetic(name, reference):
    expected = reference(LEFT.astype(np.int64), RIGHT.astype(np.int64)).astype(np.int64)
    result = _map_words(f"%result = arith.{name} %x, %y : i32")
    np.testing.assert_array_equal(result, expected.astype(np.int32))


@pytest.mark.parametrize(("name", "reference"), _DIVISIONS.items())
def test_division_by_a_power_of_two(name, reference):
    expected = reference(LEFT.astype(np.int64), np.int64(4)).astype(np.int64)
    result = _map_words(f"%four = arith.constant 4 : i32\n%result = arith.{name} %x, %four : i32")
    np.testing.assert_array_equal(result, expected.astype(np.int32))


def test_affine_maps_round_down():
    result = _map_words("""
        %d = arith.index_cast %x : i32 to index
        %s = arith.index_cast %y : i32 to index
        %r = affine.apply affine_map<(d)[s] -> (d mod 3 + (d floordiv 4) * 2 + s ceildiv 3)>(%d)[%s]
        %result = arith.index_cast %r : index to i32""")
    np.testing.assert_array_equal(result, LEFT % 3 + LEFT // 4 * 2 - (-RIGHT // 3))


def test_branches_and_switches_give_values():
    result = _map_words("""
        %case = arith.index_cast %y : i32 to index
        %result = scf.index_switch %case -> i32
        case 2 { scf.yield %x : i32 }
        case 4 {
          %less = arith.cmpi slt, %x, %y : i32
          %least = scf.if %less -> (i32) { scf.yield %x : i32 } else { scf.yield %y : i32 }
          scf.yield %least : i32
        }
        default { scf.yield %y : i32 }""")
    np.testing.assert_array_equal(result, [7, -7, -2, -2, 4, -8, 3, 5])


def test_loops_with_run_time_bounds_may_not_run():
    result = _map_words("""
        %zero = arith.constant 0 : i32
        %one = arith.constant 1 : i32
        %sum = scf.for %j = %zero to %y step %one iter_args(%so_far = %x) -> (i32) : i32 {
          %more = arith.subi %so_far, %j : i32
          scf.yield %more : i32
        }
        %result = scf.while (%now = %sum) : (i32) -> i32 {
          %is_large = arith.cmpi sgt, %now, %one : i32
          scf.condition(%is_large) %now : i32
        } do {
        ^bb0(%large: i32):
          %half = arith.shrsi %large, %one : i32
          scf.yield %half : i32
        }""")
    np.testing.assert_array_equal(result, [1, -8, 1, -7, 1, -14, -3, 1])


def test_an_endless_loop_alternates_buffers_and_takes_its_neighbours_locks():
    before = """
        %south = aie.tile(1, 2)
        %full = aie.lock(%tile, 3)
        %free = aie.lock(%south, 5)"""
    body = """
        %ever = arith.constant 9223372036854775807 : index
        %turn = memref.alloca() : memref<index>
        memref.store %c0, %turn[] : memref<index>
        scf.for %i = %c0 to %ever step %c1 {
          aie.use_lock(%full, AcquireGreaterEqual, 2)
          %now = memref.load %turn[] : memref<index>
          %is_ping = arith.cmpi eq, %now, %c0 : index
          %buffer = arith.select %is_ping, %ping, %pong : memref<1xi32>
          %word = arith.index_cast %i : index to i32
          memref.store %word, %buffer[%c0] : memref<1xi32>
          %next = arith.subi %c1, %now : index
          memref.store %next, %turn[] : memref<index>
          aie.use_lock(%free, Release, 1)
        }"""
    buffers = {"ping": _words(-1), "pong": _words(-1)}
    run = run_body("npu1", body, buffers, before=before, max_requests=10)
    assert [(each.kind, each.lock, each.value) for each in run.requests] == 5 * [
        (RequestKind.ACQUIRE, 48 + 3, -2),
        (RequestKind.RELEASE, 5, 1),
    ]
    assert (buffers["ping"][0], buffers["pong"][0]) == (4, 3)


def test_a_loop_swaps_memrefs():
    body = """
        %last:2 = scf.for %i = %c0 to %c3 step %c1 iter_args(%now = %a, %then = %b)
            -> (memref<1xi32>, memref<1xi32>) {
          %word = arith.index_cast %i : index to i32
          memref.store %word, %now[%c0] : memref<1xi32>
          scf.yield %then, %now : memref<1xi32>, memref<1xi32>
        }
        memref.copy %last#0, %out : memref<1xi32> to memref<1xi32>"""
    buffers = {"a": _words(-1), "b": _words(-1), "out": _words(-1)}
    run_body("npu1", body, buffers)
    assert [each[0] for each in buffers.values()] == [2, 1, 1]


@pytest.mark.parametrize("target", TARGETS)
def test_vectors_go_through_the_cascade(target):
    body = """
        %got = aie.get_cascade() : vector<16xi32>
        %word = memref.load %bias[%c0] : memref<1xi32>
        %biases = vector.broadcast %word : i32 to vector<16xi32>
        %sum = arith.addi %got, %biases : vector<16xi32>
        vector.store %sum, %out[%c1, %c0] : memref<2x16xi32>, vector<16xi32>
        %other = vector.load %out[%c0, %c0] : memref<2x16xi32>, vector<16xi32>
        aie.put_cascade(%other : vector<16xi32>)"""
    out, given = np.arange(32, dtype=np.int32).reshape(2, 16), np.arange(-8, 8, dtype=np.int32)
    run = run_body(target, body, {"out": out, "bias": _words(1000)}, cascade=[given.tobytes()])
    np.testing.assert_array_equal(out[1], given + 1000)
    assert bytes(run.requests[1].data) == np.arange(16, dtype=np.int32).tobytes()


@pytest.mark.parametrize(("start", "width"), [(0, 64), (32, 32), (16, 16), (3, 5)])
@pytest.mark.parametrize("target", TARGETS)
def test_fills_and_copies_touch_only_their_window(target, start, width):
    whole = "memref<4x64xbf16>"
    window = f"memref<2x{width}xbf16, strided<[64, 1], offset: {64 + start}>>"
    body = f"""
        %from = memref.subview %a[1, {start}] [2, {width}] [1, 1] : {whole} to {window}
        %to = memref.subview %b[1, {start}] [2, {width}] [1, 1] : {whole} to {window}
        linalg.copy ins(%from : {window}) outs(%to : {window})
        %value = arith.constant -1.5 : bf16
        linalg.fill ins(%value : bf16) outs(%from : {window})"""
    a = np.arange(256).reshape(4, 64).astype(ml_dtypes.bfloat16)
    b, inside = np.zeros_like(a), np.zeros(a.shape, bool)
    inside[1:3, start : start + width] = True
    expected = np.where(inside, -1.5, a.astype(float)), np.where(inside, a.astype(float), 0)
    run_body(target, body, {"a": a, "b": b})
    np.testing.assert_array_equal((a.astype(float), b.astype(float)), expected)


def test_views_find_their_bytes():
    body = """
        %shift = arith.constant 64 : index
        %words = memref.view %bytes[%shift][] : memref<256xi8> to memref<48xi32>
        %rest = memref.subview %words[1] [40] [1]
            : memref<48xi32> to memref<40xi32, strided<[1], offset: 1>>
        %sixteen = arith.constant 16 : index
        scf.for %i = %c1 to %c3 step %c1 {
          %offset = arith.muli %i, %sixteen : index
          %row = memref.reinterpret_cast %rest to offset: [%offset], sizes: [16], strides: [1]
              : memref<40xi32, strided<[1], offset: 1>> to memref<16xi32, strided<[1], offset: ?>>
          %word = arith.index_cast %i : index to i32
          %vector = vector.broadcast %word : i32 to vector<16xi32>
          vector.store %vector, %row[%c0] : memref<16xi32, strided<[1], offset: ?>>, vector<16xi32>
        }"""
    memory = np.zeros(256, np.int8)
    run_body("npu2", body, {"bytes": memory})
    np.testing.assert_array_equal(memory.view(np.int32), np.repeat([0, 0, 1, 2], 16))


def test_a_row_major_integer_matmul_runs_as_scalar_loops():
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-99, 99, shape, np.int32) for shape in ((3, 5), (5, 2), (3, 2)))
    body = """
        %zero = arith.constant 0 : i32
        linalg.fill ins(%zero : i32) outs(%c : memref<3x2xi32>)
        linalg.matmul ins(%a, %b : memref<3x5xi32>, memref<5x2xi32>) outs(%c : memref<3x2xi32>)"""
    run_body("npu1", body, {"a": a, "b": b, "c": c})
    np.testing.assert_array_equal(c, a @ b)


def test_an_integer_op_in_no_layout_of_a_epilogue_runs_as_scalar_loops():
    a, b = np.arange(-7, 8, dtype=np.int8).reshape(3, 5), np.zeros((5, 3), np.int32)
    body = """
        linalg.generic {
          indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>],
          iterator_types = ["parallel", "parallel"]
        } ins(%a : memref<3x5xi8>) outs(%b : memref<5x3xi32>) {
        ^bb0(%x: i8, %unused: i32):
          %wide = arith.extsi %x : i8 to i32
          linalg.yield %wide : i32
        }"""
    run_body("npu1", body, {"a": a, "b": b})
    np.testing.assert_array_equal(b, a.T)


_MOVE = """
func.func private @move(%from: memref<16xi32>, %to: memref<16xi32>) {
  memref.copy %from, %to : memref<16xi32> to memref<16xi32>
  func.return
}"""


@pytest.mark.parametrize(("arguments", "promises"), [("%a, %b", 2), ("%a, %a", 0)])
def test_only_distinct_buffers_are_promised_not_to_alias(arguments, promises):
    body = f"func.call @move({arguments}) : (memref<16xi32>, memref<16xi32>) -> ()"
    buffers = {name: np.zeros(16, np.int32) for name in "ab"}
    assert compile_body("npu1", body, buffers, before=_MOVE)[0].ir.count("noalias") == promises


@pytest.mark.parametrize(("target", "rounding", "saturation"), [("npu1", 6, 9), ("npu2", 1, 0)])
def test_the_modes_are_set_at_entry(target, rounding, saturation):
    settings = re.findall(r"ctrl.reg\(i32 (\d+), i32 (\d+)\)", compile_body(target, "")[0].ir)
    assert settings == [(str(rounding), "12"), (str(saturation), "0")]


def _two_cores():
    cores = "".join(
        f"""
        %tile{row} = aie.tile(0, {row})
        %a{row} = aie.buffer(%tile{row}) {{address = {1024 * row} : i32}} : memref<16xi32>
        %b{row} = aie.buffer(%tile{row}) {{address = 8192 : i32}} : memref<16xi32>
        %core{row} = aie.core(%tile{row}) {{
          func.call @move(%a{row}, %b{row}) : (memref<16xi32>, memref<16xi32>) -> ()
          aie.end
        }}"""
        for row in (2, 3)
    )
    return compile_device(f"aie.device(npu1) {{ {_MOVE} {cores} }}")


def test_cores_that_differ_only_in_addresses_have_one_text():
    low, high = (_two_cores()[Tile(0, row)] for row in (2, 3))
    assert low.ir == high.ir
    assert (low.symbols["buffer0"], high.symbols["buffer0"]) == (0x70800, 0x70C00)


def test_programs_survive_the_artifact_folder(tmp_path):
    programs = _two_cores()
    for name, content in core_program_files(programs).items():
        (tmp_path / name).write_bytes(content)
    assert read_core_programs(tmp_path) == programs
    (tmp_path / "core_0_3.ll").unlink()
    with pytest.raises(Error, match=r"cannot read .*core_0_3\.ll"):
        read_core_programs(tmp_path)


_LOAD = "vector.load %a[%c0] : memref<32xi32>, vector<16xi32>"
_FLOATS = "memref<8x8xf32>"


@pytest.mark.parametrize(
    ("before", "body", "message"),
    [
        ("", "%x = memref.alloc() : memref<4xi32>", "a core cannot run memref.alloc"),
        ("", f"%v = {_LOAD}\n%w = arith.muli %v, %v : vector<16xi32>", "no mul of <16 x i32>"),
        ("", f"%v = {_LOAD.replace('c0', 'c1')}", "aligned to only 4"),
        ("", f"%x = memref.load %f[%c0, %c0] : {_FLOATS}\n%y = arith.mulf %x, %x : f32", "mulf"),
        ("", "%n = arith.constant 32 : index\n%x = memref.load %a[%n] : memref<32xi32>", "outside"),
        (
            "",
            "%n = arith.constant 31 : index\n"
            "%v = vector.load %a[%n] : memref<32xi32>, vector<16xi32>",
            "past the end",
        ),
        (
            "",
            "%s = memref.subview %a[24] [16] [1] "
            ": memref<32xi32> to memref<16xi32, strided<[1], offset: 24>>",
            "past the end|out-of-bounds",
        ),
        ("", "%n = arith.constant 4294967296 : index\n%m = arith.addi %n, %n : index", "32 bits"),
        ("", "%x = memref.alloca() : memref<2048xi8>\n%y = arith.constant 1 : i8\n"
         "memref.store %y, %x[%c0] : memref<2048xi8>", "2048 bytes of stack"),
        ("", "%x = aie.get_cascade() : i32", "vectors of 512 bits"),
        ("", f"linalg.matmul ins(%f, %f : {_FLOATS}, {_FLOATS}) outs(%f : {_FLOATS})", "4x8x4"),
        (
            "%east = aie.tile(2, 3)\n%lock = aie.lock(%east, 0)",
            "aie.use_lock(%lock, Release, 1)",
            r"core \(1, 3\) cannot reach an aie.lock of tile \(2, 3\)",
        ),
        ("%lock = aie.lock(%tile, 0)", "aie.use_lock(%lock, Release, 64)", "from 0 to 63"),
        (
            "",
            "%r = memref.reinterpret_cast %a to offset: [0], sizes: [33], strides: [1] "
            ": memref<32xi32> to memref<33xi32>",
            "past the end",
        ),
        ("func.func private @kernel()", "func.call @kernel() : () -> ()", "@kernel has no body"),
        (
            "func.func private @again() {\nfunc.call @again() : () -> ()\nfunc.return\n}",
            "func.call @again() : () -> ()",
            "recursive",
        ),
    ],
)  # fmt: skip
def test_what_a_core_cannot_do_is_an_error_at_the_op(before, body, message):
    buffers = {"a": np.zeros(32, np.int32), "f": np.zeros((8, 8), np.float32)}
    with pytest.raises(OpError, match=rf"^design.mlir:\d+:\d+: error: .*({message})"):
        compile_body("npu1", body, buffers, before=before)


def test_a_ready_made_program_is_refused():
    core = '%core = aie.core(%tile) { aie.end } {elf_file = "core.elf"}'
    with pytest.raises(OpError, match="not from an elf_file"):
        compile_device(f"aie.device(npu1) {{ %tile = aie.tile(0, 2) {core} }}")


def test_a_program_that_clearly_cannot_fit_is_refused():
    body = "%v = vector.load %a[%c0] : memref<32xi32>, vector<32xi32>\n" + 2100 * (
        "vector.store %v, %a[%c0] : memref<32xi32>, vector<32xi32>\n"
    )
    with pytest.raises(OpError, match=r"needs at least \d+ bytes, but a core holds 16384"):
        compile_body("npu1", body, {"a": np.zeros(32, np.int32)})


@pytest.mark.skipif(not shutil.which("llvm-as-19"), reason="LLVM 19 is not installed")
@pytest.mark.parametrize("target", TARGETS)
def test_llvm_19_reads_the_kernels(target):
    for kind in target_named(target).mac_shapes:
        matmul = Matmul(target, kind, (64, 16, 32), "transposed_b", stack=3072)
        matmul.run(*matmul.random_operands())
        command = ["llvm-as-19", "--disable-output"]
        done = subprocess.run(command, input=matmul.program.ir, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")


@needs_shared
@pytest.mark.parametrize("target", TARGETS)
def test_amds_cascade_design_compiles(target):
    path = SHARED / "vendor-vectors/small/12_cascade" / target / "physical.mlir"
    programs = compile_device(path.read_text())
    assert programs.keys() == {Tile(0, 3), Tile(1, 3), Tile(1, 2)}
    assert not any(unlisted_ops(program.ir) for program in programs.values())


def test_a_body_may_stand_in_an_alloca_scope_as_in_exported_designs():
    body = """
        "memref.alloca_scope"() ({
          %slot = memref.alloca() : memref<1xi32>
          scf.for %i = %c3 to %c4 step %c1 {
            %word = arith.index_cast %i : index to i32
            memref.store %word, %slot[%c0] : memref<1xi32>
          }
          memref.copy %slot, %out : memref<1xi32> to memref<1xi32>
          "memref.alloca_scope.return"() : () -> ()
        }) : () -> ()"""
    out = _words(0)
    run_body("npu1", body, {"out": out})
    assert out[0] == 3
