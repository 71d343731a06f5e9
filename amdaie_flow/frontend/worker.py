"""The process in which IREE's compiler runs. It answers requests until its input ends."""

import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from functools import cache

from amdaie_flow.frontend import session
from amdaie_flow.frontend.checks import check_module
from amdaie_flow.frontend.messages import HostModule, Partition, Request, Wrap
from amdaie_flow.frontend.onnx_import import import_onnx
from amdaie_flow.frontend.partition import cpu, placement
from amdaie_flow.frontend.partition.calls import Calls
from amdaie_flow.frontend.partition.designs import call_kernels
from amdaie_flow.frontend.signatures import declared_signatures, with_size_constraints
from amdaie_flow.frontend.source import Source
from amdaie_flow.options import Options
from amdaie_flow.runtime.parameters import scoped_archives
from amdaie_passes.errors import Error

_LINALG = "preprocessing"
"""After this phase of IREE's, every input dialect has become linalg on tensors."""
_DISPATCHES = "flow"


def _partition(request: Partition) -> Iterator[str | HostModule]:
    source, options = request.source, request.options
    _set_flags((*options.iree_flags, *_parameter_flags(options)))
    host = session.Session(source, import_onnx(source) if source.format == "onnx" else source.content)
    with host.context:
        check_module(source, host.module)
        signatures = declared_signatures(source, host.module)
        types = [each for function in signatures for each in (*function.inputs, *function.outputs)]
        if any("f64" in each.element_type for each in types):
            host.keep_f64()
        host.run_phases("start", _LINALG)
        host.run_passes(placement.SIMPLIFY)
        signatures = [with_size_constraints(each, host.module) for each in signatures]
        calls = Calls(host.module)
        placement.place(host.module, calls, host.run_passes, options, use_npu=request.use_npu)
        yield calls.kernels
        host.run_phases(_LINALG, _DISPATCHES)
        cpu.note_dispatches(calls, host.module)
        dispatches = tuple(calls.table())
    yield HostModule(host.bytecode(), options.iree_flags, dispatches, tuple(signatures))


def _wrap(request: Wrap) -> Iterator[HostModule]:
    _set_flags(request.options.iree_flags)
    host = session.Session(request.source, b"module {}")
    with host.context, host.module.location:
        calls = Calls(host.module)
        signatures = call_kernels(host.module, calls, request.kernels)
        host.run_phases("start", _DISPATCHES)
        dispatches = tuple(calls.table())
    yield HostModule(host.bytecode(), request.options.iree_flags, dispatches, tuple(signatures))


def _finish(module: HostModule, name: str) -> Iterator[bytes]:
    """Always from bytecode, so that a compile that stopped at a stage ends with the same bytes."""
    if not _set_flags.cache_info().currsize:
        _set_flags(module.iree_flags)
    yield session.Session(Source(name, "text", b""), module.bytecode).finish(_DISPATCHES)


_set_flags = cache(session.set_flags)


def _parameter_flags(options: Options) -> list[str]:
    archives = scoped_archives(options.parameters)
    flags = [f"--iree-parameter-import={scope}{'=' * bool(scope)}{path}" for scope, path in archives]
    return flags and [*flags, f"--iree-parameter-import-maximum-size={sys.maxsize}"]


def _answers(request: Request, name: str) -> Iterator[object]:
    try:
        if isinstance(request, Partition):
            yield from _partition(request)
        elif isinstance(request, Wrap):
            yield from _wrap(request)
        else:
            yield from _finish(request, name)
    except Error as error:
        yield Error(str(error))
    except Exception:
        yield RuntimeError(f"the front end failed:\n{traceback.format_exc()}")


def _main(name: str) -> None:
    # The answers get the standard output to themselves; what IREE prints goes to the log.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    while sys.stdin.buffer.peek(1):  # type: ignore[attr-defined]
        for answer in _answers(pickle.load(sys.stdin.buffer), name):
            pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


if __name__ == "__main__":
    _main(sys.argv[1])
