"""Says how much of a core's program memory a plan may count on, and what that leaves epilogues."""

from amdaie_passes.target.attention_costs import attention_costs
from amdaie_passes.target.description import Target
from amdaie_passes.target.matmul_costs import BRANCH_BYTES, MAIN_BYTES, kernel_cycles

_MARGIN = 1024
"""Sizes are estimates, and a module that is linked on another machine cannot be planned again."""


def planned_program_bytes(target: Target) -> int:
    return target.program_bytes - _MARGIN


def epilogue_room(target: Target) -> int:
    microkernel = max(kernel_cycles(target, kind).program_bytes for kind in target.mac_shapes)
    return planned_program_bytes(target) - MAIN_BYTES - microkernel - BRANCH_BYTES


def score_mod_room(target: Target, *, fast: bool) -> int:
    return planned_program_bytes(target) - attention_costs(target, fast=fast).core_bytes
