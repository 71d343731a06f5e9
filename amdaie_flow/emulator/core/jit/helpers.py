"""The host functions that translated code calls: models of intrinsics, and checks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from amdaie_flow.emulator.core.ir.types import on_host, type_of
from amdaie_flow.emulator.core.models.lanes import Body, Lanes
from amdaie_flow.emulator.core.models.table import Intrinsic, NotModelledError
from amdaie_flow.emulator.fault import HardwareFault

_MOST_INLINED_WORK = 150
"""Copies of a larger model take long to compile, and save little."""
_PLAIN_CHOICES = range(1 << 10)
"""Every mode and index, and every conf word that gives only a shape and signs."""


class Helper(NamedTuple):
    result_type: str
    text: str
    """The definition, from its parameters on."""
    declarations: frozenset[str]


@cache
def plain_helper(
    write: Callable[..., Lanes | None], types: tuple[str, ...], hardware_floats: bool
) -> Helper:
    """`write` takes a `Body` and a value of each of the host `types`."""
    body = Body(hardware_floats)
    parameters = _parameters(body, types)
    result = write(body, *parameters)
    result_type = "void" if result is None else str(result.type)
    _return(body, result_type, [] if result is None else [result])
    return _finish(body, parameters, result_type)


@cache
def intrinsic_helper(
    row: Intrinsic, choices: frozenset[int] | None, hardware_floats: bool
) -> Helper:
    """`choices` holds the values that the `const` or `conf` operand can take, if they are known."""
    body = Body(hardware_floats)
    parameters = _parameters(body, (str(port.type) for port in row.operands))
    result_type = on_host(row.result_type)
    if row.selector is None:
        _return(body, result_type, _apply(row, body, parameters, 0))
        return _finish(body, parameters, result_type)

    given = parameters[row.selector]
    mask = ~1 if row.operands[row.selector].role == "conf" else ~0
    for choice in sorted({each & mask for each in choices or _plain_choices(row)}):
        with body.leaving_if((given & mask).eq(choice)):
            try:
                _return(body, result_type, _apply(row, body, parameters, choice))
            except NotModelledError as error:
                raise HardwareFault(_refusal(row, str(error))) from None
    body.trap(_refusal(row, "the run-time operand {0}"), given)
    return _finish(body, parameters, result_type)


def _refusal(row: Intrinsic, what: str) -> str:
    return f"calls {row.name} with {what}, which is not modelled"


def _plain_choices(row: Intrinsic) -> Iterator[int]:
    for choice in _PLAIN_CHOICES:
        body = Body()
        try:
            _apply(row, body, _parameters(body, (str(port.type) for port in row.operands)), choice)
        except NotModelledError:
            continue
        yield choice


def _apply(row: Intrinsic, body: Body, parameters: Sequence[Lanes], choice: int) -> list[Lanes]:
    operands: list[Lanes | int] = []
    keywords: dict[str, Lanes | int] = {}
    for port, value in zip(row.operands, parameters, strict=True):
        if port.role == "conf":
            keywords = {"conf": choice, "zeroed": value.to("i1")}
        else:
            operands.append(choice if port.role == "const" else value)
    given = row.model(body, *operands, **keywords)
    results = [] if given is None else [given] if isinstance(given, Lanes) else given
    return [
        value.view(on_host(port.type.element))
        for value, port in zip(results, row.results, strict=True)
    ]


def _parameters(body: Body, types: Iterable[str]) -> list[Lanes]:
    return [Lanes(body, type_of(on_host(each)), f"%p{index}") for index, each in enumerate(types)]


def _return(body: Body, result_type: str, results: Sequence[Lanes]) -> None:
    returned = results[0].name if results else ""
    if len(results) > 1:
        returned = "poison"
        for index, result in enumerate(results):
            insertion = f"insertvalue {result_type} {returned}, {result}, {index}"
            returned = body.emit(result.type, insertion).name
    body.lines.append(f"ret {result_type} {returned}")


def _finish(body: Body, parameters: Sequence[Lanes], result_type: str) -> Helper:
    inlining = "alwaysinline" if body.work <= _MOST_INLINED_WORK else "noinline"
    header = f"({', '.join(['ptr %core', *map(str, parameters)])}) {inlining} nounwind {{"
    return Helper(result_type, "\n".join([header, *body.lines, "}"]), frozenset(body.declarations))
