"""Choose the arbiters, master selects and rules that take packets through one switch.

A stalled packet holds its arbiter, and so stops every flow that shares it. So inputs share an
arbiter only if they meet at an output.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import product

from xdsl.ir import Operation

from amdaie_passes.aie.router.channels import Hop
from amdaie_passes.diagnostics import OpError
from amdaie_passes.dialects.aie import AmselOp, MasterSetOp, PacketRulesOp, RuleOp
from amdaie_passes.target import Tile, switch
from amdaie_passes.target.switch import Port, Terminal

_Outputs = frozenset[Port]

_FULL_MASK = switch.PACKET_IDS - 1


def packet_settings(
    tile: Tile, hops: Sequence[Hop], taken_arbiters: Set[int], token_ids: Set[int]
) -> list[Operation]:
    outputs: dict[Port, dict[int, _Outputs]] = defaultdict(lambda: defaultdict(frozenset))
    for hop in hops:
        assert hop.stream.packet_id is not None
        outputs[hop.input][hop.stream.packet_id] |= {hop.output}
    fan_outs = list(dict.fromkeys(f for by_id in outputs.values() for f in by_id.values()))
    amsels = _amsels(tile, hops, fan_outs, taken_arbiters)
    ops: list[Operation] = [*amsels.values()]
    for output, stream in {hop.output: hop.stream for hop in hops}.items():
        selected = [amsel for fan_out, amsel in amsels.items() if output in fan_out]
        keeps_header = stream.keeps_header and stream.dest == (tile, output)
        ops.append(MasterSetOp(output, selected, keeps_header))
    for port, by_id in outputs.items():
        rules = [
            RuleOp(mask, value, amsel)
            for fan_out, amsel in amsels.items()
            for mask, value in cover(
                {packet for packet in by_id if by_id[packet] == fan_out}, {*by_id, *token_ids}
            )
        ]
        if len(rules) > switch.SLOTS:
            raise OpError(
                next(hop.stream.flow for hop in reversed(hops) if hop.input == port),
                f"{Terminal(tile, port)} needs {len(rules)} rules to sort packets {sorted(by_id)}; "
                f"it has {switch.SLOTS}",
            )
        ops.append(PacketRulesOp(port, rules))
    return ops


def _amsels(
    tile: Tile, hops: Sequence[Hop], fan_outs: list[_Outputs], taken_arbiters: Set[int]
) -> dict[_Outputs, AmselOp]:
    """Choose a master select for each set of outputs. An output listens to only one arbiter."""
    groups: list[list[_Outputs]] = []
    for fan_out in fan_outs:
        meeting = [group for group in groups if any(fan_out & other for other in group)]
        groups = [group for group in groups if group not in meeting]
        groups.append([*(other for group in meeting for other in group), fan_out])
    free = [arbiter for arbiter in range(switch.ARBITERS) if arbiter not in taken_arbiters]
    amsels: dict[_Outputs, AmselOp] = {}
    for group in groups:
        stream = next(hop.stream for hop in hops if hop.output in group[-1])
        if not free:
            raise OpError(
                stream.flow,
                f"tile {tile} has {switch.ARBITERS} arbiters, too few to keep its flows apart",
            )
        if len(group) > switch.MASTER_SELECTS:
            raise OpError(
                stream.flow,
                f"packets that meet in tile {tile} go to {len(group)} different sets of outputs; "
                f"an arbiter tells {switch.MASTER_SELECTS} apart",
            )
        # Tokens take the last arbiter and select, as in mlir-aie's designs.
        is_token = stream.source.port == switch.TOKEN_SOURCE
        arbiter = free.pop(-1 if is_token else 0)
        selects = sorted(range(switch.MASTER_SELECTS), reverse=is_token)
        amsels |= {f: AmselOp(arbiter, select) for f, select in zip(group, selects, strict=False)}
    return amsels


def cover(wanted: set[int], in_use: set[int]) -> Iterator[tuple[int, int]]:
    """Masks and values that match all of `wanted`, and no other id that is in use."""
    if len(wanted) == 1:
        yield _FULL_MASK, min(wanted)
        return
    matched = {
        (mask, member & mask): {packet for packet in in_use if packet & mask == member & mask}
        for mask, member in product(range(_FULL_MASK, -1, -1), sorted(wanted))
    }
    rules = [rule for rule in matched if matched[rule] <= wanted]
    left = set(wanted)
    while left:
        best = max(rules, key=lambda rule: (len(matched[rule] & left), rule[0].bit_count()))
        yield best
        left -= matched[best]
