"""Host code loads wherever the process happens to have room."""

import ctypes
import mmap
import multiprocessing

from amdaie_flow.emulator.core.jit import loader

SCALE = """
define double @scale(double %x) {
  %y = fmul double %x, 1.5
  ret double %y
}"""


def reserve(size):
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE, prot=0)


def load_between_large_mappings():
    libraries, holes, kept = [loader.load(SCALE, "scale")], [], []
    for _ in range(16):
        # These fill the gaps that there were, so that only the holes are left.
        kept += [reserve(mmap.PAGESIZE) for _ in range(1024)]
        holes.append(reserve(mmap.PAGESIZE))
        kept.append(reserve(2**32 + mmap.PAGESIZE))
    for hole in holes:
        hole.close()
    libraries += [loader.load(SCALE, "scale") for _ in holes]
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)
    assert {prototype(each.addresses["scale"])(2.0) for each in libraries} == {3.0}


def test_code_reaches_its_constants_when_free_pages_are_gigabytes_apart():
    process = multiprocessing.get_context("spawn").Process(target=load_between_large_mappings)
    process.start()
    process.join()
    assert process.exitcode == 0
