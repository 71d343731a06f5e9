import numpy as np
import pytest

from amdaie_flow.codegen.llvm import movement
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.checker import unlisted_ops
from amdaie_flow.codegen.llvm.loops import grid_loop
from amdaie_flow.codegen.llvm.routine import program_text
from amdaie_flow.codegen.llvm.types import I8, I16, I32, I64, bytes_of, vector, vector_of_bits
from amdaie_passes.target import TARGETS
from tests.emulator.core.harness import run_core

SOURCE = np.arange(128, dtype=np.uint8)

each_target = pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)


def _run(target, emit, size):
    """`emit` reads SOURCE, and writes the `size` bytes that come back."""
    builder, out = Builder(target, "main"), np.zeros(size, np.uint8)
    emit(builder, builder.external("source", SOURCE.size, 64), builder.external("out", size, 64))
    ir = program_text(target, [builder.finish()])
    assert unlisted_ops(ir) == []
    run_core(target, ir, {"source": SOURCE.copy(), "out": out})
    return out


@each_target
def test_every_shuffle_mode_transposes_the_matrix_that_it_is_listed_for(target):
    matrices = movement._MODES[target.isa]
    counts = [-(-bits * rows * columns // 512) for bits, rows, columns in matrices]

    def emit(builder, source, out):
        halves = [builder.load(vector(64, I8), source + start) for start in (0, 64)]
        results = [
            result
            for matrix, count in zip(matrices, counts, strict=True)
            for result in movement.transpose(builder, halves[:count], *matrix)
        ]
        for index, result in enumerate(results):
            builder.store(result, out + 64 * index)

    expected = [
        SOURCE[: 64 * count].reshape(-1, rows, columns, bits // 8).swapaxes(1, 2).ravel()
        for (bits, rows, columns), count in zip(matrices, counts, strict=True)
    ]
    np.testing.assert_array_equal(_run(target, emit, 64 * sum(counts)), np.concatenate(expected))


@each_target
@pytest.mark.parametrize(("element", "bits"), [(I8, 256), (I32, 512), (I64, 512)], ids=str)
def test_parts_join_in_any_order(target, element, bits):
    def emit(builder, source, out):
        parts = movement.split(builder, builder.load(vector_of_bits(1024, element), source), bits)
        builder.store(movement.join(builder, parts[::-1]), out)

    expected = SOURCE.reshape(-1, bits // 8)[::-1].ravel()
    np.testing.assert_array_equal(_run(target, emit, 128), expected)


@each_target
@pytest.mark.parametrize("element", [I8, I16, I32], ids=str)
def test_splats(target, element):
    def emit(builder, source, out):
        builder.store(movement.splat(builder, builder.load(element, source + 124)), out)

    expected = np.resize(SOURCE[124:][: bytes_of(element)], 64)
    np.testing.assert_array_equal(_run(target, emit, 64), expected)


@pytest.mark.parametrize(("outer", "inner"), [(1, 1), (1, 5), (5, 1), (3, 5)])
def test_a_grid_walks_as_two_loops_would(outer, inner):
    def emit(builder, source, out):
        with grid_loop(builder, outer, inner) as grid:
            word = builder.load(I32, grid.walk(source, 4, 4 * outer))
            builder.store(word, grid.walk(out, 4 * inner, 4))

    expected = SOURCE[: 4 * outer * inner].reshape(inner, outer, 4).swapaxes(0, 1).ravel()
    np.testing.assert_array_equal(_run(TARGETS[0], emit, expected.size), expected)
