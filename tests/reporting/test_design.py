"""What is decoded from a configuration's bytes, against the IR that it was made from."""

import re
from collections import Counter
from functools import cache
from xml.etree import ElementTree

import pytest

from amdaie_flow import backend
from amdaie_flow.codegen.cores import compile_cores
from amdaie_flow.reporting.page.design import design_of
from amdaie_flow.reporting.page.picture import Picture
from amdaie_flow.reporting.page.render import array_svg
from amdaie_passes import pipeline
from amdaie_passes.dialects import aie
from amdaie_passes.editing import ops_in
from amdaie_passes.target import Tile, TileKind
from amdaie_passes.text import parse
from e2e.attentions import Attention, design

PRODUCT = """
func.func @kernel(%a: memref<64x64xi8>, %b: memref<64x64xi8>, %c: memref<64x64xi32>,
                  %y: memref<64x64xi32>) {
  %zero = arith.constant 0 : i32
  %sums = memref.alloc() : memref<64x64xi32>
  linalg.fill ins(%zero : i32) outs(%sums : memref<64x64xi32>)
  linalg.generic {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : memref<64x64xi8>, memref<64x64xi8>) outs(%sums : memref<64x64xi32>) {
  ^bb0(%l: i8, %r: i8, %sum: i32):
    %0 = arith.extsi %l : i8 to i32
    %1 = arith.extsi %r : i8 to i32
    %2 = arith.muli %0, %1 : i32
    %3 = arith.addi %sum, %2 : i32
    linalg.yield %3 : i32
  }
  linalg.generic {
      indexing_maps = [affine_map<(m, n) -> (m, n)>, affine_map<(m, n) -> (m, n)>,
                       affine_map<(m, n) -> (m, n)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%sums, %c : memref<64x64xi32>, memref<64x64xi32>) outs(%y : memref<64x64xi32>) {
  ^bb0(%sum: i32, %addend: i32, %unused: i32):
    %0 = arith.addi %sum, %addend : i32
    linalg.yield %0 : i32
  }
  return
}
"""
TWO_BY_TWO = "rows=2 columns=2 rows_along_m=2 columns_along=0 resident=0"
MODULES = {
    **{
        way: design([PRODUCT], "npu2", (2, 2), connections=way, plan=TWO_BY_TWO)
        for way in ("combine", "packet", "reprogram")
    },
    "cascade": design([Attention(16, 64, 16).kernel()], "npu1", (1, 2), plan="attention.stages=2"),
}
CORES = [Tile(column, row) for column in (0, 1) for row in (2, 3)]


@cache
def compiled(name):
    module = parse(MODULES[name], "design.mlir")
    pipeline.run(module)
    executable = backend.build(module)
    (kernel,), (device,) = executable.kernels, ops_in(module, aie.DeviceOp)
    configuration, rewrites = executable.configurations[0], kernel.program.fixed_instructions
    return design_of(executable.target, configuration, rewrites), device


def reached_cores(streams):
    ends = ([sink.tile for sink in stream.sinks] for stream in streams)
    return sorted(tiles for tiles in ends if tiles[0].kind is TileKind.CORE)


@pytest.mark.parametrize("name", ["combine", "packet", "cascade"])
def test_memory_and_bds_are_those_of_the_ir(name):
    decoded, device = compiled(name)
    memory, bds = Counter(), Counter()
    for buffer in device.ops_of(aie.BufferOp):
        memory[buffer.position] += buffer.size_bytes
    for tile, core in compile_cores(device).items():
        memory[tile] += core.needed_stack_bytes
    for program in device.ops_of(aie.DmaProgramOp):
        bds[program.position] += len(ops_in(program, aie.DmaBdOp))
    assert +Counter({tile: use.memory_bytes for tile, use in decoded.tiles.items()}) == memory
    assert +Counter({tile: use.bds for tile, use in decoded.tiles.items()}) == bds


def test_circuits_broadcast_along_rows_and_columns():
    decoded, _ = compiled("combine")
    a, b, c, d = CORES
    assert reached_cores(decoded.streams) == [[a, b], [a, c], [b, d], [c, d]]
    assert all(stream.packet_id is None for stream in decoded.streams)
    assert {(decoded.tiles[core].inputs, decoded.tiles[core].outputs) for core in CORES} == {(2, 1)}
    assert not decoded.later_streams and not decoded.cascades


def test_each_core_has_a_packet_flow_of_its_own():
    decoded, _ = compiled("packet")
    packets = [stream for stream in decoded.streams if stream.packet_id is not None]
    assert [tiles for tiles in reached_cores(packets) if len(tiles) == 1] == [[c] for c in CORES]


def test_routes_that_the_instruction_stream_sets_up():
    decoded, _ = compiled("reprogram")
    assert reached_cores(decoded.later_streams) == [[core] for core in CORES]


def test_cascades():
    assert compiled("cascade")[0].cascades == [(Tile(0, 2), Tile(1, 2))]


def ends_of(path):
    """Each crossing's first and last point. It always ends with an absolute step, or with `h`."""
    for crossing in path.split("M")[1:]:
        steps = re.findall(r"([A-Za-z])([-\d. ]+)", "M" + crossing)
        start = x, y = tuple(map(float, steps[0][1].split()))
        for command, text in steps[1:]:
            *_, before, last = [0, *map(float, text.split())]
            moves = {"H": (last, y), "V": (x, last), "h": (x + last, y), "C": (before, last)}
            x, y = moves.get(command, (x + before, y + last))
        yield start, (x, y)


@pytest.mark.parametrize("name", MODULES)
def test_wires_are_drawn_unbroken_and_end_at_their_arrowheads(name):
    for wire in Picture(compiled(name)[0]).wires():
        starts, ends = map(set, zip(*ends_of(wire.path), strict=True))
        tips = re.findall(r"M([\d.]+) ([\d.]+)", wire.arrowheads)
        assert len(starts - ends) == 1
        assert ends - starts == {(float(x) - 1, float(y)) for x, y in tips}


def test_the_picture_is_well_formed_svg():
    decoded, _ = compiled("cascade")
    titles = ElementTree.fromstring(array_svg(decoded)).iter("{http://www.w3.org/2000/svg}title")
    kinds = Counter(title.text.split()[0] for title in titles)
    assert kinds == {"Circuit": len(decoded.streams), "Cascade": 1}
