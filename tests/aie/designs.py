"""Compiling `aie` designs, and reading the results."""

from amdaie_passes.control.instructions import BlockWrite, MaskedWrite
from amdaie_passes.dialects.aie import RuntimeSequenceOp, devices_in
from amdaie_passes.pipeline import STAGES
from amdaie_passes.text import context, parse, verify


def lowered(text):
    module = parse(text, "design.mlir")
    for each in STAGES["aie"]:
        each().apply(context(), module)
    verify(module)
    return module


def device_of(module):
    (device,) = devices_in(module)
    return device


def sequence_of(module):
    (sequence,) = device_of(module).ops_of(RuntimeSequenceOp)
    return sequence


def registers_after(writes):
    words = {}
    for write in writes:
        if isinstance(write, BlockWrite):
            words.update((write.address + 4 * i, word) for i, word in enumerate(write.words))
        else:
            mask = write.mask if isinstance(write, MaskedWrite) else 0xFFFFFFFF
            words[write.address] = words.get(write.address, 0) & ~mask | write.value & mask
    return words
