"""Gives a hot loop a function of its own.

Peano overlaps the trips of a loop only if its loads and stores go through different `noalias`
parameters. It also makes all of a function's vector constants on entry, so a small function keeps
few of them alive.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from llvmlite import ir

from amdaie_flow.codegen.llvm.address import Address
from amdaie_flow.codegen.llvm.builder import Builder
from amdaie_flow.codegen.llvm.types import Value


class Outlined(NamedTuple):
    builder: Builder
    addresses: list[Address]
    scalars: list[Value]


@contextmanager
def outlined(
    builder: Builder,
    addresses: Sequence[Address],
    scalars: Sequence[Value] = (),
    *,
    may_overlap: bool = False,
) -> Iterator[Outlined]:
    """Emit a call of a new function, whose body is what is emitted inside.

    Unless they `may_overlap`, two addresses can share memory only where one call reads it and then
    writes it, and what it writes depends on what it read. That dependence keeps them in order.
    """
    varying = [each for each in scalars if not isinstance(each, ir.Constant)]
    arguments = [*map(builder.pointer, addresses), *varying]
    inner = builder.inner_function([each.type for each in arguments])
    parameters = iter(inner.function.args)
    pointers = [Address(next(parameters), address.alignment) for address in addresses]
    for pointer in [] if may_overlap else pointers:
        pointer.base.add_attribute("noalias")
    given = [each if isinstance(each, ir.Constant) else next(parameters) for each in scalars]
    yield Outlined(inner, pointers, given)
    builder.call(inner.function.name, arguments)
