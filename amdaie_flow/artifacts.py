"""`--artifacts DIR`: a folder for each kernel, with what AMD's tools and the emulator take."""

import re
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from amdaie_flow import files
from amdaie_flow.binary import txn
from amdaie_flow.binary.core_program import write_core_programs
from amdaie_flow.runtime.executable import Executable
from amdaie_passes.aie.expand_sequence import ExpandSequences
from amdaie_passes.aie.export import export
from amdaie_passes.aie.translate import instructions, is_static
from amdaie_passes.dialects import aie
from amdaie_passes.editing import ops_in
from amdaie_passes.errors import Error
from amdaie_passes.runner import run_passes
from amdaie_passes.text import to_text


def write_artifacts(module: ModuleOp, executable: Executable, root: Path) -> None:
    for sequence in ops_in(module, aie.RuntimeSequenceOp):
        kernel = executable.kernel_named(sequence.sym_name.data)
        configuration = executable.configuration_of(kernel)
        folder = root / re.sub(r"[^\w$-]", "_", kernel.name)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Error(f"cannot write {folder}: {error.strerror}") from None

        alone = export(sequence)
        run_passes(alone, [ExpandSequences()])
        (expanded,) = ops_in(alone, aie.RuntimeSequenceOp)
        is_linked = configuration.elfs.keys() == configuration.cores.keys()
        contents = {
            "aie.mlir": to_text(alone).encode(),
            "design.pdi": configuration.pdi,
            "design.xclbin": configuration.xclbin(executable.target) if is_linked else None,
            "insts.bin": None,
        }
        if is_static(expanded):
            contents["insts.bin"] = txn.encode(instructions(expanded), executable.target)
        for name, data in contents.items():
            if data is None:
                (folder / name).unlink(missing_ok=True)  # It would be from an earlier compile.
            else:
                files.write(folder / name, data)
        write_core_programs(configuration.cores, folder)
