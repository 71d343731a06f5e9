"""Describes a kernel of any kind: its function, and the memory that it works on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from iree.compiler import ir

from amdaie_flow.frontend.reading.extent import ZERO, Extent, static_sum
from amdaie_flow.frontend.reading.nest import Loop
from amdaie_flow.frontend.reading.view import Run, contiguous
from amdaie_flow.options import Options
from amdaie_flow.runtime.dispatch import Kind


class Refusal(Exception):
    """Says why an op stays on the CPU, and what the user could change."""


@dataclass(frozen=True)
class Memref:
    """Describes an argument of a kernel."""

    element_type: str
    root: ir.Value | None
    """It views this tensor or scalar. A result that starts out undefined has none."""
    offset: tuple[Extent, ...]
    """These are the terms of a sum."""
    runs: tuple[Run, ...]
    loops: tuple[int | None, ...]
    """Each axis has its loop here, or None if the kernel indexes it by constants."""
    shape: tuple[int | None, ...]
    """A size is static if any argument of the same loop has it so."""
    result: int | None = None
    """It is written, and views this one of the kernel's results."""

    @staticmethod
    def walked_by(
        nest: Sequence[Loop],
        runs: Sequence[Run | None],
        element_type: str,
        root: ir.Value | None = None,
        offset: tuple[Extent, ...] = (),
    ) -> "Memref":
        """Gives it a dimension for each loop that moves it, in the order of memory."""
        moving = {loop: run for loop, run in enumerate(runs) if run and run.stride != ZERO}
        loops = tuple(sorted(moving, key=lambda loop: -moving[loop].stride.estimate))
        return Memref(
            stored_type(element_type),
            root,
            offset,
            tuple(moving[loop] for loop in loops),
            loops,
            tuple(static_size(nest[loop]) for loop in loops),
        )

    def in_order_of_loops(self) -> "Memref":
        axes = sorted(zip(self.loops, self.runs, self.shape, strict=True))
        loops, runs, shape = zip(*axes, strict=True) if axes else ((), (), ())
        return replace(self, runs=runs, loops=loops, shape=shape)

    @property
    def type(self) -> ir.Type:
        layout = None
        if self.offset or list(self.runs) != contiguous([run.size for run in self.runs]):
            strides = [_number(run.stride.static) for run in self.runs]
            layout = ir.StridedLayoutAttr.get(_number(static_sum(self.offset)), strides)
        shape = list(map(_number, self.shape))
        return ir.MemRefType.get(shape, ir.Type.parse(self.element_type), layout)


@dataclass(frozen=True)
class Result:
    """Describes a tensor of the host module that a kernel's call gives instead."""

    value: ir.Value
    sizes: tuple[Extent, ...]


@dataclass(frozen=True)
class Kernel:
    kind: Kind
    arguments: Mapping[str, Memref]
    body: Callable[..., object]
    """It builds the ops of the function of stage `dispatch`, given the function's arguments."""
    macs: Extent
    replaces: tuple[ir.Operation, ...]
    """These are in order. The call takes the place of the last."""
    results: tuple[Result, ...]
    flags: tuple[str, ...] = ()
    """The function has unit attributes of these names."""
    reason: str | None = None
    """Says why it costs more than it might, and what the user could change."""


def check_macs(macs: Extent, options: Options) -> None:
    if macs.static is not None and macs.static < options.min_macs:
        raise Refusal(f"its {macs.static} MACs are fewer than --min-macs {options.min_macs}")


def rounding_refusal(type_name: str) -> Refusal:
    return Refusal(
        f"the NPU multiplies bf16, which would round its {type_name} operands; "
        "allow that with --precision fast, or export the model in bf16"
    )


def stored_type(type_name: str) -> str:
    """IREE keeps a boolean in a byte."""
    return "i8" if type_name == "i1" else type_name


def static_size(loop: Loop) -> int | None:
    return next((run.size.static for run in loop if run.size.static is not None), None)


def _number(value: int | None) -> int:
    return int(ir.ShapedType.get_dynamic_size()) if value is None else value
