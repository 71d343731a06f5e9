"""Runs Peano's tools, with the flags of iree-amd-aie. There is no `opt`: see `llvm.op_table`."""

import shutil
import subprocess
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.codegen.peano import cache
from amdaie_flow.codegen.peano.limits import check_limits
from amdaie_flow.codegen.peano.linker_script import linker_script
from amdaie_flow.codegen.peano.versions import check_version
from amdaie_passes.errors import Error
from amdaie_passes.target import Target, Tile

_TOOLS = ("llc", "clang", "llvm-readelf")
_COMPILE_FLAGS = ("-O2", "--function-sections", "--filetype=obj", "--stack-size-section")
_LINK_FLAGS = ("-Wl,--gc-sections", "-Wl,--orphan-handling=warn")
_NO_FOLDING = "--aie-disable-fold-imm"
"""On aie2, that folding lets a move read a broadcast too early (Xilinx/mlir-air#1684)."""
_TIMEOUT_SECONDS = 600
_LINES_OF_A_FAILURE = 20


@dataclass(frozen=True)
class Peano:
    directory: Path

    def missing_tools(self) -> list[str]:
        return [tool for tool in _TOOLS if self._path(tool) is None]

    def link(self, target: Target, programs: Mapping[Tile, CoreProgram]) -> dict[Tile, bytes]:
        """Return an ELF file for each core. Equal programs are built once, and kept on disk."""
        check_version(self.directory, self._banner, target.isa)
        keys = {tile: self._key(target, program) for tile, program in programs.items()}
        first_with_key = {key: tile for tile, key in sorted(keys.items(), reverse=True)}
        elfs = {key: elf for key in first_with_key if (elf := cache.read(key)) is not None}
        pending = sorted(tile for key, tile in first_with_key.items() if key not in elfs)
        first_with_ir = {programs[tile].ir: tile for tile in reversed(pending)}
        with TemporaryDirectory(prefix="amdaie-") as folder, ThreadPoolExecutor() as pool:
            objects = {
                ir: pool.submit(self._compile, target, tile, ir, Path(folder))
                for ir, tile in first_with_ir.items()
            }
            links = {
                tile: pool.submit(
                    self._link, target, tile, programs[tile], objects[programs[tile].ir].result()
                )
                for tile in pending
            }
            for tile, link in links.items():
                elfs[keys[tile]] = link.result()
                cache.write(keys[tile], link.result())
        return {tile: elfs[key] for tile, key in keys.items()}

    @cached_property
    def _banner(self) -> str:
        return self._run(None, "clang", "--version")

    @cached_property
    def _llc_options(self) -> list[str]:
        return self._run(None, "llc", "--help-hidden").split()

    def _compile(self, target: Target, tile: Tile, ir: str, folder: Path) -> Path:
        source = folder / f"core_{tile.column}_{tile.row}.ll"
        source.write_text(ir, encoding="utf-8")
        output = source.with_suffix(".o")
        flags = [*_COMPILE_FLAGS]
        if target.isa == "aie2" and _NO_FOLDING in self._llc_options:  # Not every build has it.
            flags.append(_NO_FOLDING)
        self._run(tile, "llc", source, f"--march={target.isa}", *flags, "-o", output)
        return output

    def _link(self, target: Target, tile: Tile, program: CoreProgram, code: Path) -> bytes:
        output = code.with_name(f"core_{tile.column}_{tile.row}.elf")
        script = output.with_suffix(".ld")
        script.write_text(linker_script(program.symbols), encoding="utf-8")
        # Through clang, which brings in the start-up code and the C library.
        triple = f"--target={target.isa}-none-unknown-elf"
        self._run(tile, "clang", code, triple, *_LINK_FLAGS, f"-Wl,-T,{script}", "-o", output)
        frames = self._run(tile, "llvm-readelf", "--stack-sizes", output)
        elf = output.read_bytes()
        check_limits(target, tile, program, elf, frames)
        return elf

    def _run(self, tile: Tile | None, tool: str, *arguments: str | Path) -> str:
        path = self._path(tool) or tool
        task = f"the program of core {tile}" if tile else str(arguments[0])
        try:
            done = subprocess.run(
                [path, *arguments],
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Error(f"cannot run Peano's {tool} on {task}: {error}") from None
        if done.returncode != 0:
            said = "\n".join(done.stderr.splitlines()[:_LINES_OF_A_FAILURE])
            raise Error(f"{path} failed on {task}, with status {done.returncode}:\n{said}")
        return done.stdout

    def _path(self, tool: str) -> str | None:
        return shutil.which(tool, path=self.directory / "bin")

    def _key(self, target: Target, program: CoreProgram) -> str:
        tools = [Path(path).resolve() for path in map(self._path, _TOOLS) if path]
        return cache.key(
            [(str(tool), tool.stat().st_size, tool.stat().st_mtime_ns) for tool in tools],
            (target.isa, _COMPILE_FLAGS, _NO_FOLDING, _LINK_FLAGS),
            (program.ir, linker_script(program.symbols), program.stack_bytes),
        )
