"""AMD's whole-array matmul, run from its own bytes, with its cores compiled as ours are.

A design is a folder `<target>_<operands>_<result>_<size>` of what mlir-aie makes of its
`whole_array` example: `physical.mlir`, `insts.bin` and `design.xclbin`.
"""

import re
from functools import partial
from pathlib import Path

from amdaie_flow.binary import xclbin
from amdaie_flow.codegen.cores import compile_cores
from amdaie_flow.emulator import Emulator
from amdaie_passes.dialects.aie import DeviceOp
from amdaie_passes.editing import ops_in
from amdaie_passes.target import target_named
from amdaie_passes.text import parse
from tests.codegen.matmuls import Matmul
from tools.benchmark.gemm import Gemm
from tools.benchmark.running import Run, machine_timing

_DECLARATION = re.compile(r"func.func private @(\w+)\((.*)\) attributes .*")
_BLOCKS = {("npu2", "bf16"): (4, 8, 8)}
"""AMD's kernel multiplies other blocks than ours in these cases."""


def design_in(folder: Path, gemm: Gemm, target: str) -> Path:
    return folder / f"{target}_{gemm.element}_{gemm.result}_{gemm.m}"


def run_peer(design: Path, gemm: Gemm, target: str, machine: str | None = None) -> Run:
    timing = machine_timing(target, machine)
    source = design / "physical.mlir"
    text = _DECLARATION.sub(partial(_define, gemm, target), source.read_text())
    (device,) = ops_in(parse(text, str(source)), DeviceOp)
    npu = Emulator(target, _timing=timing)
    npu.configure(xclbin.decode((design / "design.xclbin").read_bytes()).pdi, compile_cores(device))
    operands = gemm.operands()
    counters = npu.execute((design / "insts.bin").read_bytes(), operands)
    gemm.check(operands)
    return Run.of(target, timing, gemm.macs, [counters])


def _define(gemm: Gemm, target: str, declaration: re.Match[str]) -> str:
    """A body for either of the two functions that the design links with."""
    name, types = declaration[1], declaration[2].split(", ")
    if name.startswith("zero"):
        zero = "0" if gemm.result.startswith("i") else "0.0"
        return f"""func.func private @{name}(%c: {types[0]}) {{
            %zero = arith.constant {zero} : {gemm.result}
            linalg.fill ins(%zero : {gemm.result}) outs(%c : {types[0]})
            func.return
        }}"""

    (m, k), (_, n), _ = (map(int, re.findall(r"(\d+)x", each)) for each in types)
    mac = target_named(target).mac_shapes[gemm.element]
    r, s, t = _BLOCKS.get((target, gemm.element), (mac.m, mac.k, mac.n))
    shapes = [(m // r, k // s, r, s), (k // s, n // t, s, t), (m // r, n // t, r, t)]
    elements = (gemm.element, gemm.element, gemm.result)
    blocked = [
        f"memref<{'x'.join(map(str, x))}x{e}>" for x, e in zip(shapes, elements, strict=True)
    ]
    casts = (
        f"%{x}_blocks = memref.reinterpret_cast %{x} to offset: [0], sizes: {[a, b, c, d]},"
        f" strides: {[b * c * d, c * d, d, 1]} : {flat} to {blocks}"
        for x, (a, b, c, d), flat, blocks in zip("abc", shapes, types, blocked, strict=True)
    )
    kernel = Matmul(target, gemm.element, (m, k, n), "row_major_blocks", gemm.result)
    return f"""{kernel.function(*blocked)}
        func.func private @{name}(%a: {types[0]}, %b: {types[1]}, %c: {types[2]}) {{
            {" ".join(casts)}
            %no = arith.constant false
            func.call @matmul(%a_blocks, %b_blocks, %c_blocks, %no)
                : ({", ".join(blocked)}, i1) -> ()
            func.return
        }}"""
