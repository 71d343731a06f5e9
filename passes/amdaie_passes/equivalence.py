"""Tell when two pieces of IR say the same thing."""

from collections.abc import Hashable, Mapping

from xdsl.ir import Block, Region, SSAValue


def fingerprint(
    region: Region | Block, outside: Mapping[SSAValue, Hashable] | None = None
) -> Hashable:
    """It is equal for regions with the same ops. `outside` names values defined elsewhere."""
    names: dict[SSAValue, Hashable] = {}

    def name_of(value: SSAValue) -> Hashable:
        return names[value] if value in names else ("outside", (outside or {}).get(value, value))

    def define(values: tuple[SSAValue, ...]) -> Hashable:
        for value in values:
            names[value] = len(names)
        return tuple(value.type for value in values)

    def visit(region: Region | Block) -> Hashable:
        entries: list[Hashable] = []
        for block in [region] if isinstance(region, Block) else region.blocks:
            entries.append(define(block.args))
            for op in block.ops:
                operands = tuple(map(name_of, op.operands))
                settings = frozenset((op.properties | op.attributes).items())
                regions = tuple(map(visit, op.regions))
                entries.append((op.name, operands, settings, regions, define(op.results)))
        return tuple(entries)

    return visit(region)
