"""Spread each planned kernel over the array.

    func.func @kernel(%a, %b, %bias, %y)    ->    %staged = amdaie.host.stage %a ...
        attributes {amdaie.plan = ...} {          scf.forall (%batch, %row, %column) in (1, 2, 4) {
      linalg.fill                                   scf.for %run { amdaie.dma_cpy_nd L3 -> L2 }
      linalg.generic  // matmul                     amdaie.dma_cpy_nd L2 -> L1
      linalg.generic  // epilogue                   amdaie.core(%tile, in : [a, b, bias], out : [y])
    }                                               amdaie.dma_cpy_nd L2 -> L3
                                                  }

A core may end up with more inputs than it has channels. Stage `connect` sees to that.
"""

from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from amdaie_passes.diagnostics import OpError
from amdaie_passes.kernels import KINDS
from amdaie_passes.settings import columns_of
from amdaie_passes.tile import Builder, Search
from amdaie_passes.tile.plan import PLAN
from amdaie_passes.tile.routines import Library
from amdaie_passes.tile.search import K, P


class DistributeKernels(ModulePass):
    name = "amdaie-distribute"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        library = Library(op)
        for function in [each for each in op.ops if isinstance(each, func.FuncOp)]:
            for kind in reversed(KINDS):
                if kernel := kind.match(function):
                    search = replace(Search.of(kind, op, KINDS), columns=len(columns_of(function)))
                    _distribute(search, kernel, library)
                    break


def _distribute(search: Search[K, P], kernel: K, library: Library) -> None:
    kind, function = search.kind, kernel.function
    plan = kind.plan.of(function)
    # A plan may be written by hand. A search for just that one refuses a misfit.
    if replace(search, overrides={**search.overrides, **vars(plan)}).best([kernel]) != plan:
        raise OpError(function, f"its {PLAN} is not one that the kernel can take")
    # The old body can be read until the new one is complete.
    body = function.body.block
    old = Block([body.detach_op(op) for op in list(body.ops)])
    kind.emit(Builder(function, search.wirings([kernel], plan)[0], library), kernel, plan)
    body.add_op(func.ReturnOp())
    old.erase(safe_erase=False)
    del function.attributes[PLAN]
