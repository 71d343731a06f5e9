"""The host functions that translated code calls: models of intrinsics, and checks."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from operator import and_
from typing import NamedTuple

from amdaie_flow.emulator.core.ir.types import Type, on_host, type_of
from amdaie_flow.emulator.core.models.lanes import Body, Lanes
from amdaie_flow.emulator.core.models.table import Intrinsic, NotModelledError
from amdaie_flow.emulator.fault import HardwareFault


class Helper(NamedTuple):
    result_type: str
    text: str
    """The definition, from its parameters on."""
    declarations: frozenset[str]
    macs: int


@cache
def plain_helper(
    write: Callable[..., Lanes | None], types: tuple[str, ...], hardware_floats: bool
) -> Helper:
    """`write` takes a `Body` and a value of each of the host `types`."""
    body = Body(hardware_floats)
    parameters = _parameters(body, types)
    result = write(body, *parameters)
    return _finish(body, parameters, [] if result is None else [result])


@cache
def intrinsic_helper(row: Intrinsic, choices: tuple[int, ...], hardware_floats: bool) -> Helper:
    """`choices` holds the values that the `const` or `conf` operand is expected to take."""
    body = Body(hardware_floats)
    parameters = _parameters(body, [on_host(str(port.type)) for port in row.operands])
    roles = {port.role: value for port, value in zip(row.operands, parameters, strict=True)}
    selector = roles["conf"] & ~1 if "conf" in roles else roles.get("const")
    if selector is None:
        return _finish(body, parameters, _apply(row, body, parameters, 0))
    message = f"gives {row.name} the run-time operand {{0}}, which the emulator did not foresee"
    body.trap_if(reduce(and_, map(selector.ne, choices)), message, selector)
    results = _apply(row, body, parameters, choices[0])
    macs = body.macs
    for choice in choices[1:]:
        others = _apply(row, body, parameters, choice)
        if not results or body.macs != macs:
            raise HardwareFault(f"chooses at run time what {row.name} does, which is not modelled")
        results = [selector.eq(choice).choose(*pair) for pair in zip(others, results, strict=True)]
    return _finish(body, parameters, results)


def _apply(row: Intrinsic, body: Body, parameters: Sequence[Lanes], choice: int) -> list[Lanes]:
    operands: list[Lanes | int] = []
    keywords: dict[str, Lanes | int] = {}
    for port, value in zip(row.operands, parameters, strict=True):
        if port.role == "conf":
            keywords = {"conf": choice, "zeroed": value.to("i1")}
        else:
            operands.append(choice if port.role == "const" else value)
    try:
        given = row.model(body, *operands, **keywords)
    except NotModelledError as error:
        raise HardwareFault(f"calls {row.name} with {error}, which is not modelled") from None
    results = [] if given is None else [given] if isinstance(given, Lanes) else given
    return [
        value.view(on_host(port.type.element))
        for value, port in zip(results, row.results, strict=True)
    ]


def _parameters(body: Body, types: Sequence[str]) -> list[Lanes]:
    return [Lanes(body, type_of(type_), f"%p{index}") for index, type_ in enumerate(types)]


def _finish(body: Body, parameters: Sequence[Lanes], results: Sequence[Lanes]) -> Helper:
    result_type = ", ".join(str(result.type) for result in results) or "void"
    returned = results[0].name if results else ""
    if len(results) > 1:
        result_type, returned = f"{{ {result_type} }}", "poison"
        for index, result in enumerate(results):
            insertion = f"insertvalue {result_type} {returned}, {result}, {index}"
            returned = body.emit(Type(1, "struct"), insertion).name
    header = f"({', '.join(['ptr %core', *map(str, parameters)])}) alwaysinline nounwind {{"
    text = "\n".join([header, *body.lines, f"ret {result_type} {returned}", "}"])
    return Helper(result_type, text, frozenset(body.declarations), body.macs)
