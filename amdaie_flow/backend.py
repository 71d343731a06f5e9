"""Turns each routed device into a PDI and core IR, and each kernel into its transfers."""

from xdsl.dialects.builtin import ModuleOp, StringAttr

from amdaie_flow.binary import pdi
from amdaie_flow.codegen.cores import compile_cores
from amdaie_flow.runtime.executable import Configuration, Executable, Kernel
from amdaie_passes.aie.expand_sequence import static_schedule
from amdaie_passes.aie.transfer_program import transfer_program
from amdaie_passes.aie.translate import configuration, is_static
from amdaie_passes.control.verify import Verifier
from amdaie_passes.diagnostics import blaming
from amdaie_passes.dialects import aie
from amdaie_passes.dialects.hal import target_of
from amdaie_passes.editing import ops_in
from amdaie_passes.settings import APART, CONNECTIONS


def build(module: ModuleOp) -> Executable:
    devices = ops_in(module, aie.DeviceOp)
    target = devices[0].target if devices else target_of(module)
    configurations, kernels = [], []
    for number, device in enumerate(devices):
        writes = configuration(device)
        configurations.append(Configuration(pdi.encode(writes), compile_cores(device)))
        verifier = Verifier(target, writes)
        for sequence in ops_in(device, aie.RuntimeSequenceOp):
            # The passes check what was written out by hand, and the runtime each dynamic shape.
            if not is_static(sequence) and (made := static_schedule(sequence)):
                with blaming(sequence, f"@{sequence.sym_name.data}"):
                    for submission in made.submissions:
                        verifier.check(submission, made.buffer_sizes)
            notes = map(sequence.attributes.get, (CONNECTIONS, APART))
            connections, apart = (x.data if isinstance(x, StringAttr) else None for x in notes)
            name, program = sequence.sym_name.data, transfer_program(sequence)
            kernels.append(Kernel(name, number, connections, program, apart))
    return Executable(target, configurations, kernels)
