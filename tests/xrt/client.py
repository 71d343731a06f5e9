"""This runs under Debian's Python and XRT, and calls its own functions as the tests ask."""

import pickle
import signal
import sys
import threading
import time
from functools import cache

import amdaie_flow
from amdaie_flow.runtime import xrt_wait
from amdaie_flow.runtime.xrt import XrtDevice
from amdaie_passes.target import target_named

_devices = {}
_load = cache(amdaie_flow.load)


def run(path, inputs):
    return _load(path).run("main", inputs)


def submit(target, configurations, parts, buffers):
    key = tuple(each.hash for each in configurations)
    if key not in _devices:
        _devices[key] = XrtDevice(target_named(target), configurations)
    return _devices[key].submit(parts, buffers), buffers


def submit_beside_a_thread(signal_file, *arguments):
    """The other thread touches the file again and again, if it gets to run."""
    is_over = threading.Event()

    def touch():
        while not is_over.is_set():
            signal_file.touch()
            time.sleep(0.01)

    threading.Thread(target=touch).start()
    try:
        return submit(*arguments)
    finally:
        is_over.set()


def lose_patience_after(seconds):
    xrt_wait._PATIENCE_SECONDS = seconds


def loaded_modules():
    return set(sys.modules)


if __name__ == "__main__":
    # A process that a shell started in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = globals()[name](*arguments)
        except amdaie_flow.Error as failure:
            answer = failure
        except KeyboardInterrupt as failure:
            kept, answer = failure, InterruptedError()  # An interactive Python keeps it too.
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()
