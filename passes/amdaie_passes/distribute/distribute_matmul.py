"""Spread each planned product over the array.

    func.func @kernel(%a, %b, %bias, %y)    ->    %staged = amdaie.host.stage %a ...
        attributes {amdaie.plan = ...} {          scf.forall (%batch, %row, %column) in (1, 2, 4) {
      linalg.fill                                   scf.for %run { amdaie.dma_cpy_nd L3 -> L2 }
      linalg.generic  // product                    amdaie.dma_cpy_nd L2 -> L1
      linalg.generic  // tail                       amdaie.core(%tile, in : [a, b, bias], out : [y])
    }                                               amdaie.dma_cpy_nd L2 -> L3
                                                  }

A core may end up with more inputs than it has channels; the `connect` stage sees to that.
"""

from dataclasses import dataclass
from math import ceil

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.distribute.fabric import rewriting
from amdaie_passes.distribute.library import Library
from amdaie_passes.distribute.matmul.cost import Estimate
from amdaie_passes.distribute.matmul.dataflow import Dataflow
from amdaie_passes.distribute.matmul.plan import Plan
from amdaie_passes.distribute.matmul.product import match_product
from amdaie_passes.distribute.plan_attribute import PLAN
from amdaie_passes.target.timing import timing_of


@dataclass(frozen=True)
class DistributeMatmul(ModulePass):
    """Tile each matrix product by its plan, and give every core its share."""

    name = "amdaie-distribute-matmul"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        library = Library(op)
        for function in [each for each in op.ops if isinstance(each, func.FuncOp)]:
            if product := match_product(function):
                plan = Plan.of(function)
                estimate = Estimate(product, plan, timing_of(product.target))
                cycles_per_run = ceil(estimate.cycles / estimate.passes / estimate.k_runs)
                with rewriting(function) as fabric:
                    Dataflow(product, plan, fabric, library).write(cycles_per_run)
                del function.attributes[PLAN]
