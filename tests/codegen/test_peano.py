import io
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from amdaie_flow.binary.elf import program_writes
from amdaie_flow.codegen.peano import find_peano, require_peano
from amdaie_flow.codegen.peano.limits import check_limits
from amdaie_flow.codegen.peano.linker_script import STACK_SYMBOL, linker_script
from amdaie_passes.control.instructions import BlockWrite
from amdaie_passes.errors import Error
from amdaie_passes.target import Tile, target_named
from tests.codegen import stand_in_peano
from tests.codegen.one_core import compile_body

NPU1 = target_named("npu1")
FIRST, SECOND, THIRD = Tile(0, 2), Tile(0, 3), Tile(1, 2)

_FUNCTIONS = """
func.func private @inner(%x: memref<4xi32>) {
  %seven = arith.constant 7 : i32
  linalg.fill ins(%seven : i32) outs(%x : memref<4xi32>)
  func.return
}
func.func private @outer(%x: memref<4xi32>) {
  func.call @inner(%x) : (memref<4xi32>) -> ()
  func.return
}"""


@pytest.fixture(scope="module")
def program():
    body = "func.call @outer(%a) : (memref<4xi32>) -> ()"
    return compile_body("npu1", body, {"a": np.zeros(4, np.int32)}, before=_FUNCTIONS)[0]


@pytest.fixture(autouse=True)
def clean_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("PEANO_INSTALL_DIR", raising=False)
    monkeypatch.setattr(sys, "path", [str(tmp_path / "site-packages")])


def _peano(tmp_path, **settings):
    return require_peano(stand_in_peano.install(tmp_path / "peano", **settings))


def _runs(peano):
    return Counter((peano.directory / "runs").read_text().split())


def test_a_directory_beats_the_variable_which_beats_the_wheel(tmp_path, monkeypatch):
    assert find_peano() is None
    wheel = stand_in_peano.install(tmp_path / "site-packages" / "llvm-aie")
    assert find_peano().directory == wheel
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(stand_in_peano.install(tmp_path / "variable")))
    assert find_peano().directory == tmp_path / "variable"
    assert find_peano(stand_in_peano.install(tmp_path / "given")).directory == tmp_path / "given"


def test_a_missing_peano_says_what_to_do(tmp_path, monkeypatch):
    with pytest.raises(Error, match=r"install the llvm-aie wheel .* or set PEANO_INSTALL_DIR"):
        require_peano()
    with pytest.raises(Error, match=r"--peano names .* has no bin/llc"):
        find_peano(tmp_path)
    monkeypatch.setenv("PEANO_INSTALL_DIR", str(tmp_path))
    with pytest.raises(Error, match=r"PEANO_INSTALL_DIR names .* has no bin/llc"):
        find_peano()


def test_what_a_core_loads_is_its_program(tmp_path, program):
    elf = _peano(tmp_path).link(NPU1, {FIRST: program})[FIRST]
    (load,) = (write for write in program_writes(NPU1, FIRST, elf) if isinstance(write, BlockWrite))
    loaded = stand_in_peano.program_of(np.array(load.words, "<u4").tobytes())
    assert (loaded.ir, loaded.symbols) == (program.ir, program.symbols)


def test_each_distinct_program_is_built_once_and_then_cached(tmp_path, program):
    moved = replace(program, symbols={"buffer0": 0x78000})
    programs, peano = {FIRST: program, SECOND: program, THIRD: moved}, _peano(tmp_path)
    elfs = peano.link(NPU1, programs)
    assert elfs[FIRST] == elfs[SECOND] != elfs[THIRD]
    assert _runs(peano) == {"llc": 1, "clang": 2, "llvm-readelf": 2}
    assert peano.link(NPU1, programs) == elfs
    assert _runs(peano)["clang"] == 2


def test_a_damaged_entry_or_a_new_peano_builds_again(tmp_path, program):
    peano = _peano(tmp_path)
    elfs = peano.link(NPU1, {FIRST: program})
    (entry,) = (tmp_path / "cache/amdaie-flow/cores").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert peano.link(NPU1, {FIRST: program}) == elfs
    with (peano.directory / "bin/llc").open("a") as llc:
        llc.write("\n")
    peano.link(NPU1, {FIRST: program})
    assert _runs(peano)["llc"] == 3


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, program):
    (tmp_path / "cache").write_text("a file, not a folder")
    assert _peano(tmp_path).link(NPU1, {FIRST: program})[FIRST].startswith(b"\x7fELF")


def test_too_much_code_is_refused(tmp_path, program):
    with pytest.raises(Error, match=r"core \(0, 2\) takes 1\d{4} bytes, but a core holds 16384"):
        _peano(tmp_path, extra_code_bytes=16384).link(NPU1, {FIRST: program})


def test_frames_add_up_along_the_calls(tmp_path, program):
    peano = _peano(tmp_path, frame_bytes=320)
    with pytest.raises(Error, match=r"needs 1088 bytes of stack, .* stack_size of 1024"):
        peano.link(NPU1, {FIRST: program})
    assert FIRST in peano.link(NPU1, {FIRST: replace(program, stack_bytes=1088)})


@pytest.mark.parametrize(
    ("wheel", "banner", "fault"),
    [
        ("21.0.0.2026062401+x", "clang version 21.0.0", "reads registers too early"),
        (None, "clang version 21.0.0 (llvm-aie 55604435ab)", "crashes on loops of one block"),
    ],
)
def test_a_build_that_is_known_to_fail_is_refused(tmp_path, program, wheel, banner, fault):
    folder = stand_in_peano.install(tmp_path / "llvm-aie", banner=banner)
    if wheel:
        (tmp_path / f"llvm_aie-{wheel}.dist-info").mkdir()
    with pytest.raises(Error, match=rf"{fault} .* such as 22.0.0.2026092101"):
        require_peano(folder).link(NPU1, {FIRST: program})


def test_an_old_peano_gets_a_warning_and_only_the_flags_that_it_has(tmp_path, program):
    peano = _peano(tmp_path, banner="clang version 19.0.0", can_stop_folding=False)
    with pytest.warns(UserWarning, match="has version 19, and those before 21 may not"):
        assert FIRST in peano.link(NPU1, {FIRST: program})


def test_a_failing_tool_is_quoted(tmp_path, program):
    with pytest.raises(Error, match=r"(?s)llc failed on .* core \(0, 2\).*cannot select"):
        _peano(tmp_path).link(target_named("npu2"), {FIRST: program})


def test_linking_needs_no_xdsl():
    code = "import sys, amdaie_flow.codegen.peano; sys.exit('xdsl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


_START = """
declare void @main()
define void @__start() { call void @main()  ret void }
"""
_MAIN = """
@buffer0 = external global i32
@counter = global i32 5
define void @main() {
  %slot = alloca [1000 x i8]
  store volatile ptr %slot, ptr @buffer0
  store volatile i32 1, ptr @counter
  ret void
}
"""


@pytest.mark.skipif(
    not shutil.which("ld.lld-19") or not shutil.which("llc-19"), reason="no LLVM 19"
)
def test_the_script_and_the_limits_hold_with_the_real_linker(tmp_path, program):
    """On RISC-V, since Peano's linker and readelf are LLVM's own."""

    def run(*command, text=None):
        options = {"cwd": tmp_path, "capture_output": True, "text": True, "check": True}
        return subprocess.run(command, input=text, **options).stdout

    for name, text in (("crt0.o", _START), ("core.o", _MAIN)):
        flags = "--function-sections", "--filetype=obj", "--stack-size-section"
        run("llc-19", "--mtriple=riscv32", *flags, "-o", name, text=text)
    (tmp_path / "core.ld").write_text(linker_script(program.symbols).replace(".data*", ".*data*"))
    run("ld.lld-19", "core.o", "crt0.o", "--gc-sections", "-T", "core.ld", "-o", "core.elf")
    elf, frames = (
        (tmp_path / "core.elf").read_bytes(),
        run("llvm-readelf-19", "--stack-sizes", "core.elf"),
    )

    table = ELFFile(io.BytesIO(elf)).get_section_by_name(".symtab")
    symbols = {symbol.name: symbol["st_value"] for symbol in table.iter_symbols()}
    placed = [symbols[name] for name in ("__start", "counter", STACK_SYMBOL, "buffer0")]
    assert placed == [0, 0x70000, 0x70040, 0x70400]
    with pytest.raises(Error, match="needs 1200 bytes of stack"):
        check_limits(NPU1, FIRST, replace(program, ir=_MAIN), elf, frames)
