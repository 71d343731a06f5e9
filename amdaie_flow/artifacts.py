"""`--artifacts DIR`: a folder for each kernel, with what AMD's tools and the emulator take."""

import re
import warnings
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from amdaie_flow import files
from amdaie_flow.binary import txn
from amdaie_flow.binary.core_program import core_program_files
from amdaie_flow.runtime.executable import Executable
from amdaie_passes.aie.expand_sequence import ExpandSequences
from amdaie_passes.aie.export import export
from amdaie_passes.aie.translate import instructions, is_static
from amdaie_passes.dialects import aie
from amdaie_passes.editing import ops_in
from amdaie_passes.runner import run_passes
from amdaie_passes.text import to_text

_OPTIONAL_FILES = ("design.xclbin", "insts.bin", "core_*_*.ll")
"""An earlier compile may have left these, and this one may not replace them."""
_NO_INSTRUCTIONS = (
    "gets no insts.bin in --artifacts, and AMD's tools will not take its aie.mlir: its transfers "
    "depend on a size, an offset or a value that is known only at run time"
)


def write_artifacts(module: ModuleOp, executable: Executable, root: Path) -> None:
    contents = {
        root / _folder_name(sequence) / name: data
        for sequence in ops_in(module, aie.RuntimeSequenceOp)
        for name, data in _artifacts(sequence, executable).items()
    }
    files.write_together(root, contents, stale=_OPTIONAL_FILES)


def _folder_name(sequence: aie.RuntimeSequenceOp) -> str:
    return re.sub(r"[^\w$-]", lambda odd: f"%{ord(odd[0]):02X}", sequence.sym_name.data)


def _artifacts(sequence: aie.RuntimeSequenceOp, executable: Executable) -> dict[str, bytes]:
    configuration = executable.configuration_of(executable.kernel_named(sequence.sym_name.data))
    alone = export(sequence)
    run_passes(alone, [ExpandSequences()])
    (expanded,) = ops_in(alone, aie.RuntimeSequenceOp)
    contents = {"aie.mlir": to_text(alone).encode(), "design.pdi": configuration.pdi}
    if configuration.elfs.keys() == configuration.cores.keys():
        contents["design.xclbin"] = configuration.xclbin(executable.target)
    if is_static(expanded):
        contents["insts.bin"] = txn.encode(instructions(expanded), executable.target)
    else:
        warnings.warn(f"@{sequence.sym_name.data} {_NO_INSTRUCTIONS}", stacklevel=1)
    return contents | core_program_files(configuration.cores)
