"""Designs without cores that others timed on silicon, made again as instruction streams.

- xrt-smi: the sample of `xrt-smi validate` in amd/ryzen-ai-documentation, `docs/xrt_smi.rst`.
- xdna-engine: atassis/xdna-engine, `docs/aie2p-architecture-and-roofline.md`.
- mlir-air: Xilinx/mlir-air, `programming_examples/kernel_registry/`.
- ignite-xdna: jdominick05/ignite-xdna, `docs/SILICON.md` and `kernels/llm_gemv/README.md`.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from amdaie_passes.control.instructions import Instruction, Write
from amdaie_passes.target import Tile, registers, target_named
from amdaie_passes.target.timing import timing_of
from tests.emulator import designs as d
from tests.emulator.designs import MM2S, S2MM

_ROUNDS = 50
_OBJECT_WORDS = 4096
_CHANNEL_WORDS = 128 * _OBJECT_WORDS


class Transfer(NamedTuple):
    machine: str
    name: str
    published: float
    unit: str
    design: Callable[[str], float]
    is_fitted: bool = False

    def modelled(self) -> float:
        return self.design(self.machine)


def _seconds(
    machine: str, configuration: list[Instruction], stream: list[Instruction], words: int
) -> float:
    target = machine.partition("-")[0]
    npu = d.Npu(configuration, target=target, machine=machine)
    cycles = npu.execute(stream, np.ones(words, np.int32), np.ones(words, np.int32)).cycles
    return cycles / timing_of(target_named(target), machine).clock_hz


def _token_round(machine: str, columns: int) -> float:
    """Gives the microseconds of AMD's round: each shim copies a word, and its token is taken."""
    shims = [Tile(column, 0) for column in range(columns)]
    configuration, first, again = [], [], []
    for shim in shims:
        configuration += [*d.circuit(shim, 0, shim, 0), *d.token_route(shim)]
        first += [*d.read(0, 1, shim=shim), *d.write(1, 1, shim=shim), *d.wait(shim=shim)]
    for (direction, bd), shim in product(((S2MM, 15), (MM2S, 0)), shims):
        control = registers.channel_control_address(shim, direction, 0)
        again.append(Write(control, registers.controller_id(shim) << registers.CONTROLLER_ID_SHIFT))
        again += d.push(shim, direction, 0, bd, token=direction is S2MM)
    again += [wait for shim in shims for wait in d.wait(shim=shim)]
    short, long = (_seconds(machine, configuration, first + n * again, 1) for n in (0, _ROUNDS))
    return (long - short) / _ROUNDS * 1e6


def _bandwidth(machine: str, columns: int, reading: int, writing: int = 0) -> float:
    """Gives the GB/s, both directions together, with this many channels busy in each column."""
    configuration, tasks, waits = [], [], []
    for column in range(columns):
        shim, memory = Tile(column, 0), Tile(column, 1)
        configuration += d.token_route(shim)
        channels = [(MM2S, n) for n in range(reading)] + [(S2MM, n) for n in range(writing)]
        for index, (direction, channel) in enumerate(channels):
            source, sink = (shim, memory) if direction is MM2S else (memory, shim)
            bd = 24 * channel + index
            configuration += d.circuit(source, channel, sink, channel, lane=channel)
            configuration += d.bd(memory, bd, _OBJECT_WORDS, next_bd=bd)
            configuration += d.push(memory, S2MM if direction is MM2S else MM2S, channel, bd)
            task = d.read if direction is MM2S else d.write
            buffer = int(direction is S2MM)
            tasks += task(
                buffer, _CHANNEL_WORDS, index=index, channel=channel, shim=shim, token=True
            )
            waits += d.wait(direction, channel, shim)
    seconds = _seconds(machine, configuration, tasks + waits, _CHANNEL_WORDS)
    return 4 * _CHANNEL_WORDS * len(waits) / seconds / 1e9


def _tokens(name: str, microseconds: float, columns: int) -> Transfer:
    return Transfer("npu2", name, microseconds, "µs", partial(_token_round, columns=columns), True)


def _ddr(
    machine: str, name: str, rate: float, columns: int, reading: int, writing: int = 0
) -> Transfer:
    design = partial(_bandwidth, columns=columns, reading=reading, writing=writing)
    return Transfer(machine, name, rate, "GB/s", design)


TRANSFERS = (
    _tokens("xrt-smi, a round of one token", 1e6 / 374_709, columns=1),
    _tokens("xrt-smi, a round of four tokens", 4e6 / 749_151, columns=4),
    _ddr("npu2", "xdna-engine, reading", 52.7, 8, 1),
    _ddr("npu2", "xdna-engine, reading and writing", 67.6, 8, 1, 1)._replace(is_fitted=True),
    _ddr("npu2", "mlir-air, bf16 add: two reads for a write", 63.0, 8, 2, 1),
    _ddr("npu1-1.8ghz", "ignite-xdna, copying on 1 channel", 13.8, 1, 1, 1),
    _ddr("npu1-1.8ghz", "ignite-xdna, copying on 4 channels", 56.2, 2, 2, 2)._replace(
        is_fitted=True
    ),
    _ddr("npu1-1.8ghz", "ignite-xdna, reading on 8 channels", 47.6, 4, 2),
)
