"""The process that the executable plugin starts, with a socket as its standard input."""

import os
import signal
import socket
import sys
from contextlib import suppress

from amdaie_flow.cli.entry import run_command
from amdaie_flow.runtime.plugin import PROTOCOL, serve
from amdaie_passes.errors import Error


def _serve(protocol: str) -> None:
    if protocol != PROTOCOL:
        raise Error("the plugin was built from another release of amdaie-flow; build it again")
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with (
        suppress(ConnectionError),  # The tool has ended, and said why.
        socket.socket(fileno=os.dup(sys.stdin.fileno())) as connection,
        connection.makefile("rwb") as stream,
    ):
        serve(stream, os.environ.get("AMDAIE_DEVICE") or "auto")


if __name__ == "__main__":
    run_command("amdaie-plugin", _serve)
