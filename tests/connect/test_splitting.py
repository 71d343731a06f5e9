"""Splitting keeps what each tile and the host receive, as told by a plain model of the copies."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from math import gcd, prod

from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from amdaie_passes.connect.split_for_reuse import SplitForReuse
from amdaie_passes.connect.split_objectfifos import SplitObjectFifos
from amdaie_passes.diagnostics import remarks_to
from amdaie_passes.dialects.amdaie import CoreOp, Level
from amdaie_passes.editing import ops_in
from amdaie_passes.patterns.strided import extent
from amdaie_passes.runner import run_passes
from amdaie_passes.text import parse, to_text

seeded = settings(derandomize=True, deadline=None, max_examples=60, phases=[Phase.generate])

ARGUMENTS = {"base": 3, "pitch": 1000}


@dataclass
class Design:
    """One L2 buffer between the host and some tiles. A walk is (offset, size, stride) triples."""

    shape: tuple
    to_host: bool
    host_walk: list
    l2_walk: list
    tile_walks: list
    columns: int = 1
    steps: int = 1
    """Of the loop over `i`. A tile's offset is a number, or an affine expression in `i`."""

    def text(self):
        l2 = f"memref<{'x'.join(map(str, self.shape))}xi32, 1>"
        host, l1 = "memref<?xi32>", "memref<4xi32, 2>"

        def fifo(name, memory, memref):
            return (
                f"%{name} = amdaie.logicalobjectfifo.from_memref %{memory}, {{}}"
                f" : {memref} -> !amdaie.logicalobjectfifo<{memref}>"
            )

        def copy(*ends):
            ends = ends[::-1] if self.to_host else ends
            sides = [
                f"%{name}" + " ".join(f"[{', '.join(str(d[k]) for d in walk)}]" for k in range(3))
                for name, _, walk in ends
            ]
            types = [f"!amdaie.logicalobjectfifo<{memref}>" for _, memref, _ in ends]
            return f"amdaie.dma_cpy_nd({', '.join(sides)}) : ({', '.join(types)})"

        tiles = []
        for n, ((offset, *first), *others) in enumerate(self.tile_walks):
            walk = [(f"%at{n}", *first), *others]
            tiles += [
                f"%at{n} = affine.apply affine_map<(i) -> ({offset})>(%i)",
                fifo(f"tile{n}", "l1", l1),
                f"%copy{n} = " + copy((f"tile{n}", l1, []), ("l2", l2, walk)),
                f"%x{n} = arith.constant {n % self.columns} : index",
                f"%t{n} = amdaie.tile(%x{n}, %x{n})",
                f"amdaie.core(%t{n}, in : [%base, %base, %copy{n}], out : []) {{ amdaie.end }}",
            ]
        return "\n".join(
            [
                "module attributes {hal.executable.target =",
                '  #hal.executable.target<"a", "b", {num_cols = 8 : i32}>} {',
                f"func.func @f(%memory: {host}, %l1: {l1}, %base: index, %pitch: index) {{",
                f"%buffer = memref.alloc() : {l2}",
                "%back = arith.constant -1 : index",
                fifo("l2", "buffer", l2),
                fifo("host", "memory", host),
                copy(("l2", l2, self.l2_walk), ("host", host, self.host_walk)),
                f"scf.forall (%i) in ({self.steps}) {{",
                *tiles,
                "}",
                "return }}",
            ]
        )


def executed_copies(block, values):
    """Each copy as it runs: (target, its addresses, source, its addresses)."""

    def addresses(lists):
        offsets, sizes, strides = (
            [values.get(each, each) for each in part]
            for part in (lists.offsets, lists.sizes, lists.strides)
        )
        return [
            sum((o + i) * s for o, i, s in zip(offsets, index, strides, strict=True))
            for index in (product(*map(range, sizes)) if sizes else ())
        ]

    for op in block.ops:
        operands = [values.get(operand) for operand in op.operands]
        if op.name == "affine.apply":
            (values[op.result],) = op.map.data.eval(operands, [])
        elif op.name == "arith.constant":
            values[op.result] = op.value.value.data
        elif op.name == "arith.muli":
            values[op.result] = prod(operands)
        elif op.name == "scf.forall":
            for step in range(*op.bounds):
                values[op.induction_variables[0]] = step
                yield from executed_copies(op.body.block, values)
        elif op.name == "amdaie.dma_cpy_nd":
            yield op.target, addresses(op.target_slice), op.source, addresses(op.source_slice)


def links(module):
    """For each tile, the host addresses that its stream comes from or goes to, in order."""
    (function,) = module.ops
    values = {a: ARGUMENTS[a.name_hint] for a in function.args if a.name_hint in ARGUMENTS}
    objects, tile_copies = {}, []
    for target, written, source, read in executed_copies(function.body.block, values):
        ends = [(target, written), (source, read)]
        (l2, inside), (far, outside) = ends if target.name_hint.startswith("l2") else ends[::-1]
        assert all(0 <= address < l2.type.memref.element_count() for address in inside)
        if far.name_hint == "host":
            inside = inside or range(l2.type.memref.element_count())
            objects[l2] = [
                dict(zip(inside, outside[start : start + len(inside)], strict=True))
                for start in range(0, len(outside), len(inside))
            ]
        else:
            tile_copies.append((far.name_hint, l2, inside))
    streams = defaultdict(list)
    for tile, l2, inside in tile_copies:
        streams[tile] += [each.get(address) for each in objects[l2] for address in inside]
    return streams


def split(design, the_pass):
    """Checks the pass, and returns its remarks and the number of L2 buffers that it leaves."""
    module = parse(design.text())
    before, text = links(module), to_text(module)
    remarks = []
    with remarks_to(lambda _, message: remarks.append(message)):
        run_passes(module, [the_pass])
    assert links(module) == before
    if isinstance(the_pass, SplitObjectFifos):
        assert not remarks or to_text(module) == text
    elif not remarks:
        for core in ops_in(module, CoreOp):
            copy = core.inputs[2].owner
            if copy.source.type.level is Level.L2:
                length = copy.source.type.memref.element_count()
                assert extent(copy.source_slice.static_pattern(length)) == range(length)
    return remarks, sum(op.name == "memref.alloc" for op in module.walk())


def row_major(shape):
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


@st.composite
def host_walks(draw, sizes):
    offsets = st.sampled_from([0, 5, "%base"])
    strides = st.sampled_from([0, 1, 2, 4, 7, 8, 64, "%pitch"])
    objects = draw(st.sampled_from([[], [2]]))
    return [(draw(offsets), size, draw(strides)) for size in [*objects, *sizes]]


@st.composite
def blocked_designs(draw, shape, starts, **fields):
    """The host walks the buffer's axes in any order, and may take two neighbours as one."""
    l2_walk = draw(st.permutations([(0, *d) for d in zip(shape, row_major(shape), strict=True)]))
    sizes = [size for _, size, _ in l2_walk]
    if (merged := draw(st.integers(0, len(sizes) - 1))) > 0:
        sizes[merged - 1 : merged + 1] = [sizes[merged - 1] * sizes[merged]]
    rows, width = shape[-2:]
    tile_walks = [
        [(start, 1, rows * width), *draw(st.permutations([(0, rows, width), (0, width, 1)]))]
        for start in starts
    ]
    fields.setdefault("to_host", draw(st.booleans()))
    return Design(
        shape, host_walk=draw(host_walks(sizes)), l2_walk=l2_walk, tile_walks=tile_walks, **fields
    )


counts = st.integers(1, 4)


@seeded
@given(st.data(), st.integers(2, 4), counts, counts, counts)
def test_a_buffer_is_shared_out_between_the_columns(data, outer, inner, rows, columns):
    design = data.draw(
        blocked_designs((outer, inner, rows, 2), range(outer * inner), columns=columns)
    )
    in_use = min(columns, outer * inner)
    assert split(design, SplitObjectFifos()) == ([], gcd(outer, in_use))


@seeded
@given(st.data(), st.integers(2, 4), st.integers(2, 3), counts, st.booleans())
def test_tiles_that_walk_the_buffer_in_a_loop(data, tiles, steps, columns, in_turn):
    starts = [f"i * {tiles} + {n}" if in_turn else f"i + {n * steps}" for n in range(tiles)]
    design = data.draw(blocked_designs((tiles * steps, 3, 2), starts, columns=columns, steps=steps))
    assert split(design, SplitObjectFifos()) == ([], gcd(tiles, min(columns, tiles)))


@seeded
@given(st.data(), st.integers(2, 3), st.integers(1, 3))
def test_each_slice_that_is_read_gets_a_buffer(data, outer, inner):
    starts = data.draw(st.lists(st.integers(0, outer * inner - 1), min_size=1, max_size=6))
    design = data.draw(blocked_designs((outer, inner, 3, 2), starts, to_host=False))
    assert split(design, SplitForReuse()) == ([], len(set(starts)))


@st.composite
def arbitrary_designs(draw):
    """Tiles walk anywhere in the buffer, and the host's dimensions need not match its own."""
    radices = draw(st.permutations([2, 2, 2, 3]))
    l2_walk = draw(
        st.permutations([(0, *d) for d in zip(radices, row_major(radices), strict=True)])
    )
    sizes = draw(st.sampled_from([[24], [4, 6], [6, 4], [2, 3, 4], [3, 8], [2, 2, 2, 3]]))
    steps = draw(st.integers(1, 3))
    tile_walks = []
    for _ in range(draw(st.sampled_from([2, 4]))):
        start, step = draw(st.integers(0, 23)), draw(st.sampled_from([0, 1, 4, 6, 8, 12]))
        size, stride = draw(st.integers(1, 3)), draw(st.sampled_from([-1, 0, 1, 2, 12]))
        if not 0 <= start + (size - 1) * stride < 24:
            size = 1
        if start + (size - 1) * max(stride, 0) + (steps - 1) * step >= 24:
            step = 0
        walk = (0, size, "%back" if stride < 0 else stride)
        tile_walks.append([(f"i * {step} + {start}", 1, 1), walk])
    return Design(
        (24,), draw(st.booleans()), draw(host_walks(sizes)), l2_walk, tile_walks, 4, steps
    )


@settings(seeded, max_examples=300)
@given(arbitrary_designs(), st.sampled_from([SplitObjectFifos(), SplitForReuse()]))
def test_any_design_is_split_rightly_or_left_with_a_reason(design, the_pass):
    remarks, buffers = split(design, the_pass)
    assert len(remarks) <= buffers


def test_tiles_that_skip_slices_keep_theirs():
    whole = [(0, 16, 2), (0, 2, 1)]
    tile_walks = [[(start, 1, 2), (0, 2, 1)] for start in ("i * 8", "i * 8 + 1")]
    design = Design((16, 2), False, [(0, 32, 1)], whole, tile_walks, columns=2, steps=2)
    assert split(design, SplitObjectFifos()) == ([], 1)
