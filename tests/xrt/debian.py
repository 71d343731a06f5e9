"""`python -m tests.xrt.debian` unpacks Debian's XRT into a cache. It installs nothing.

pyxrt is built for Debian 13's Python, so that Python comes too, with its C library and with a
virtual environment of the project's dependencies. The packages come from the machine's own mirror.
"""

import hashlib
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

_PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
_SUITES = ("trixie", "trixie-backports")
_PACKAGES = ("python3-xrt", "libxrt-npu2")
_PYTHON = "3.13"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_LIBRARIES = Path("root/usr/lib", sysconfig.get_config_var("MULTIARCH") or "")
_XRT_SETTINGS = "[Debug]\nforce_driver_sync=true\n"
"""Otherwise the shim flushes the CPU's caches itself, and the driver sees no sync."""


class Unavailable(Exception):
    pass


def _requirements():
    """The other Python gets the versions that this one has, so that the two can share pickles."""
    lines = tomllib.loads(_PYPROJECT.read_text())["project"]["dependencies"]
    names = sorted(re.match(r"[\w-]+", line)[0] for line in lines)
    return [f"{name}=={version(name)}" for name in names]


def home():
    recipe = repr((_SUITES, _PACKAGES, _XRT_SETTINGS, _requirements())).encode()
    return user_cache_path("amdaie-flow-tests") / f"xrt-{hashlib.sha256(recipe).hexdigest()[:12]}"


def missing():
    """Says why the tests cannot run, or gives None."""
    if lacking := [tool for tool in ("apt-get", "dpkg-deb", "cc") if not shutil.which(tool)]:
        return f"Debian's XRT needs {', '.join(lacking)}"
    if not home().is_dir():
        return "Debian's XRT is not unpacked; `python -m tests.xrt.debian` does that"
    return None


def write_launcher(folder, preload):
    """Makes `folder` a virtual environment of Debian's Python, and gives its `python`."""
    root, libraries = home() / "root" / "usr", home() / _LIBRARIES
    python = folder / "bin" / "python"
    python.parent.mkdir(parents=True)
    (folder / "pyvenv.cfg").write_text(f"home = {root / 'bin'}\n")
    (folder / "lib" / f"python{_PYTHON}").mkdir(parents=True)
    (folder / "lib" / f"python{_PYTHON}" / "site-packages").symlink_to(home() / "packages")
    loader = [next(libraries.glob("ld-linux*")), "--library-path", libraries, "--preload", preload]
    command = [*loader, "--argv0", python, root / "bin" / f"python{_PYTHON}"]
    python.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    python.chmod(0o755)
    return python


def _run(*command):
    try:
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout
    except OSError as error:
        raise Unavailable(error) from None
    except subprocess.CalledProcessError as error:
        raise Unavailable(f"{Path(command[0]).name} fails: {error.stderr.strip()}") from None


def _mirror():
    sources = _run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)")
    if mirrors := [uri for uri in sources.split() if uri.endswith("/debian/")]:
        return mirrors[0]
    raise Unavailable("apt has no Debian mirror")


def _download(apt):
    """With a state of its own that lists nothing as installed, apt fetches every dependency."""
    for folder in ("lists", "archives"):
        (apt / folder / "partial").mkdir(parents=True)
    (apt / "status").touch()
    sources = (f"deb [signed-by={_KEYRING}] {_mirror()} {suite} main\n" for suite in _SUITES)
    (apt / "sources.list").write_text("".join(sources))
    settings = {
        "Dir::Etc::SourceList": apt / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State": apt,
        "Dir::State::status": apt / "status",
        "Dir::Cache": apt,
        "Debug::NoLocking": "true",
        "APT::Install-Recommends": "false",
    }
    apt_get = ["apt-get", "--yes", *(f"--option={key}={value}" for key, value in settings.items())]
    _run(*apt_get, "update", "--error-on=any")
    _run(*apt_get, "install", "--download-only", f"--target-release={_SUITES[-1]}", *_PACKAGES)
    return sorted((apt / "archives").glob("*.deb"))


def unpack():
    """The cache appears whole or not at all."""
    home().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home().parent) as scratch:
        made = Path(scratch, "made")
        made.mkdir()
        for package in _download(Path(scratch, "apt")):
            _run("dpkg-deb", "--extract", package, made / "root")
        # XRT reads its settings from beside the program, which is the dynamic loader here.
        (made / _LIBRARIES / "xrt.ini").write_text(_XRT_SETTINGS)
        pip = [sys.executable, "-m", "pip", "install", "--no-compile", "--only-binary=:all:"]
        _run(*pip, "--python-version", _PYTHON, "--target", made / "packages", *_requirements())
        made.rename(home())


if __name__ == "__main__":
    try:
        if not home().is_dir():
            unpack()
    except Unavailable as reason:
        print(f"The tests under Debian's XRT will be skipped: {reason}")
