"""`@tl.kernel` makes a `Kernel` of a function, which can be run, compiled, or put in a model."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial, update_wrapper
from itertools import count
from math import prod
from numbers import Number
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from amdaie_flow import compiler
from amdaie_flow.destinations import check_distinct
from amdaie_flow.frontend.source import Source
from amdaie_flow.options import Options
from amdaie_flow.reporting.formats import check_report_path, write_report
from amdaie_flow.tile.definition import Definition
from amdaie_flow.tile.reference import evaluate
from amdaie_flow.tile.tracing import ArrayType, Control, define
from amdaie_passes.errors import Error

if TYPE_CHECKING:
    from amdaie_flow.runtime.program import Program, Result

_CONTROLS = tuple(each.name for each in fields(Control))
_COMPILE_OPTIONS = ("target", "precision", "artifacts", "peano")
_RUN_OPTIONS = ("device", "seed", "hardware_floats", "trace", "machine", "launch_each")
_LARGE_ELEMENTS = 1 << 21
"""A plan for small arrays would waste too much on ones of this many elements, and the reverse."""
_LARGE_MACS = 1 << 32

_keys = count()
_by_key: WeakValueDictionary[int, "Kernel"] = WeakValueDictionary()


class Kernel:
    """Each method takes the function's own arguments: arrays, and numbers that are compiled in.

    `tile_sizes`, `array` and `depth` may be given to any of them, in place of the decorator's.
    """

    def __init__(self, function: Callable[..., object], control: Control) -> None:
        update_wrapper(self, function)
        self._function, self._control = function, control
        self._programs: dict[tuple[str, Options, bool], Program] = {}
        self._key = next(_keys)
        _by_key[self._key] = self

    @staticmethod
    def with_key(key: int) -> "Kernel":
        """A graph of PyTorch's can hold a number, but no Python object."""
        return _by_key[key]

    def __repr__(self) -> str:
        return f"<kernel {self._function.__name__}>"

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Give the results. On torch tensors this is a custom op, which the back end compiles."""
        torch = sys.modules.get("torch")
        if torch is not None and any(isinstance(each, torch.Tensor) for each in arguments):
            from amdaie_flow.pytorch.custom_op import call

            return _unpacked(call(self._key, arguments, options))
        return _unpacked(self.run(*arguments, **options).outputs)

    def run(self, *arguments: object, report: str | Path | None = None, **options: Any) -> "Result":
        """Compile the kernel unless that is done, and run it as `Program.run` does."""
        running = {name: options.pop(name) for name in _RUN_OPTIONS if name in options}
        if report is not None:
            check_report_path(Path(report))
        arrays, settings = _arrays(arguments), _options(options, *_RUN_OPTIONS, "report")
        definition = self.definition(arguments, options)
        if depth := _depth_worth_fixing(definition, arrays):
            definition = self.definition(arguments, options, depth)
        is_large = sum(prod(each.shape) for each in arrays) >= _LARGE_ELEMENTS
        key = definition.text, replace(settings, artifacts=None), is_large
        if key not in self._programs or settings.artifacts is not None:
            self._programs[key] = compiler.build(_source(definition, arrays), settings)
        result = self._programs[key].run("main", arrays, **running)
        if report is not None:
            write_report(Path(report), self._programs[key], result.report)
        return result

    def reference(self, *arguments: object, **control: Any) -> Any:
        """Compute the results in NumPy."""
        return _unpacked(evaluate(self.definition(arguments, control), _arrays(arguments)))

    def compile(self, *arguments: object, **options: Any) -> "Program":
        """Give a `Program` that takes the arrays. It is planned for these sizes, and takes any."""
        settings = _options(options)
        return compiler.build(self._planned(arguments, options), settings)

    def compile_to(self, stage: str, *arguments: object, **options: Any) -> str:
        """Give the IR after a stage, as `amdaie-compile --compile-to` does."""
        settings = _options(options)
        return compiler.build_to(self._planned(arguments, options), stage, settings)

    def mlir(self, *arguments: object, **control: Any) -> str:
        """Give a module that declares the kernel as an external function, and calls it."""
        return self._planned(arguments, control).content.decode()

    def definition(
        self, arguments: Sequence[object], control: dict[str, Any], static_loops: Sequence[str] = ()
    ) -> Definition:
        """Each call traces again, so a change to a global that the function reads takes effect."""
        _check_names(control, _CONTROLS)
        described = list(map(_described, arguments))
        return define(self._function, described, replace(self._control, **control), static_loops)

    def _planned(self, arguments: Sequence[object], control: dict[str, Any]) -> Source:
        return _source(self.definition(arguments, control), _arrays(arguments))


@overload
def kernel(function: Callable[..., object], /) -> Kernel: ...
@overload
def kernel(**control: Any) -> Callable[[Callable[..., object]], Kernel]: ...
def kernel(function: Callable[..., object] | None = None, /, **control: Any) -> Any:
    """Mark a function as a kernel: `@tl.kernel`, or `@tl.kernel(tile_sizes=, array=, depth=)`."""
    _check_names(control, _CONTROLS)
    make = partial(Kernel, control=Control(**control))
    return make if function is None else make(function)


def _check_names(options: dict[str, Any], known: Sequence[str]) -> None:
    if unknown := sorted(options.keys() - set(known)):
        raise Error(f"there is no option {unknown[0]!r} here; there are {', '.join(known)}")


def _options(options: dict[str, Any], *others: str) -> Options:
    """Takes the compiler's options out of `options`."""
    _check_names(options, (*_CONTROLS, *_COMPILE_OPTIONS, *others))
    settings = Options(**{name: options.pop(name) for name in _COMPILE_OPTIONS if name in options})
    check_distinct(settings, reads=[])
    return settings


def _depth_worth_fixing(definition: Definition, arrays: Sequence[NDArray[Any]]) -> list[str]:
    """With K compiled in, a large matmul can keep one operand's panel in the memory tiles."""
    loops, sizes = definition.kernel.loops, definition.sizes([each.shape for each in arrays])
    inner = [name for name, loop in loops.items() if not loop.op.is_grid]
    is_large = sum(map(prod, definition.matmul_sizes(sizes))) >= _LARGE_MACS
    return inner if is_large and (len(loops), len(inner)) == (3, 1) else []


def _is_constant(argument: object) -> bool:
    return isinstance(argument, Number | np.generic | np.dtype | str | None)


def _described(argument: object) -> object:
    if _is_constant(argument) or isinstance(argument, ArrayType):
        return argument
    (array,) = _arrays([argument])
    return ArrayType(array.shape, array.dtype)


def _arrays(arguments: Sequence[Any]) -> list[NDArray[Any]]:
    torch, arrays = sys.modules.get("torch"), []
    for each in (each for each in arguments if not _is_constant(each)):
        if torch is not None and isinstance(each, torch.Tensor):
            from amdaie_flow.pytorch.tensors import to_numpy

            each = to_numpy(each)
        arrays.append(np.asarray(each))
    return arrays


def _source(definition: Definition, arrays: Sequence[NDArray[Any]]) -> Source:
    module = definition.planned_for([each.shape for each in arrays]).module()
    return Source(definition.name, "text", module.encode())


def _unpacked(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)
