"""A machine with Debian's real XRT, the stand-in driver and the stand-in Peano."""

import os
import pickle
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from tests.codegen import stand_in_peano
from tests.xrt import debian
from tests.xrt.driver import Driver

_HERE = Path(__file__).parent
_PROJECT = _HERE.parent.parent


class Machine:
    def __init__(self, folder, target):
        self.folder, self.target = folder, target
        self.driver = Driver(folder, target)
        preload = folder / "preload.so"
        subprocess.run(["cc", "-shared", "-fPIC", "-o", preload, _HERE / "preload.c"], check=True)
        self._python = debian.write_launcher(folder / "venv", preload)
        metadata = folder / "amdaie_flow.dist-info" / "METADATA"
        metadata.parent.mkdir()
        metadata.write_text(f"Name: amdaie-flow\nVersion: {version('amdaie-flow')}\n")
        inherited = {name: value for name, value in os.environ.items() if name != "XILINX_XRT"}
        self._environment = inherited | {
            "STAND_IN_DRIVER": str(folder),
            "PEANO_INSTALL_DIR": str(stand_in_peano.install(folder / "peano")),
            "XDG_CACHE_HOME": str(folder / "cache"),
            "PYTHONPATH": os.pathsep.join(map(str, [_PROJECT, _PROJECT / "passes", folder])),
        }

    def start(self, *arguments, **options):
        """Starts Debian's Python."""
        command = [self._python, *arguments]
        return subprocess.Popen(command, env=self._environment, cwd=self.folder, **options)


@contextmanager
def machine_with(target):
    # pytest's own folders can be too deep for a socket's name.
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder).resolve(), target)
        try:
            yield machine
        finally:
            machine.driver.close()


class Client:
    """A user's process on the machine. Calling it calls a function of `client.py` there."""

    def __init__(self, machine):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = machine.start("-m", "tests.xrt.client", **pipes)

    def __call__(self, name, *arguments):
        pickle.dump((name, arguments), self.process.stdin)
        self.process.stdin.flush()
        assert self.process.stdout.peek(1), f"the process ended with {self.process.wait()}"
        answer = pickle.load(self.process.stdout)
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def close(self):
        """Gives its exit status."""
        self.process.communicate(timeout=60)
        return self.process.returncode
