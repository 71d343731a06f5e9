"""A matmul's program: each core sums a tile along K, and sends its epilogue out strip by strip."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import ceil

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from amdaie_passes.building import Number, type_of
from amdaie_passes.dialects.amdaie import Bfp16MatmulOp, CodesUnpackOp
from amdaie_passes.kernels.matmul.cost import Estimate
from amdaie_passes.kernels.matmul.kernel import Matmul
from amdaie_passes.kernels.matmul.padding import RaggedK, masked_dimensions
from amdaie_passes.kernels.matmul.plan import MatmulPlan, Resident, ResultTiling
from amdaie_passes.kernels.matmul.wiring import repeat_count, tilings
from amdaie_passes.patterns.polynomial import Polynomial
from amdaie_passes.target.timing import timing_of
from amdaie_passes.tile import Builder, Core, loop_sizes, strips
from amdaie_passes.weight_formats import BlockFloatFormat


def emit(array: Builder, matmul: Matmul, plan: MatmulPlan) -> None:
    sizes = loop_sizes(array, matmul.operands)
    lhs_tiling, rhs_tiling, *tiles_of_others = tilings(matmul, plan)
    lhs = lhs_tiling.stage(array, sizes, masked_dimensions(matmul.lhs))
    if packed := matmul.packed:
        rhs = packed.stage(array, sizes, packed.in_bytes(plan.block[2], plan.k_stride))
    else:
        rhs = rhs_tiling.stage(array, sizes, masked_dimensions(matmul.rhs))
    others = [tiling.stage(array, sizes, (0, 1, 2)) for tiling in tiles_of_others]
    operands = {stream.name: others.pop(0) for stream in array.wiring.extra_inputs}
    results = others
    runs = array.count(lhs.sizes[2 if matmul.lhs.k_contiguous else 1], plan.k_stride)
    steps = array.parameter(runs * (plan.k_run // plan.k), "k_steps")
    ragged = RaggedK.of(array, matmul, plan, sizes, runs)
    counts = [*map(array.count, results[0].sizes, plan.block)]
    order = (0, 2, 1) if plan.resident == Resident.RHS else (0, 1, 2)
    estimate = Estimate(matmul, plan, timing_of(matmul.target))
    cycles = runs * ceil(estimate.cycles / estimate.waves / estimate.k_runs)

    with array.waves([counts[axis] for axis in order], cycles) as wave:
        batch, row, column = (
            wave[axis] * size for axis, size in zip(order, plan.block, strict=True)
        )

        def in_result(core: Mapping[str, int], shift: Number = 0) -> tuple[Number, Number, Number]:
            along_n = core["n_column"] * plan.rows_along_n + core["n_row"]
            return (
                batch + core["batch"],
                row + core["m"] * plan.m,
                column + along_n * plan.n + shift,
            )

        def in_operand(name: str, run: Number, core: Mapping[str, int]) -> tuple[Number, ...]:
            (b, i, j), k = (
                in_result(core),
                Polynomial.of(run) * plan.k_stride + core["k"] * plan.k_run,
            )
            if name == "lhs":
                return b, *matmul.lhs.oriented(i, k)
            return b, *(packed.in_bytes(j, k) if packed else matmul.rhs.oriented(j, k))

        streamed = {"lhs": lhs, "rhs": rhs}
        if plan.resident != Resident.NEITHER:
            name, repeats = Resident(plan.resident).name.lower(), int(repeat_count(matmul, plan))
            is_new = array.apply(lambda i: i // repeats - (i - 1) // repeats, wave[-1], "is_new")
            with array.loop(0, runs * is_new, "run") as run:
                array.fetch(name, streamed.pop(name), partial(in_operand, name, run))
        with array.loop(0, runs, "run") as run:
            for name, host in streamed.items():
                array.fetch(name, host, partial(in_operand, name, run))
        for name, host in operands.items():
            array.fetch(name, host, in_result)

        for core in array.cores():
            accumulator = core.private("accumulator")
            with core.loop(0, steps, "k") as step:
                tiles = core.read("lhs"), core.read("rhs"), accumulator
                if ragged is not None:
                    ragged.clear(core, *tiles[:2], steps - step)
                is_first = core.value(arith.CmpiOp(step, core.index(0), "eq"), "is_first")
                _multiply(core, matmul, *tiles, is_first)
            core.sum_along_cascade(accumulator, "received")
            if core.is_last:
                _epilogue(core, matmul, plan, [accumulator, *map(core.read, operands)])

        for result, host in zip(matmul.results, results, strict=True):
            objects = result.element_bytes // plan.result_bytes
            with array.repeat(objects) as part:
                shift = Polynomial.of(part) * (plan.n // objects)
                array.store("result", host, partial(in_result, shift=shift))


def _multiply(
    core: Core,
    matmul: Matmul,
    lhs: SSAValue,
    rhs: SSAValue,
    accumulator: SSAValue,
    is_first: SSAValue,
) -> None:
    format = matmul.weight_format
    if isinstance(format, BlockFloatFormat):
        core.run(Bfp16MatmulOp, lhs, rhs, accumulator, is_first)
        return
    if format:
        blocks, rhs = rhs, core.private("unpacked")
        core.run(CodesUnpackOp, blocks, rhs, **CodesUnpackOp.properties_of(format))
    core.matmul("matmul", matmul.microkernel, lhs, rhs, accumulator, from_zero=is_first)


def _epilogue(core: Core, matmul: Matmul, plan: MatmulPlan, inputs: list[SSAValue]) -> None:
    for position, result in enumerate(matmul.results):
        objects = plan.n * result.element_bytes // (plan.result_strips * matmul.mac.n)
        with core.loop(0, objects // plan.result_bytes) as number:
            result_object(core, matmul, plan, position, inputs, number)


def result_object(
    core: Core,
    matmul: Matmul,
    plan: ResultTiling,
    position: int,
    inputs: Sequence[SSAValue],
    number: Number,
    memory: SSAValue | None = None,
) -> None:
    """Fill one object of a result: `memory`, or else the stream's next.

    An object's strips are as many bytes wide for every element type.
    """
    result = matmul.results[position]
    width = matmul.mac.n * plan.result_bytes // result.element_bytes
    columns = plan.result_strips * width
    kind = strips("result", result.type.element_type, plan.m, columns, width).type
    parts = [_columns_of(core, tile, columns, number) for tile in inputs]
    leaving = core.write("result", kind) if memory is None else core.view(memory, kind)
    core.map("epilogue", matmul.epilogue_bodies[position], parts, leaving)


def _columns_of(core: Core, tile: SSAValue, columns: int, number: Number) -> SSAValue:
    """An operand that is one column has a single strip, which goes with all of the result's."""
    *count, rows, width = type_of(tile).get_shape()
    return core.part(tile, (columns // width, rows, width), number) if count else tile
