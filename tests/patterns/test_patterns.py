"""Every rewrite of an access pattern visits the same addresses in the same order."""

from hypothesis import given, settings
from hypothesis import strategies as st

from amdaie_passes.control.program import ShimChannel
from amdaie_passes.control.tasks import Move, count_tasks, tasks
from amdaie_passes.patterns.fitting import fit
from amdaie_passes.patterns.slices import Slice
from amdaie_passes.patterns.strided import Pattern, extent, inverse, row_major_strides, stacked
from amdaie_passes.patterns.units import in_bytes, in_units
from amdaie_passes.target import Direction, DmaLimits

seeded = settings(derandomize=True, deadline=None, max_examples=200)

# Small enough that every field overflows often.
LIMITS = DmaLimits(
    channels=2,
    bds=16,
    bd_pools=1,
    dimensions=3,
    max_length=50,
    max_size=5,
    max_stride=40,
    max_iterations=3,
    max_repeats=4,
)

sizes = st.sampled_from([1, 2, 3, 4, 6, 7, 8])
strides = st.sampled_from([0, 1, 1, 2, 3, 4, 6, 8, 12, 16, 24, 48, 64])
patterns = st.builds(
    lambda offset, dimensions: Pattern.of(offset, *dimensions),
    st.integers(0, 9),
    st.lists(st.tuples(sizes, strides), max_size=4),
)


@st.composite
def permutations(draw):
    shape = draw(st.lists(sizes, min_size=1, max_size=4))
    return Pattern.of(
        0, *draw(st.permutations(list(zip(shape, row_major_strides(shape), strict=True))))
    )


def visited(pattern):
    return list(pattern.addresses())


@seeded
@given(patterns)
def test_coalescing(pattern):
    assert visited(pattern.coalesced()) == visited(pattern)


@seeded
@given(patterns)
def test_extent(pattern):
    assert extent(pattern) == range(min(visited(pattern)), max(visited(pattern)) + 1)


@seeded
@given(patterns)
def test_slices(pattern):
    assert visited(Slice.of(pattern).static_pattern(whole=0)) == visited(pattern)


@settings(seeded, max_examples=2000)
@given(patterns, st.one_of(patterns, permutations()))
def test_reordering_is_right_or_refused(pattern, order):
    if (reordered := pattern.reordered(order)) is not None:
        addresses = visited(pattern)
        assert visited(reordered) == [addresses[position] for position in visited(order)]


@seeded
@given(permutations())
def test_a_permutation_and_its_inverse_cancel(pattern):
    assert visited(pattern.reordered(inverse(pattern))) == list(range(pattern.length))


@seeded
@given(patterns)
def test_only_permutations_have_an_inverse(pattern):
    at_zero = Pattern(0, pattern.dimensions)
    is_permutation = sorted(visited(at_zero)) == list(range(pattern.length))
    assert (inverse(at_zero) is not None) == is_permutation


@seeded
@given(patterns, st.lists(st.integers(0, 3), min_size=1, max_size=4))
def test_stacking_is_right_or_refused(pattern, offsets):
    copies = [Pattern(offset, pattern.dimensions) for offset in offsets]
    if (stack := stacked(copies)) is not None:
        assert visited(stack) == [address for copy in copies for address in visited(copy)]


@seeded
@given(patterns, st.sampled_from([1, 2, 4]), st.sampled_from([1, 2, 4]))
def test_changing_units(pattern, unit, other):
    wanted = [address * unit + byte for address in visited(pattern) for byte in range(unit)]
    assert visited(in_bytes(pattern, unit)) == wanted
    converted = in_units(in_bytes(pattern, unit), other)
    if converted is None:
        assert other > unit
    else:
        assert visited(in_bytes(converted, other)) == wanted


@seeded
@given(patterns)
def test_fitting_to_descriptors(pattern):
    starts, each = fit(pattern, LIMITS)
    assert [start + step for start in visited(starts) for step in visited(each)] == visited(pattern)
    assert len(each.dimensions) <= LIMITS.dimensions
    assert each.length <= LIMITS.max_length
    assert all(0 < stride <= LIMITS.max_stride for _, stride in each.dimensions)
    assert all(size <= LIMITS.max_size for size, _ in each.dimensions[1:])


@seeded
@given(patterns)
def test_cutting_into_tasks(pattern):
    move = Move(ShimChannel(0, Direction.MM2S, 0), 0, pattern)
    cut = list(tasks(move, LIMITS))
    assert len(cut) == count_tasks(move, LIMITS)
    assert visited(pattern) == [
        start + address
        for start, shape in cut
        for address in visited(shape.words.repeated(shape.runs, shape.run_stride))
    ]
    for _, shape in cut:
        assert shape.runs <= (LIMITS.max_iterations if shape.run_stride else LIMITS.max_repeats)
        assert shape.run_stride <= LIMITS.max_stride
