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

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block
from xdsl.passes import ModulePass

from amdaie_passes.diagnostics import OpError
from amdaie_passes.kernels import KINDS
from amdaie_passes.settings import CONFIGURATION, ReuseStrategy, columns_of
from amdaie_passes.tile import Builder, Kernel, Plan, Search
from amdaie_passes.tile.plan import PLAN
from amdaie_passes.tile.routines import Library
from amdaie_passes.tile.search import K, P


class DistributeKernels(ModulePass):
    name = "amdaie-distribute"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        library, found = Library(op), []
        for function in [each for each in op.ops if isinstance(each, func.FuncOp)]:
            for kind in reversed(KINDS):
                if kernel := kind.match(function):
                    search = replace(Search.of(kind, op, KINDS), columns=len(columns_of(function)))
                    found.append((search, kernel, _checked_plan(search, kernel)))
                    break
        peers: dict[Hashable, tuple[Kernel, ...]] = defaultdict(tuple)
        for _, kernel, plan in found:
            peers[_sharing(kernel, plan)] += (kernel,)
        # The old bodies can be read until all the new ones are complete.
        old_bodies = [_taken_body(kernel.function) for _, kernel, _ in found]
        for search, kernel, plan in found:
            function, wiring = kernel.function, search.wirings([kernel], plan)[0]
            builder = Builder(function, wiring, library, peers[_sharing(kernel, plan)])
            search.kind.emit(builder, kernel, plan)
            function.body.block.add_op(func.ReturnOp())
            del function.attributes[PLAN]
        for body in old_bodies:
            body.erase(safe_erase=False)


def _checked_plan(search: Search[K, P], kernel: K) -> P:
    """A plan may be written by hand. A search for just that one refuses a misfit."""
    plan = search.kind.plan.of(kernel.function)
    if replace(search, overrides={**search.overrides, **vars(plan)}).best([kernel]) != plan:
        raise OpError(kernel.function, f"its {PLAN} is not one that the kernel can take")
    return plan


def _sharing(kernel: Kernel, plan: Plan) -> Hashable:
    configuration = kernel.function.attributes.get(CONFIGURATION, kernel.name)
    return configuration, columns_of(kernel.function), plan, kernel.family(ReuseStrategy.COMBINE)


def _taken_body(function: func.FuncOp) -> Block:
    body = function.body.block
    return Block([body.detach_op(op) for op in list(body.ops)])
