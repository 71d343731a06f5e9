"""Writes a paged prefill out as plain ops, for a compile without the NPU such as `--check`'s.

The keys are every slot of every row of the block table, and then the whole chunk. A mask leaves
each query those of its own sequence.
"""

import math
from collections.abc import Sequence
from functools import partial

from iree.compiler import ir
from iree.compiler.dialects import scf

from amdaie_flow.frontend.corrections.attention import Nest
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.building import add, compare, loop_index, number
from amdaie_flow.frontend.reading.extent import extent_of, sizes_of
from amdaie_flow.frontend.reading.structured import element_type, host_ops, shape_of
from amdaie_flow.frontend.recognize.paged import PagedCall, is_paged_call
from amdaie_passes.paged_geometry import FIELDS, SCALE_BYTES, Format

_QUERY, _HEAD, _WIDTH, _KEY = range(4)


def expand_paged_calls(module: ir.Operation) -> None:
    for call in list(filter(is_paged_call, host_ops(module))):
        paged, queries = PagedCall.of(call), call.operands[0]
        with building.before(call):
            result = _Prefill(paged).attend(paged.scale)
            result = building.cast_elements(result, element_type(queries))
            result = building.make("tensor.cast", queries.type, result)
        call.results[0].replace_all_uses_with(result)
        call.erase()


class _Prefill:
    def __init__(self, call: PagedCall) -> None:
        self._tensors = {name: _signless(tensor) for name, tensor in call.tensors.items()}
        self._geometry, self._pages = call.geometry, building.dimension_size(call.pages, 0)
        *rows, pages = map(building.index, sizes_of(call.tensors["block_table"]))
        self._page_size = number(self._geometry.page_size)
        self._capacity = _arith("muli", pages, self._page_size)
        self._slots = _arith("muli", self._capacity, *rows) if rows else self._capacity

    def attend(self, scale: ir.Value) -> ir.Value:
        def score(product: ir.Value, _: ir.Value) -> ir.Value:
            unseen = nest.number(-math.inf)
            scaled = nest.apply("arith.mulf", product, scale)
            return building.select(self._sees(loop_index(0), loop_index(2)), scaled, unseen)

        queries = self._tensors["q"], (_QUERY, _HEAD, _WIDTH)
        keys = self._gathered("k", "codebook", self._geometry.keys), (_KEY, _HEAD, _WIDTH)
        values = self._gathered("v", "v_codebook", self._geometry.values), (_KEY, _HEAD, _WIDTH)
        nest, loops = Nest([queries, keys]), (_QUERY, _HEAD, _KEY)
        scores = nest.generic([nest.product(queries, keys, loops)], loops, score)
        weights = nest.softmax(scores, (_QUERY, _HEAD), zero_if_empty=True)
        return nest.product(weights, values, queries[1])[0]

    def _sees(self, query: ir.Value, key: ir.Value) -> ir.Value:
        def in_chunk() -> ir.Value:
            token = _arith("subi", key, self._slots)
            return _arith("andi", compare("sle", token, query), self._together(token, query))

        def in_cache() -> ir.Value:
            sequence, _ = self._row_and_token(key)
            return _arith("andi", self._is_used(key), self._belongs(query, sequence))

        is_cached = compare("slt", key, self._slots)
        return building.either(is_cached, in_cache, in_chunk())

    def _belongs(self, token: ir.Value, sequence: ir.Value) -> ir.Value:
        if "query_starts" not in self._tensors:
            return number(1, "i1")
        start, stop = (self._index("query_starts", add(sequence, number(i))) for i in (0, 1))
        return _arith("andi", compare("sle", start, token), compare("slt", token, stop))

    def _together(self, earlier: ir.Value, later: ir.Value) -> ir.Value:
        """Tells whether no sequence starts after the earlier token and up to the later one."""
        if (starts := self._tensors.get("query_starts")) is None:
            return number(1, "i1")
        count = building.dimension_size(starts, 0)
        loop = scf.ForOp(number(0), count, number(1), [number(1, "i1")])
        with ir.InsertionPoint(loop.body):
            start = self._index("query_starts", loop.induction_variable)
            is_outside = _arith("ori", compare("sle", start, earlier), compare("sgt", start, later))
            scf.YieldOp([_arith("andi", loop.inner_iter_args[0], is_outside)])
        return loop.result

    def _gathered(self, side: str, codebook: str, format: Format) -> ir.Value:
        """Gives every query head its keys or values. Slots that are not in use are zeros."""

        def element(_: ir.Value) -> ir.Value:
            key, head = loop_index(0), _arith("divui", loop_index(1), number(self._geometry.group))
            place = head, loop_index(2)

            def in_chunk() -> ir.Value:
                return building.cast(
                    self._at(side, _arith("subi", key, self._slots), *place), "f32"
                )

            def in_cache() -> ir.Value:
                decoded = partial(self._decoded, side, codebook, format, key, *place)
                return building.either(self._is_used(key), decoded, zero)

            cached = building.either(compare("slt", key, self._slots), in_cache, zero)
            return building.either(compare("sge", key, self._slots), in_chunk, cached)

        queries, zero = self._tensors["q"], number(0, "f32")
        tokens, *rest = sizes_of(queries)
        keys = extent_of(add(self._slots, building.index(tokens)))
        output = building.empty([keys, *rest], "f32")
        return building.generic([output], [ir.AffineMap.get_identity(3)], element)

    def _decoded(
        self,
        side: str,
        codebook: str,
        format: Format,
        key: ir.Value,
        head: ir.Value,
        column: ir.Value,
    ) -> ir.Value:
        def field(first_byte: int, bits: int) -> ir.Value:
            at = add(_arith("muli", column, number(bits)), number(8 * first_byte))
            byte = self._cached(f"{side}_codes", slot, _arith("divui", at, number(8)))
            unsigned = building.make("arith.index_castui", "index", byte)
            shifted = _arith("shrui", unsigned, _arith("remui", at, number(8)))
            return _arith("andi", shifted, number((1 << bits) - 1))

        _, token = self._row_and_token(key)
        slot = self._page(key), _arith("remui", token, self._page_size), head
        width = self._geometry.width
        if format.bits == 4:
            code = field(0, 4)
        else:
            code = add(field(0, 2), _arith("muli", field(width // 4, 1), number(4)))
        block = _arith("divui", column, number(width // format.blocks))
        factors = self._at(codebook, code), self._cached(f"{side}_scales", slot, block)
        return _arith("mulf", *(building.cast(each, "f32") for each in factors))

    def _cached(self, field: str, slot: Sequence[ir.Value], index: ir.Value) -> ir.Value:
        """Reads a byte of codes, or a scale."""
        if not self._geometry.is_interleaved:
            return self._at(field, *slot, index)
        start = self._geometry.slot.offsets[FIELDS.index(field)]
        if field.endswith("codes"):
            return self._at("cache", *slot, add(index, number(start)))
        at = _arith("muli", index, number(SCALE_BYTES))
        low, high = (
            building.make("arith.extui", "i16", self._at("cache", *slot, add(at, number(byte))))
            for byte in (start, start + 1)
        )
        bits = _arith("ori", low, _arith("shli", high, number(8, "i16")))
        return building.make("arith.bitcast", "bf16", bits)

    def _is_used(self, key: ir.Value) -> ir.Value:
        """A page out of range is never read here. The run on the NPU reports it."""
        sequence, token = self._row_and_token(key)
        is_early = compare("slt", token, self._index("prefix_length", sequence))
        return _arith("andi", is_early, compare("ult", self._page(key), self._pages))

    def _page(self, key: ir.Value) -> ir.Value:
        sequence, token = self._row_and_token(key)
        return self._index("block_table", sequence, _arith("divui", token, self._page_size))

    def _row_and_token(self, key: ir.Value) -> tuple[ir.Value, ir.Value]:
        return _arith("divui", key, self._capacity), _arith("remui", key, self._capacity)

    def _index(self, name: str, *indices: ir.Value) -> ir.Value:
        return building.index_cast(self._at(name, *indices), "index")

    def _at(self, name: str, *indices: ir.Value) -> ir.Value:
        """The table and the length of an only sequence may lack that axis."""
        tensor = self._tensors[name]
        own = indices[len(indices) - tensor.type.rank :]
        return building.make("tensor.extract", tensor.type.element_type, tensor, *own)


def _signless(tensor: ir.Value) -> ir.Value:
    if element_type(tensor) != "ui8":
        return tensor
    return building.make("tensor.bitcast", building.tensor_type(shape_of(tensor), "i8"), tensor)


def _arith(name: str, left: ir.Value, right: ir.Value) -> ir.Value:
    return building.make(f"arith.{name}", left.type, left, right)
