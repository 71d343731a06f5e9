"""Reads a matrix of weights as the operands and attributes of `amdaie.dequantize`."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from iree.compiler import ir

from amdaie_flow.frontend.partition.kernel import Refusal
from amdaie_flow.frontend.reading.folding import constant_of
from amdaie_flow.frontend.reading.formula import Apply, Steps
from amdaie_flow.frontend.recognize.quantized.codes import Layout, codes_of
from amdaie_flow.frontend.recognize.quantized.elements import (
    GROUP_MULTIPLE,
    SELECT,
    Element,
    Reader,
    known,
)
from amdaie_flow.frontend.recognize.quantized.index import Index
from amdaie_flow.frontend.recognize.quantized.scheme import scheme_of
from amdaie_flow.frontend.recognize.quantized.tables import Table, strided

_SCHEMES = (
    "the cores unpack integers of up to 8 bits, with a scale and a zero point or a minimum for "
    f"the tensor, each output, or each group of a multiple of {GROUP_MULTIPLE} along K"
)


class Matrix(NamedTuple):
    """Weight `(n, k)` is at `offset + n * strides[0] + k * strides[1]` of the tensor."""

    root: ir.Value
    shape: tuple[int, int]
    strides: tuple[int, int]
    offset: int = 0

    def rows(self, start: int, stop: int) -> Matrix:
        offset = self.offset + start * self.strides[0]
        return self._replace(shape=(stop - start, self.shape[1]), offset=offset)


@dataclass(frozen=True)
class PackedWeights:
    layout: Layout
    group: int | None
    tables: dict[str, Table]
    """These are the codes, the scales, and perhaps the zero points or the minimums."""
    outputs: int

    @property
    def format(self) -> Hashable:
        """Weights that agree in this can be stacked."""
        return self.layout, self.group, tuple((x, y.columns) for x, y in self.tables.items())


def read_weights(matrix: Matrix) -> list[PackedWeights]:
    """Gives the parts that the matrix is stacked from, which all have one format."""
    parts = list(_parts(matrix))
    splits_bytes = parts[0].layout.packed_axis == 0 and any(x.outputs % 2 for x in parts[:-1])
    if splits_bytes or len({each.format for each in parts}) > 1:
        raise Refusal("its parts are quantised in different ways")
    return parts if len(parts) == 1 else list(map(_with_all_rows, parts))


def format_of(matrix: Matrix) -> Hashable:
    """Matrices that agree in this stay packed when they are stacked, if each did."""
    try:
        return read_weights(matrix)[0].format
    except Refusal:
        return None


def _parts(matrix: Matrix) -> Iterator[PackedWeights]:
    terms = (np.arange(x) * step for x, step in zip(matrix.shape, matrix.strides, strict=True))
    element = Reader().at(matrix.root, Index.of(*terms) + Index.of(matrix.offset))
    chosen = element.operands[0].known if element.name == SELECT else None
    if chosen is not None and len(edges := np.flatnonzero(np.diff(chosen[:, 0])) + 1) == 1:
        yield from _parts(matrix.rows(0, int(edges[0])))
        yield from _parts(matrix.rows(int(edges[0]), matrix.shape[0]))
    else:
        yield _packed(element, matrix.shape)


def _packed(element: Element, shape: tuple[int, int]) -> PackedWeights:
    scheme = scheme_of(element)
    if (codes := codes_of(scheme.codes, shape)) is None:
        raise Refusal(_SCHEMES)
    scheme = scheme.shifted(codes.offset)
    parameters = {
        "scales": scheme.scale or known(1, "f32"),
        "zero_points": scheme.zero_point,
        "minimums": scheme.minimum,
    }
    tables, groups = {"codes": codes.table}, set[int]()
    for name, parameter in parameters.items():
        if parameter is not None:
            tables[name] = _table(parameter, shape, groups)
    if len(groups) > 1:
        raise Refusal("its parameters have groups of different sizes")
    return PackedWeights(codes.layout, next(iter(groups), None), tables, shape[0])


def _table(parameter: Element, shape: tuple[int, int], groups: set[int]) -> Table:
    """Gives the parameter in bf16, and adds the sizes of its groups to `groups`."""
    steps, sizes = Steps(), [1, 1]
    places: dict[Element, int] = {}

    def place_of(element: Element) -> int:
        if element in places:
            return places[element]
        if (number := element.constant) is not None:
            place = steps.add(constant_of(number, element.type))
        elif element.grouped is not None:
            root, (offset, strides, repeats) = element.grouped
            for axis in (axis for axis in (0, 1) if repeats[axis]):
                sizes[axis] = -(-shape[axis] // repeats[axis])
            groups.update(filter(None, repeats[1:]))
            place = steps.add(strided(element.type, root, offset, strides))
        else:
            operands = tuple(map(place_of, element.operands))
            place = steps.add(Apply(element.type, element.name, operands, element.predicate))
        return places.setdefault(element, place)

    narrow = parameter
    while narrow.name == "arith.extf":
        narrow = narrow.operands[0]
    if narrow.type == "bf16":
        return Table(steps.formula(place_of(narrow)), *sizes)
    rounded = steps.add(Apply("bf16", "arith.truncf", (place_of(parameter),)))
    return Table(steps.formula(rounded), *sizes)


def _with_all_rows(part: PackedWeights) -> PackedWeights:
    tables = {
        name: table if name == "codes" else replace(table, rows=part.outputs)
        for name, table in part.tables.items()
    }
    return replace(part, tables=tables)
