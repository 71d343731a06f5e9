"""Plan each paged attention, and spread it over the array.

    func.func @kernel(...) {      ->    scf.forall (%sequence, %key_head, %query_heads) {
      amdaie.paged_attention              amdaie.core(%tile, in : [packed, dense], out : [o])
    }                                     %prefix = amdaie.host.load %lengths[%sequence]
                                          scf.for %step {
                                            %page = amdaie.host.load %table[%sequence, ...]
                                            amdaie.dma_cpy_nd  // that page's codes and scales
                                          }
                                          ...  // Q before, the chunk's K and V after, then O
                                        }

No length and no page is in the configuration.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from amdaie_passes.distribute.fabric import rewriting
from amdaie_passes.distribute.library import Library
from amdaie_passes.distribute.paged.dataflow import Dataflow
from amdaie_passes.distribute.paged.kernel import match_paged_attention
from amdaie_passes.distribute.paged.plan import choose_plan
from amdaie_passes.distribute.paged.routines import PagedRoutines
from amdaie_passes.settings import ReuseStrategy, fall_back, strategy_of


@dataclass(frozen=True)
class DistributePagedAttention(ModulePass):
    """Turn each paged attention into cores that unpack, and transfers that follow its table."""

    name = "amdaie-distribute-paged-attention"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        library = Library(op)
        for function in [each for each in op.ops if isinstance(each, func.FuncOp)]:
            if kernel := match_paged_attention(function):
                plan = choose_plan(kernel)
                with rewriting(function) as fabric:
                    Dataflow(fabric, plan, PagedRoutines(plan.tiles, library)).write()
                if (way := strategy_of(function)) is not ReuseStrategy.COMBINE:
                    fall_back(function, way, "its lengths decide what comes next on a connection")
                ReuseStrategy.COMBINE.attach_to(function)
