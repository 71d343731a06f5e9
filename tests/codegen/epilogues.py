"""Compiles one elementwise generic and runs it on an emulated core."""

from typing import NamedTuple

import numpy as np
from xdsl.dialects.linalg.ops import GenericOp

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.codegen import modes
from amdaie_flow.codegen.elementwise.layout import read_layout
from amdaie_flow.codegen.elementwise.loop import emit as emit_elementwise
from amdaie_flow.codegen.elementwise.vector_math.ints import Ints
from amdaie_flow.codegen.elementwise.vector_math.lanes import Lanes
from amdaie_flow.codegen.elementwise.vector_math.packed import Packed
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.checker import unlisted_ops
from amdaie_flow.codegen.llvm.loops import counted_loop
from amdaie_flow.codegen.llvm.routine import program_text
from amdaie_flow.codegen.llvm.sizes import Sizes
from amdaie_passes.target import target_named
from amdaie_passes.text import parse
from tests.codegen.one_core import DTYPES, memref
from tests.emulator.core.harness import OWN_MEMORY, run_core

BF16 = DTYPES["bf16"]
SIZE = 2048


class Outcome(NamedTuple):
    results: list
    ir: str
    cycles: int
    """They are derated."""
    sizes: Sizes


def run_code(target, buffers, emit, *, hardware_floats=True, scratch=4096):
    """`emit(builder, addresses)` writes the program. The buffers are updated in place."""
    builder = Builder(target_named(target), "main", spare_stack=scratch)
    modes.set_modes(builder)
    named = {f"buffer{index}": array for index, array in enumerate(buffers)}
    emit(builder, [builder.external(name, array.nbytes, 64) for name, array in named.items()])
    routine = builder.finish()
    ir = program_text(builder.target, [routine])
    assert unlisted_ops(ir) == []
    symbols, top = {}, OWN_MEMORY + 2**16
    for name, array in named.items():
        symbols[name] = top = top - array.nbytes - -array.nbytes % 64
    program = CoreProgram(ir, symbols, top - OWN_MEMORY)
    run = run_core(target, program, named, hardware_floats=hardware_floats)
    return ir, run.derated_cycles, routine.sizes


def run_lanes(target, count, compute, inputs, dtype, **options):
    """Apply `compute`, from `Ints` to `Ints`, to `count` elements of the inputs at a time."""
    arrays = [*inputs, np.zeros(inputs[0].size, dtype)]

    def emit(builder, addresses):
        lanes = Lanes(builder, count)
        with counted_loop(builder, arrays[0].size // count) as loop:
            places = zip(addresses, arrays, strict=True)
            *sources, end = (loop.walk(at, count * array.itemsize) for at, array in places)
            widths = [8 * array.itemsize for array in inputs]
            operands = [
                Ints(lanes, width, Packed.load(builder, at, count * width))
                for at, width in zip(sources, widths, strict=True)
            ]
            compute(*operands).packed.store(end)

    run_code(target, arrays, emit, **options)
    return arrays[-1]


def run_generic(target, body, inputs, results, maps, **options):
    """In `body`, the inputs are %a, %b and so on, and the results' old values %old0, %old1."""
    arrays = [*inputs, *results]
    names = [*"abcdefg"[: len(inputs)], *(f"old{index}" for index in range(len(results)))]
    types = [memref(array) for array in arrays]
    elements = [type.rsplit("x", 1)[1][:-1] for type in types]

    def operands(indices):
        values = ", ".join(f"%memory{index}" for index in indices)
        return f"({values} : {', '.join(types[index] for index in indices)})"

    parameters = ", ".join(f"%memory{index}: {type}" for index, type in enumerate(types))
    arguments = ", ".join(f"%{name}: {type}" for name, type in zip(names, elements, strict=True))
    iterators = ", ".join(['"parallel"'] * arrays[0].ndim)
    text = f"""func.func @epilogue({parameters}) {{
      linalg.generic {{indexing_maps = [{", ".join(f"affine_map<{each}>" for each in maps)}],
                      iterator_types = [{iterators}]}}
          ins{operands(range(len(inputs)))} outs{operands(range(len(inputs), len(arrays)))} {{
      ^bb0({arguments}):
        {body}
      }}
      return
    }}"""
    generic = next(op for op in parse(text, "epilogue.mlir").walk() if isinstance(op, GenericOp))

    def emit(builder, addresses):
        emit_elementwise(builder, generic, read_layout(generic), addresses)

    return Outcome(results, *run_code(target, arrays, emit, **options))


def run_flat(target, body, inputs, *result_types, **options):
    """`body` leaves its results in %r0, %r1 and so on."""
    results = [np.zeros(inputs[0].shape, DTYPES[name]) for name in result_types]
    dimensions = ", ".join(f"d{axis}" for axis in range(inputs[0].ndim))
    maps = [f"({dimensions}) -> ({dimensions})"] * (len(inputs) + len(results))
    yielded = ", ".join(f"%r{index}" for index in range(len(results)))
    body += f"\nlinalg.yield {yielded} : {', '.join(result_types)}"
    return run_generic(target, body, inputs, results, maps, **options)


def every_pair(values, dtype):
    values = np.array(values).astype(dtype)
    return np.repeat(values, len(values)), np.tile(values, len(values))


def with_edges(edges, random):
    """`random`, starting with `edges`."""
    random[: len(edges)] = edges
    return random


def spread(rng, low, high, size=SIZE):
    """Floats of either sign, with binary exponents uniform from `low` to `high`."""
    return (rng.choice([-1, 1], size) * 2.0 ** rng.uniform(low, high, size)).astype(np.float32)


def assert_same(actual, expected):
    """NaNs are equal, and so are the two zeros."""
    np.testing.assert_array_equal(actual.astype(np.float64), np.asarray(expected, np.float64))


# As IREE leaves them after a product, from PyTorch and from JAX.
BIASED = """%t = arith.truncf %a : f32 to bf16
%x = arith.addf %t, %b : bf16
"""
RELU = f"""{BIASED}%zero = arith.constant 0.0 : bf16
%above = arith.cmpf ugt, %x, %zero : bf16
%r0 = arith.select %above, %x, %zero : bf16"""
SILU = f"""{BIASED}%one = arith.constant 1.0 : bf16
%0 = arith.negf %x : bf16
%1 = math.exp %0 : bf16
%2 = arith.addf %1, %one : bf16
%3 = arith.divf %one, %2 : bf16
%r0 = arith.mulf %3, %x : bf16"""
ERF_GELU = f"""{BIASED}%root = arith.constant 1.41421354 : f32
%one = arith.constant 1.0 : f32
%half = arith.constant 0.5 : f32
%0 = arith.extf %x : bf16 to f32
%1 = arith.divf %0, %root : f32
%2 = math.erf %1 : f32
%3 = arith.addf %2, %one : f32
%4 = arith.mulf %3, %half : f32
%5 = arith.mulf %0, %4 : f32
%r0 = arith.truncf %5 : f32 to bf16"""
TANH_GELU = f"""{BIASED}%cubic = arith.constant 4.467770e-02 : bf16
%slope = arith.constant 7.968750e-01 : bf16
%one = arith.constant 1.0 : bf16
%half = arith.constant 0.5 : bf16
%0 = arith.mulf %x, %x : bf16
%1 = arith.mulf %0, %x : bf16
%2 = arith.mulf %1, %cubic : bf16
%3 = arith.addf %x, %2 : bf16
%4 = arith.mulf %3, %slope : bf16
%5 = math.tanh %4 : bf16
%6 = arith.addf %5, %one : bf16
%7 = arith.mulf %6, %half : bf16
%r0 = arith.mulf %x, %7 : bf16"""
REQUANTISE = """%scale = arith.constant 7.32421875E-4 : f32
%zero_point = arith.constant 5.0 : f32
%least = arith.constant -128.0 : f32
%most = arith.constant 127.0 : f32
%0 = arith.addi %a, %b : i32
%1 = arith.sitofp %0 : i32 to f32
%2 = arith.mulf %1, %scale : f32
%3 = math.roundeven %2 : f32
%4 = arith.subf %3, %zero_point : f32
%5 = arith.cmpf ult, %4, %least : f32
%6 = arith.select %5, %least, %4 : f32
%7 = arith.cmpf ugt, %6, %most : f32
%8 = arith.select %7, %most, %6 : f32
%r0 = arith.fptosi %8 : f32 to i8"""
TOSA_RESCALE = """%multiplier = arith.constant 1234567890 : i64
%half = arith.constant 549755813888 : i64
%up = arith.constant 1073741824 : i64
%down = arith.constant -1073741824 : i64
%shift = arith.constant 40 : i64
%zero = arith.constant 0 : i32
%0 = arith.addi %a, %b : i32
%1 = arith.extsi %0 : i32 to i64
%2 = arith.muli %1, %multiplier : i64
%3 = arith.addi %2, %half : i64
%4 = arith.cmpi sge, %0, %zero : i32
%5 = arith.select %4, %up, %down : i64
%6 = arith.addi %5, %3 : i64
%7 = arith.shrsi %6, %shift : i64
%r0 = arith.trunci %7 : i64 to i32"""
