"""Runs one core program on NumPy buffers."""

from dataclasses import dataclass

import numpy as np

from amdaie_flow.binary.core_program import CoreProgram
from amdaie_flow.emulator.core import Core, Request, RequestKind
from amdaie_passes.target import Tile, target_named

TILE = Tile(1, 3)
OWN_MEMORY = 0x70000
STACK_BYTES = 1024


@dataclass
class Run:
    cycles: int
    derated_cycles: int
    macs: int
    requests: list[Request]


def run_core(
    target, program, buffers=None, *, cascade=(), max_requests=None, hardware_floats=False
):
    """Run to the end, or for `max_requests`, granting every lock at once.

    `program` is a CoreProgram, or IR whose buffers are laid out here. `buffers` maps the names of
    globals to arrays, which are updated in place. `cascade` answers the cascade gets.
    """
    target = target_named(target) if isinstance(target, str) else target
    buffers = buffers or {}
    if isinstance(program, str):
        program = CoreProgram(program, _lay_out(buffers), STACK_BYTES)
    memory = np.full(1 << 16, 0xA5, np.uint8)
    views = {}
    for name, array in buffers.items():
        start = program.symbols[name] - OWN_MEMORY
        views[name] = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
        views[name][...] = array

    core = Core(target, TILE, program, {TILE: memory}, hardware_floats=hardware_floats)
    cascade, requests = iter(cascade), [core.resume()]
    while requests[-1].kind is not RequestKind.FINISHED and len(requests) != max_requests:
        wants_data = requests[-1].kind is RequestKind.CASCADE_GET
        requests.append(core.resume(next(cascade) if wants_data else b""))
    core.close()
    for name, array in buffers.items():
        array[...] = views[name]
    cycles = sum(request.cycles for request in requests)
    return Run(cycles, sum(request.derated_cycles for request in requests), core.macs, requests)


def _lay_out(buffers):
    symbols, address = {}, OWN_MEMORY + STACK_BYTES
    for name, array in buffers.items():
        symbols[name] = address
        address += array.nbytes + -array.nbytes % 64
    return symbols
