"""The garbage collector's setting for a process that we own."""

import gc


def collect_rarely() -> None:
    """IR is many small objects that live long, which the usual 700 would scan again and again."""
    gc.set_threshold(200_000)
