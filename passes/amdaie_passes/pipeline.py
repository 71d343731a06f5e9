"""Run the passes that take kernels in linalg to routed devices."""

from xdsl.dialects.builtin import ModuleOp

from amdaie_passes import registry
from amdaie_passes.dialects import aie, amdaie
from amdaie_passes.runner import AfterPass, run_passes

STAGES = {stage: [entry.load() for entry in entries] for stage, entries in registry.STAGES.items()}

# The latest stage first, each with an op that shows that the IR has got that far.
_SIGNS = {
    "aie": aie.DeviceOp,
    "allocate": amdaie.FromBuffersOp,
    "connect": amdaie.WorkgroupOp,
    "distribute": amdaie.DmaCopyOp,
}


def stage_of(module: ModuleOp) -> str:
    kinds = {type(op) for op in module.walk()}
    return next((stage for stage, sign in _SIGNS.items() if sign in kinds), "dispatch")


def run(module: ModuleOp, until: str = "aie", after_pass: AfterPass | None = None) -> None:
    """Go on from wherever `module` is.

    Hand-written IR may be halfway through its stage, so that stage runs again. Passes leave alone
    what is done already.
    """
    names, reached = list(STAGES), stage_of(module)
    stages = names[names.index(reached) if reached in names else 0 : names.index(until) + 1]
    passes = (each() for stage in stages for each in STAGES[stage])
    run_passes(module, passes, after_pass, verify_each=False)
