"""IREE's compiler, in this process: one module, taken from phase to phase."""

import ctypes
import mmap
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec

from iree.compiler import ir
from iree.compiler.api import Output, ctypes_dl
from iree.compiler.api import Session as IreeSession

from amdaie_flow.cpu_level import cpu_level
from amdaie_flow.frontend.diagnostics import OWN_FILE, op_error, parse_error, pass_error
from amdaie_flow.frontend.source import BYTECODE_MAGIC, Source

_DEFAULT_FLAGS = (
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-debug-symbols=false",
    "--iree-vm-bytecode-module-strip-source-map",
    "--iree-flow-inline-constants-max-byte-length=0",  # IREE fails on an inlined bf16 resource.
)


def _skip_missing_bindings() -> None:
    """The bindings search the disk for a dialect's module at each op and type, until one loads."""
    for dialect in ("chlo", "stablehlo", "tm_tensor", "torch", "torch_c"):
        if find_spec(name := f"iree.compiler.dialects.{dialect}") is None:
            sys.modules[name] = module_from_spec(ModuleSpec(name, None))


_skip_missing_bindings()


def set_flags(flags: Sequence[str]) -> None:
    """Once in a process. As in iree-compile, a bad flag ends the process with a message."""
    given = {flag.partition("=")[0] for flag in flags}
    # Whoever names another architecture or its features starts from its generic processor.
    is_chosen = given & {"--iree-llvmcpu-target-triple", "--iree-llvmcpu-target-cpu-features"}
    cpu = f"--iree-llvmcpu-target-cpu={'generic' if is_chosen else cpu_level()}"
    defaults = [flag for flag in (*_DEFAULT_FLAGS, cpu) if flag.partition("=")[0] not in given]
    ctypes_dl._initializeGlobalCL("iree-compile", *defaults, *flags)


class _Pages(mmap.mmap):
    """Memory that starts on a page, and that ctypes takes as a pointer."""

    @property
    def _as_parameter_(self) -> object:
        return ctypes.byref(ctypes.c_char.from_buffer(self))


class Session:
    def __init__(self, source: Source, content: bytes) -> None:
        """`content` is MLIR, as text or bytecode, that stands for `source`."""
        self._source = source
        self._session = IreeSession()
        self._errors: list[tuple[str, str]] = []
        self.context = self._session.context
        self.context.allow_unregistered_dialects = True  # Exporters leave attributes of their own.
        self.context.attach_diagnostic_handler(self._keep_error)
        is_bytecode = content.startswith(BYTECODE_MAGIC)
        self.module = self._parse_bytecode(content) if is_bytecode else self._parse_text(content)

    def keep_f64(self) -> None:
        self._session.set_flags("--iree-input-demote-f64-to-f32=false")

    def run_passes(self, pipeline: str) -> None:
        self._check(self._invocation().execute_text_pass_pipeline(pipeline))

    def run_phases(self, after: str, until: str) -> None:
        self._check(self._invocation(after, until).execute())

    def bytecode(self) -> bytes:
        with Output.open_membuffer() as output:
            self._invocation().output_ir_bytecode(output)
            return bytes(output.map_memory())

    def finish(self, after: str) -> bytes:
        """The .vmfb."""
        invocation = self._invocation(after)
        self._check(invocation.execute())
        with Output.open_membuffer() as output:
            try:
                invocation.output_vm_bytecode(output)
            except ValueError:
                self._check(succeeded=False)
            return bytes(output.map_memory())

    def _parse_text(self, content: bytes) -> ir.Operation:
        try:
            self._owner = ir.Module.parse(content, self.context)
        except ir.MLIRError as error:
            first = error.error_diagnostics[0]
            raise parse_error(self._source, first.location, first.message) from None
        return self._owner.operation

    def _parse_bytecode(self, content: bytes) -> ir.Operation:
        """MLIR reads it only at an address that is as aligned as its blobs, which stay there."""
        (pages := _Pages(-1, len(content))).write(content)
        buffer = ctypes_dl.Source.wrap_buffer(self._session, pages, buffer_name=OWN_FILE)
        self._owner = self._session.invocation()
        if not self._owner.parse_source(buffer):
            raise parse_error(self._source, *next(iter(self._errors), ("", "it is damaged")))
        return self._owner.export_module()

    def _invocation(self, after: str = "start", until: str = "end") -> ctypes_dl.Invocation:
        invocation = self._session.invocation()
        invocation.import_module(self.module)
        # IREE's C API has these two, and its Python wrapper lacks them.
        handle = ctypes.c_void_p(invocation._inv_p)
        ctypes_dl._dylib.ireeCompilerInvocationSetCompileFromPhase(handle, after.encode())
        ctypes_dl._dylib.ireeCompilerInvocationSetCompileToPhase(handle, until.encode())
        return invocation

    def _keep_error(self, diagnostic: ir.Diagnostic) -> bool:
        if diagnostic.severity == ir.DiagnosticSeverity.ERROR:
            self._errors.append((str(diagnostic.location), diagnostic.message))
            error = op_error(self._source, *self._errors[-1])
            print(error, file=sys.stderr, flush=True)  # IREE may crash before it returns.
        return True

    def _check(self, succeeded: bool) -> None:
        if not succeeded:
            location, message = next(iter(self._errors), ("", "IREE cannot compile it"))
            raise pass_error(self._source, self.module, location, message)
