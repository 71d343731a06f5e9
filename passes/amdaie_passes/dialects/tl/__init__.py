"""The `tl` dialect holds a kernel of the tile language, as `amdaie_flow.tile` traces it.

    tl.kernel ins(%x : memref<?x576xf32>) outs(%y : memref<?xf32>) dimensions [[0, 1], [0]] {
      %m = tl.size %x[0] : memref<?x576xf32>
      tl.tiles ["i"] over %m {
        %rows = tl.load %x : memref<?x576xf32> -> !tl.tile<[i, 576], f32>
        ...

No tile size is in it, unless the user fixed one. Its verifiers' messages are for the user.
"""

from xdsl.ir import Dialect

from amdaie_passes.dialects.tl.kernel import KernelOp
from amdaie_passes.dialects.tl.structure import (
    AssignOp,
    LoadOp,
    Loop,
    SizeOp,
    StoreOp,
    TilesOp,
)
from amdaie_passes.dialects.tl.types import (
    STORED_TYPES,
    Axis,
    Shape,
    TileType,
    broadcast,
    element_of,
    shape_of,
)
from amdaie_passes.dialects.tl.values import (
    FUNCTIONS,
    NEW_AXIS,
    ConstantOp,
    MapOp,
    MatmulOp,
    ReduceOp,
    ViewOp,
)

TL = Dialect(
    "tl",
    [
        *(AssignOp, KernelOp, LoadOp, SizeOp, StoreOp, TilesOp),
        *(ConstantOp, MapOp, MatmulOp, ReduceOp, ViewOp),
    ],
    [TileType],
)

__all__ = [
    "FUNCTIONS",
    "NEW_AXIS",
    "STORED_TYPES",
    "TL",
    "AssignOp",
    "Axis",
    "ConstantOp",
    "KernelOp",
    "LoadOp",
    "Loop",
    "MapOp",
    "MatmulOp",
    "ReduceOp",
    "Shape",
    "SizeOp",
    "StoreOp",
    "TileType",
    "TilesOp",
    "ViewOp",
    "broadcast",
    "element_of",
    "shape_of",
]
