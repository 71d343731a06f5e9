"""Runs attention's softmax ops on one core, with NumPy doing the two matmuls around them."""

from functools import cache

import numpy as np
from ml_dtypes import bfloat16

from amdaie_flow.emulator.core import RequestKind
from amdaie_passes.target import target_named
from tests.codegen.matmuls import Matmul
from tests.codegen.one_core import compile_body, memref
from tests.emulator.core.harness import run_core

FAR = 2**30
STACK_BYTES = 2048
OPS = {
    "reset": ("accumulator", "rows"),
    "step": ("scores", "probs", "accumulator", "rows"),
    "send": ("accumulator", "rows"),
    "merge": ("accumulator", "rows"),
    "invert": ("rows",),
    "normalize": ("accumulator", "rows", "output"),
}


def to_strips(matrix, width):
    return matrix.reshape(len(matrix), -1, width).transpose(1, 0, 2)


def from_strips(strips):
    return strips.transpose(1, 0, 2).reshape(strips.shape[1], -1)


def _buffers(target, queries, keys, width, output):
    columns = target_named(target).mac_shapes["bf16"].n
    return {
        "scores": np.full((keys // columns, queries, columns), np.nan, np.float32),
        "probs": np.full((keys // 8, queries, 8), np.nan, bfloat16),
        "accumulator": np.full((width // columns, queries, columns), np.nan, np.float32),
        "rows": np.full((2, queries, columns), np.nan, np.float32),
        "output": np.full((width // columns, queries, columns), np.nan, output),
        "band": np.zeros(3, np.int32),
    }


@cache
def compile_op(op, attributes, target, *tile):
    """A core that calls a function with just `op`, and the names of its buffers."""
    buffers = _buffers(target, *tile)
    names = [f"%{name}" for name in OPS[op]]
    types = [memref(buffers[name]) for name in OPS[op]]
    line = f"amdaie.softmax.{op} ({', '.join(names)}) BAND {{{attributes}}} : {', '.join(types)}"
    line = line.replace("BAND", "band(%i0, %i1) keys(%i2)" if op == "step" else "")
    body = ""
    for index in range(3 if op == "step" else 0):
        body += f"%w{index} = memref.load %band[%c{index}] : memref<3xi32>\n"
        body += f"%i{index} = arith.index_cast %w{index} : i32 to index\n"
        names.append(f"%i{index}")
        types.append("index")
    parameters = ", ".join(f"{name}: {type}" for name, type in zip(names, types, strict=True))
    function = f"func.func private @{op}({parameters}) {{\n{line}\nfunc.return\n}}"
    body += f"func.call @{op}({', '.join(names)}) : ({', '.join(types)}) -> ()"
    program, used = compile_body(
        target, body, buffers, before=function.replace("%", "%in_"), stack=STACK_BYTES
    )
    names = {id(array): name for name, array in buffers.items()}
    return program, {symbol: names[id(array)] for symbol, array in used.items()}


class SoftmaxCore:
    """Each method runs one op. `cycles` has the derated cycles of each op's last run."""

    def __init__(
        self, target, queries, keys, width, *, scale=1.0, fast=False, output=np.float32, **options
    ):
        self._shape = (target, queries, keys, width, output)
        self._scale = f"scale = {scale:.9e} : f32"
        self._fast, self._options = fast, options
        self.buffers = _buffers(*self._shape)
        self.cycles, self.programs = {}, {}
        self._run("reset")

    def step(self, scores, values=None, lowest=-FAR, highest=FAR, keys=FAR):
        """Returns the probs, and adds their matmul with `values` to the accumulator."""
        columns = self.buffers["scores"].shape[2]
        self.buffers["scores"][...] = to_strips(scores, columns)
        self.buffers["band"][...] = lowest, highest, keys
        self._run("step", self._scale + ", fast" * self._fast)
        probs = from_strips(self.buffers["probs"]).astype(np.float32)
        if values is not None:
            self.buffers["accumulator"] += to_strips(probs @ values, columns)
        return probs

    def merge(self, other):
        puts = other._run("send").requests
        words = [put.data for put in puts if put.kind is RequestKind.CASCADE_PUT]
        gets = self._run("merge", self._scale, cascade=words).requests
        assert sum(get.kind is RequestKind.CASCADE_GET for get in gets) == len(words)

    def finish(self, nan_if_empty=False):
        self._run("invert", "nan_if_empty" * nan_if_empty)
        self._run("normalize")
        return from_strips(self.buffers["output"]).astype(np.float64)

    def _run(self, op, attributes="", **options):
        program, names = compile_op(op, attributes, *self._shape)
        buffers = {symbol: self.buffers[name] for symbol, name in names.items()}
        run = run_core(self._shape[0], program, buffers, **self._options, **options)
        self.cycles[op], self.programs[op] = run.derated_cycles, program
        return run


def routine_bytes(target, program):
    """Estimate its code, without what every program has."""
    return program.code_bytes - compile_body(target, "")[0].code_bytes


def measure(target: str, fast: bool, queries: int, keys: int, width: int) -> dict[str, int]:
    """Return the derated cycles of each of attention's routines, and the softmax ops' size."""
    kind = "bfp16" if fast and target == "npu2" else "bf16"
    stack, figures = max(3072, target_named(target).mac_shapes[kind].stack_bytes), {}
    for name, shape, layout in (
        ("qk_matmul", (queries, width, keys), "transposed_b"),
        ("pv_matmul", (queries, keys, width), "plain"),
    ):
        matmul = Matmul(target, kind, shape, layout, stack=stack)
        figures[name] = matmul.run(*matmul.random_operands())[1].derated_cycles
    core = SoftmaxCore(target, queries, keys, width, scale=width**-0.5, fast=fast, output=bfloat16)
    for name, seen in (("first_step", keys), ("step", keys), ("cut_step", keys - 1)):
        core.step(np.zeros((queries, keys)), keys=seen)
        figures[name] = core.cycles["step"]
    core.merge(core)
    core.finish()
    return figures | {
        "send": core.cycles["send"],
        "merge": core.cycles["merge"],
        "ends": sum(core.cycles[op] for op in ("reset", "invert", "normalize")),
        "program_bytes": sum(routine_bytes(target, each) for each in core.programs.values()),
    }
