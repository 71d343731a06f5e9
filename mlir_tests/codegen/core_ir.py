"""Prints the LLVM IR of the cores in each part of a file, or the error that refuses them."""

import sys
from pathlib import Path

from amdaie_flow.codegen.cores import compile_cores
from amdaie_flow.codegen.llvm.checker import unlisted_ops
from amdaie_passes.dialects.aie import devices_in
from amdaie_passes.errors import Error
from amdaie_passes.text import parse

for part in Path(sys.argv[1]).read_text(encoding="utf-8").split("// -----"):
    try:
        for device in devices_in(parse(part, "part")):
            for program in compile_cores(device).values():
                print(program.ir)
                if unlisted := unlisted_ops(program.ir):
                    sys.exit(f"the op table lacks {unlisted}")
    except Error as error:
        print(error)
