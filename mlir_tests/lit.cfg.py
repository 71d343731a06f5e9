"""Run with `lit mlir_tests`. To check with LLVM's FileCheck, add `-D FILECHECK=/path/to/it`."""

import os
import sys
import sysconfig
from pathlib import Path

import lit.formats

# lit defines these two before it runs this file.
config = globals()["config"]
parameters = globals()["lit_config"].params

config.name = "amdaie-flow"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.test_source_root = str(Path(__file__).parent)
config.test_exec_root = parameters.get("BUILD_DIR") or str(
    Path(__file__).parents[1] / "build" / "mlir_tests"
)

config.environment["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
filecheck = parameters.get("FILECHECK") or os.environ.get("FILECHECK", "filecheck")
config.substitutions.append((r"\bFileCheck\b", filecheck))
core_ir = Path(__file__).parent / "codegen" / "core_ir.py"
config.substitutions.append(("%core-ir", f'"{sys.executable}" "{core_ir}"'))
