"""Compiles host IR into this process."""

import ctypes
import itertools
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding

from amdaie_flow.emulator.core.request import RequestKind
from amdaie_flow.emulator.core.state import offset_of

# Python cannot raise through host code, so a core that is to stop jumps out of it instead.
_RUNTIME = f"""
declare i32 @_setjmp(ptr) returns_twice
declare void @_longjmp(ptr, i32) noreturn

define void @enter(ptr %core, ptr %links) {{
  %buffer = getelementptr i8, ptr %core, i32 {offset_of("jump_buffer")}
  %jumped = call i32 @_setjmp(ptr %buffer) returns_twice
  switch i32 %jumped, label %done [i32 0, label %run]
run:
  %entry = load ptr, ptr %links
  %code = load ptr, ptr %entry
  call void %code(ptr %core, ptr %links)
  %reason = getelementptr i8, ptr %core, i32 {offset_of("reason")}
  store i32 {RequestKind.FINISHED}, ptr %reason
  ret void
done:
  ret void
}}

define void @pause(ptr %core, i32 %why) {{
  %reason = getelementptr i8, ptr %core, i32 {offset_of("reason")}
  store i32 %why, ptr %reason
  %switch.field = getelementptr i8, ptr %core, i32 {offset_of("switch")}
  %switch = load ptr, ptr %switch.field
  call void %switch()
  %stopping.field = getelementptr i8, ptr %core, i32 {offset_of("stopping")}
  %stopping = load i32, ptr %stopping.field
  switch i32 %stopping, label %stop [i32 0, label %resume]
resume:
  ret void
stop:
  %buffer = getelementptr i8, ptr %core, i32 {offset_of("jump_buffer")}
  call void @_longjmp(ptr %buffer, i32 1)
  unreachable
}}
"""
_LIBRARY_NUMBERS = itertools.count()


class Library(NamedTuple):
    addresses: Mapping[str, int]
    owner: Any
    """The code is unloaded when this goes."""


def load(ir: str, *exports: str, optimise: bool = False) -> Library:
    """The IR may call the runtime's `@pause`."""
    return _load(ir, exports, {"pause": _runtime().addresses["pause"]}, optimise)


@cache
def entry_point() -> Callable[[int, int], None]:
    """Runs a function to its end, given the addresses of a `State` and of the function's links."""
    prototype = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
    return prototype(_runtime().addresses["enter"])


@cache
def _runtime() -> Library:
    return _load(_RUNTIME, ("enter", "pause"), {}, optimise=False)


def _load(ir: str, exports: tuple[str, ...], imports: Mapping[str, int], optimise: bool) -> Library:
    machine = _machine(optimise)
    with binding.create_context() as context, binding.parse_assembly(ir, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        if optimise:
            _optimise(module, machine)
        builder = binding.JITLibraryBuilder().add_object_img(machine.emit_object(module))
    builder.add_current_process()
    for name, address in imports.items():
        builder.import_symbol(name, address)
    for name in exports:
        builder.export_symbol(name)
    owner = builder.link(_engine(), f"core{next(_LIBRARY_NUMBERS)}")
    return Library({name: owner[name] for name in exports}, owner)


def _optimise(module: Any, machine: Any) -> None:
    with (
        binding.create_pipeline_tuning_options(speed_level=1) as options,
        binding.create_pass_builder(machine, options) as builder,
        binding.create_new_module_pass_manager() as passes,
    ):
        passes.add_always_inliner_pass()
        passes.add_simplify_cfg_pass()
        passes.add_new_gvn_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)


@cache
def _machine(optimise: bool) -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        cpu=binding.get_host_cpu_name(),
        features=binding.get_host_cpu_features().flatten(),
        opt=int(optimise),
        reloc="pic",
        codemodel="small",
    )


@cache
def _engine() -> Any:
    # The default linker maps code and constants apart, and aborts if 2 GiB lie between them.
    return binding.create_lljit_compiler(use_jit_link=True)
