"""Spread each planned attention over the array.

    func.func @kernel(%q, %k, %v, %o)    ->    amdaie.cascade_flow(%stage_0 -> %stage_1) ...
        attributes {amdaie.plan = ...} {       scf.forall (%batch, %key_head, %head, %query) {
      amdaie.attention                           amdaie.dma_cpy_nd  // Q
    }                                            scf.for %step { amdaie.dma_cpy_nd  // K and V }
                                                 amdaie.core(%tile, in : [k, v, q], out : [o])
                                                 amdaie.dma_cpy_nd  // O
                                               }

Q is a core's third input and a mask its fourth; the `connect` stage finds channels for them.
"""

from dataclasses import asdict, dataclass
from math import ceil

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.distribute.attention.cost import Estimate
from amdaie_passes.distribute.attention.dataflow import Dataflow
from amdaie_passes.distribute.attention.kernel import match_attention
from amdaie_passes.distribute.attention.plan import Plan
from amdaie_passes.distribute.attention.routines import Routines
from amdaie_passes.distribute.attention.search import Search
from amdaie_passes.distribute.attention.tiles import Tiles
from amdaie_passes.distribute.fabric import rewriting
from amdaie_passes.distribute.library import Library
from amdaie_passes.distribute.plan_attribute import PLAN
from amdaie_passes.settings import array_of
from amdaie_passes.target.timing import timing_of


@dataclass(frozen=True)
class DistributeAttention(ModulePass):
    """Tile each attention by its plan, and give every core its share."""

    name = "amdaie-distribute-attention"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        library = Library(op)
        for function in [each for each in op.ops if isinstance(each, func.FuncOp)]:
            if attention := match_attention(function):
                timing = timing_of(attention.target)
                # A plan may be written by hand. A search for just that one refuses a misfit.
                plan = Search(*array_of(op), timing, asdict(Plan.of(function))).best([attention])
                estimate = Estimate(attention, plan, timing)
                cycles_per_key = ceil(estimate.step_cycles / plan.keys_per_step)
                with rewriting(function) as fabric:
                    dataflow = Dataflow(fabric, Routines(Tiles(attention, plan), library))
                    dataflow.write(ceil(estimate.wave_cycles), cycles_per_key)
                del function.attributes[PLAN]
