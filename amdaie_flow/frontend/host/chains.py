"""Joins the launches of a block into as few chains as their dependences allow.

    %a = launch(%x); %t = dispatch(%position); %b = launch(%a, %t)
    ->  %t = dispatch(%position); %b = launch_chain(%x, %t)

An op's *level* counts the chains that must finish before it. The CPU's ops of a level go first, and
the launches of that level follow as one chain. What only kernels read stays out of the host module.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from iree.compiler import ir

from amdaie_flow.frontend.host.globals import LOAD, STORE, Globals, global_of
from amdaie_flow.frontend.host.joining import is_join
from amdaie_flow.frontend.host.launches import (
    Launch,
    erase_unused_views,
    has_uses,
    is_call_of,
    origin,
    result_of,
)
from amdaie_flow.frontend.partition import building
from amdaie_flow.frontend.partition.calls import BUFFERS, LAUNCH, NOTE, NUMBERS, export, imported
from amdaie_flow.frontend.reading.structured import nested_ops, ops_in
from amdaie_flow.runtime.chain import Chain, Source, Step
from amdaie_flow.runtime.dispatch import Dispatch

_PURE = ("affine.", "arith.", "flow.", "math.", "tensor.", "util.list.", "util.global.")
_PURE_OPS = ("hal.tensor.import", "hal.tensor.export", "util.assume.int")
_INDEX_TYPES = ("i32", "i64")


def form_chains(
    module: ir.Operation, dispatches: Sequence[Dispatch], variables: Globals
) -> list[Chain]:
    chains: list[Chain] = []
    holders = [op for op in ops_in(module.regions[0].blocks[0]) if op.name.startswith("util.")]
    holders += [op for each in list(holders) for op in nested_ops(each) if len(op.regions)]
    blocks = {block: None for op in holders for region in op.regions for block in region.blocks}
    for ops, end in [stretch for block in blocks for stretch in _stretches(block)]:
        if any(is_call_of(op, LAUNCH) or variables.is_resident_access(op) for op in ops):
            _Stretch(dispatches, variables, chains, end).rewrite(ops)
    return chains


def _is_pure(op: ir.Operation) -> bool:
    return op.name.startswith(_PURE) or op.name in _PURE_OPS or is_join(op)


def _stretches(block: ir.Block) -> Iterator[tuple[list[ir.Operation], ir.Operation]]:
    """Nothing moves across a loop, a branch or a call. Each comes with the ops before it."""
    *ops, terminator = ops_in(block) or [None]
    stretch: list[ir.Operation] = []
    for op in ops:
        is_ours = is_call_of(op, LAUNCH) or is_call_of(op, NOTE) or is_join(op)
        if len(op.regions) or (op.name == "util.call" and not is_ours):
            yield stretch, op
            stretch = []
        else:
            stretch.append(op)
    if terminator is not None:
        yield stretch, terminator


@dataclass
class _Stretch:
    dispatches: Sequence[Dispatch]
    variables: Globals
    chains: list[Chain]
    end: ir.Operation
    _levels: dict[ir.Operation, int] = field(default_factory=dict)
    """An op's hash follows its operands, so both maps serve only until the first rewrite."""
    _launches: dict[ir.Operation, Launch] = field(default_factory=dict)

    def rewrite(self, ops: list[ir.Operation]) -> None:
        ops, loads, stores = self._forward_state(ops)
        for op in ops:
            if is_call_of(op, LAUNCH):
                self._launches[op] = Launch.read(op, self.dispatches)
        self._assign_levels(ops)
        for op in sorted(ops, key=lambda op: (self._levels[op], op in self._launches)):
            op.move_before(self.end)
        for store in stores:
            store.move_before(self.end)

        by_level: defaultdict[int, list[Launch]] = defaultdict(list)
        for op, launch in self._launches.items():
            by_level[self._levels[op]].append(launch)
        committed = self._stores_by_level(stores, loads)
        for level in sorted(by_level):
            self._join(by_level[level], loads, committed[level])
        for store in stores:
            if not any(store is each for own in committed.values() for each in own):
                self._store_from_host(store)
        for load in loads:
            self._load_to_host(load)

    def _forward_state(
        self, ops: Sequence[ir.Operation]
    ) -> tuple[list[ir.Operation], list[ir.Operation], list[ir.Operation]]:
        """Leaves each resident state one load of its old value, and one store of its last."""
        values: dict[str, ir.Value] = {}
        kept, loads = [], []
        stores: dict[str, ir.Operation] = {}
        for op in ops:
            if not self.variables.is_resident_access(op):
                kept.append(op)
            elif (name := global_of(op)) in values and op.name == LOAD:
                op.result.replace_all_uses_with(values[name])
                op.erase()
            elif op.name == LOAD:
                values[name] = op.result
                loads.append(op)
            else:
                if name in stores:
                    stores[name].erase()
                values[name], stores[name] = op.operands[0], op
        return [*loads, *kept], loads, list(stores.values())

    def _assign_levels(self, ops: Sequence[ir.Operation]) -> None:
        """Nothing moves ahead of an effect, such as a check, or of an access to its global."""
        floor = 0
        accesses: defaultdict[str, int] = defaultdict(int)
        notes: list[ir.Operation] = []
        for op in ops:
            if (launch := self._launches.get(op)) is not None:
                levels = [*map(self._ready, launch.numbers), *self._levels_of_sources(launch)]
            else:
                levels = list(map(self._ready, op.operands))
            level = max([floor, *levels])
            if op.name in (LOAD, STORE):
                level = accesses[global_of(op)] = max(level, accesses[global_of(op)])
            elif is_call_of(op, NOTE):
                notes.append(op)
            elif op.name == "flow.dispatch":
                for note in notes:  # A note goes with the dispatch that it announces.
                    self._levels[note] = max(level, self._levels[note])
                notes = []
            elif launch is None and not _is_pure(op):
                floor = level
            self._levels[op] = level

    def _ready(self, value: ir.Value) -> int:
        """The CPU can use the value from this level on."""
        op = value.owner.operation if isinstance(value, ir.OpResult) else None
        return self._levels.get(op, 0) + (op in self._launches)

    def _levels_of_sources(self, launch: Launch) -> Iterator[int]:
        """Indices may decide a kernel's transfers, and then the host must have seen them."""
        indices = {
            argument.source
            for argument in launch.dispatch.arguments
            if argument.element_type in _INDEX_TYPES and launch.dispatch.kind != "matmul"
        }
        for place, buffer in enumerate(launch.buffers):
            level = self._level_of_launch(buffer)
            yield self._ready(buffer) if level is None or place in indices else level

    def _level_of_launch(self, value: ir.Value) -> int | None:
        """Gives None unless a launch of this stretch makes the value."""
        result = result_of(origin(value))
        return None if result is None else self._levels.get(result[0].owner.operation)

    def _stores_by_level(
        self, stores: Sequence[ir.Operation], loads: Sequence[ir.Operation]
    ) -> defaultdict[int, list[ir.Operation]]:
        """A chain commits its result to a state, unless a later chain reads the old value."""
        last_reads: dict[str, int] = {}
        names = {load.result: global_of(load) for load in loads}
        for op, launch in self._launches.items():
            for name in filter(None, (names.get(origin(each)) for each in launch.buffers)):
                last_reads[name] = max(self._levels[op], last_reads.get(name, 0))
        committed = defaultdict(list)
        for store in stores:
            level = self._level_of_launch(store.operands[0])
            if level is not None and last_reads.get(global_of(store), 0) <= level:
                committed[level].append(store)
        return committed

    def _join(
        self,
        launches: Sequence[Launch],
        loads: Sequence[ir.Operation],
        stores: Sequence[ir.Operation],
    ) -> None:
        own = {launch.op.result for launch in launches}
        states = {load.result: self.variables.state(global_of(load)) for load in loads}
        sources: dict[Hashable, Source] = {}
        buffers: list[ir.Value] = []

        def identify(buffer: ir.Value) -> Hashable:
            value = origin(buffer)
            if (result := result_of(value)) is not None and result[0] in own:
                return result
            constant = self.variables.constant(value)
            key = value if constant is None else constant
            if key not in sources:
                is_passed = value not in states and constant is None
                sources[key] = Source(
                    len(buffers) if is_passed else None, constant, states.get(value)
                )
                buffers.extend([buffer] * is_passed)
            return key

        operands = [list(map(identify, launch.buffers)) for launch in launches]
        results = [
            (each.op.result, at) for each in launches for at in range(each.dispatch.result_count)
        ]
        tensors = {key: number for number, key in enumerate([*sources, *results])}
        numbers: dict[ir.Value, int] = {}
        steps = tuple(
            Step(
                launch.ordinal,
                tuple(tensors[key] for key in keys),
                tuple(numbers.setdefault(value, len(numbers)) for value in launch.numbers),
            )
            for launch, keys in zip(launches, operands, strict=True)
        )
        commits = tuple(
            (self.variables.state(global_of(store)), tensors[identify(store.operands[0])])
            for store in stores
        )
        with building.before(launches[0].op):
            call = self._call(buffers, list(numbers))
        outputs = self._hand_over(launches, stores, call)
        numbered = tuple(tensors[each] for each in outputs)
        self.chains.append(Chain(tuple(sources.values()), steps, numbered, commits))

    def _hand_over(
        self, launches: Sequence[Launch], stores: Sequence[ir.Operation], call: ir.Value
    ) -> list[tuple[ir.Value, int]]:
        """Replaces the launches by `call`, and gives those of their results that it must return."""
        for store in stores:
            store.erase()
        for launch in launches:
            launch.drop_operands(call.owner.operands)
        outputs: dict[tuple[ir.Value, int], int] = {}
        for launch in launches:
            erase_unused_views(launch.op.result)
            for get in [use.owner.operation for use in launch.op.result.uses]:
                result = result_of(get.result)
                assert result is not None, "the host module only takes buffers out of the list"
                with building.before(get):
                    get.operands[0] = call
                    get.operands[1] = building.number(outputs.setdefault(result, len(outputs)))
        for launch in launches:
            launch.op.erase()
        return list(outputs)

    def _load_to_host(self, load: ir.Operation) -> None:
        erase_unused_views(load.result)
        if has_uses(load.result):
            with building.before(load):
                copy = imported(self._call([], []), 0, load.result.type, [])
            load.result.replace_all_uses_with(copy)
            self.chains.append(
                Chain((Source(state=self.variables.state(global_of(load))),), (), (0,))
            )
        load.erase()

    def _store_from_host(self, store: ir.Operation) -> None:
        with building.before(store):
            self._call([export(store.operands[0])], [])
        state = self.variables.state(global_of(store))
        self.chains.append(Chain((Source(buffer=0),), (), (), ((state, 0),)))
        store.erase()

    def _call(self, buffers: Sequence[ir.Value], numbers: Sequence[ir.Value]) -> ir.Value:
        """Launches the chain that is added next."""
        return building.make(
            "util.call",
            BUFFERS,
            building.number(len(self.chains), "i64"),
            building.make("util.list.construct", BUFFERS, *buffers),
            building.make("util.list.construct", NUMBERS, *numbers),
            callee=ir.FlatSymbolRefAttr.get(LAUNCH),
        )
