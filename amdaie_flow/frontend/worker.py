"""The process in which IREE's compiler runs. It answers one request."""

import os
import pickle
import sys
import traceback
from collections.abc import Iterator
from dataclasses import replace

from amdaie_flow.frontend.checks import check_module
from amdaie_flow.frontend.corrections.attention import expand_attention
from amdaie_flow.frontend.corrections.in_place import argument_writes
from amdaie_flow.frontend.corrections.pipeline import Stage, correct
from amdaie_flow.frontend.diagnostics import OpError, error_at, label_ops, line_and_column
from amdaie_flow.frontend.equal_sizes import constrain_sizes, simplify_sizes
from amdaie_flow.frontend.error_functions import keep_error_functions
from amdaie_flow.frontend.host.finishing import finish
from amdaie_flow.frontend.host.joining import outline_joins
from amdaie_flow.frontend.messages import Finish, HostModule, Kernels, Partition, Request, Wrap
from amdaie_flow.frontend.onnx_import import import_onnx
from amdaie_flow.frontend.paged_on_cpu import expand_paged_calls
from amdaie_flow.frontend.parameters import check_archives, import_flags
from amdaie_flow.frontend.partition import cpu
from amdaie_flow.frontend.partition.calls import Calls
from amdaie_flow.frontend.partition.designs import call_kernels
from amdaie_flow.frontend.partition.placement import Placement
from amdaie_flow.frontend.qdq import multiply_codes
from amdaie_flow.frontend.recognize.paged import shield_paged_calls, with_paged_inputs
from amdaie_flow.frontend.recognize.pipeline import place_kernels
from amdaie_flow.frontend.recognize.tile_kernels import evaluate_kernel_calls, shield_kernel_calls
from amdaie_flow.frontend.reference import widen_to_f32
from amdaie_flow.frontend.session import Session, set_flags
from amdaie_flow.frontend.signatures import declared_signatures, with_plain_integers
from amdaie_flow.frontend.source import Source
from amdaie_flow.garbage import collect_rarely
from amdaie_passes.errors import Error

_LINALG = "preprocessing"
"""After this phase of IREE's, every input dialect has become linalg on tensors."""
_DISPATCHES = "flow"
_SIMPLIFY = (
    "inline, util.func(iree-global-opt-quantized-matmul-to-matmul, convert-elementwise-to-linalg, "
    "resolve-shaped-type-result-dims, canonicalize, cse)"
)
# This is for attention inside other ops, which `expand_attention` leaves.
_DECOMPOSE_ATTENTION = (
    "util.func(iree-linalg-ext-convert-attention-to-online-attention, "
    "iree-linalg-ext-decompose-attention)"
)


def _partition(request: Partition) -> Iterator[Kernels | HostModule]:
    source, options = request.source, request.options
    set_flags([*options.iree_flags, *import_flags(options.parameters)])
    session = Session(source, import_onnx(source) if source.format == "onnx" else source.content)
    module = session.module
    with session.context, module.location:
        check_module(source, module)
        label_ops(module)
        check_archives(module, options.parameters)
        signatures = declared_signatures(source, module)
        types = [each for function in signatures for each in (*function.inputs, *function.outputs)]
        if any("f64" in each.element_type for each in types):
            session.keep_f64()
        if request.use_npu:
            keep_error_functions(module)
            multiply_codes(module)
        correct(module, Stage.SOURCE)
        shield_kernel_calls(source, module)
        shield_paged_calls(source, module, options)
        signatures = [with_paged_inputs(each, module) for each in signatures]
        session.run_phases("start", _LINALG)
        writes_arguments = bool(argument_writes(module))
        correct(module, Stage.LINALG)
        session.run_passes(_SIMPLIFY)
        simplify_sizes(module)
        if any(each.is_dynamic for each in signatures):
            signatures = [constrain_sizes(each, module) for each in signatures]
            session.run_passes(_SIMPLIFY)
        signatures = [with_plain_integers(each, module) for each in signatures]
        calls = Calls(module)
        if request.use_npu:
            place_kernels(Placement(module, options, calls, session.run_passes))
        else:
            evaluate_kernel_calls(module, calls)
            expand_paged_calls(module)
            expand_attention(module)
        session.run_passes(_DECOMPOSE_ATTENTION)
        origins = {name: line_and_column(source, at) for name, at in calls.origins.items()}
        yield Kernels(calls.kernels, origins, writes_arguments)
        correct(module, Stage.HOST)
        if request.widen:
            widen_to_f32(module)
        if not options.is_for_plugin:
            outline_joins(module)
        session.run_phases(_LINALG, _DISPATCHES)
        cpu.note_dispatches(calls, module)
        dispatches = tuple(calls.table())
    host = HostModule(session.bytecode(), options.iree_flags, dispatches, tuple(signatures))
    yield _finished(host, source) if request.finish else host


def _wrap(request: Wrap, source: Source) -> HostModule:
    set_flags(request.iree_flags)
    session = Session(source, b"module {}")
    with session.context, session.module.location:
        calls = Calls(session.module)
        signatures = tuple(call_kernels(session.module, calls, request.kernels))
        dispatches = tuple(calls.table())
        session.run_phases("start", _DISPATCHES)
    host = HostModule(session.bytecode(), request.iree_flags, dispatches, signatures)
    return _finished(host, source) if request.finish else host


def _finished(host: HostModule, source: Source, plugin_payload: bytes | None = None) -> HostModule:
    """Always from bytecode, so that a compile that stopped at a stage ends with the same bytes."""
    session = Session(source, host.content)
    with session.context, session.module.location:
        content = finish(session, host.dispatches, plugin_payload)
    return replace(host, content=content, is_finished=True)


def _answers(request: Request, name: str) -> Iterator[object]:
    without_lines = Source(name, "bytecode", b"")
    try:
        match request:
            case Partition():
                yield from _partition(request)
            case Wrap():
                yield _wrap(request, without_lines)
            case Finish(host, plugin_payload):
                set_flags(host.iree_flags)
                yield _finished(host, without_lines, plugin_payload)
    except OpError as error:
        source = request.source if isinstance(request, Partition) else without_lines
        yield error_at(source, error.location, str(error))
    except Error as error:
        yield Error(str(error))
    except Exception:
        yield RuntimeError(f"the front end failed:\n{traceback.format_exc()}")


def _main(name: str) -> None:
    collect_rarely()
    # The answers get the standard output to themselves; what IREE prints goes to the log.
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as answers:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        for answer in _answers(pickle.load(sys.stdin.buffer), name):
            pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


if __name__ == "__main__":
    _main(sys.argv[1])
