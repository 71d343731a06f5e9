"""Compile the corpus at two commits, and compare the PDIs, instruction streams and core IR.

A refactor leaves them equal. Recordings are kept by the hash of the source, so each is made once.
"""

import argparse
import fnmatch
import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.replay.compare import differences
from tools.replay.revisions import ROOT, SOURCE, checked_out, git

_CORPUS = ROOT / "e2e" / "corpus"


def _working_tree() -> str:
    """A tree object of the source as it is on disk, made without touching the index."""
    with tempfile.TemporaryDirectory() as folder:
        git("add", *SOURCE, GIT_INDEX_FILE=f"{folder}/index")
        return git("write-tree", GIT_INDEX_FILE=f"{folder}/index").decode().strip()


def _recorded(revision: str, recordings: list[str], cache: Path) -> Path:
    folder = cache / hashlib.sha256(git("ls-tree", revision, *SOURCE)).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    if missing := [each for each in recordings if not (folder / each).exists()]:
        with checked_out(revision) as environment:
            script = Path(__file__).with_name("record.py")
            line = [sys.executable, "-P", script, _CORPUS, folder, *missing]
            subprocess.run(line, env=os.environ | environment, check=True)
    return folder


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.replay", description=__doc__)
    parser.add_argument("old", nargs="?", default="HEAD", help="a commit; by default HEAD")
    parser.add_argument("new", nargs="?", help="a commit; by default the working tree")
    parser.add_argument("--only", nargs="+", default=["*"], help="globs of the programs' names")
    parser.add_argument("--targets", nargs="+", default=["npu1", "npu2"])
    parser.add_argument("--run", action="store_true", help="also compare what is run, and cycles")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/amdaie-flow/replay")
    options = parser.parse_args()

    names = [path.stem for path in sorted(_CORPUS.glob("*.mlir"))]
    recordings = [
        f"{name}.{target}{'.run' * options.run}"
        for name in names
        for target in options.targets
        if any(fnmatch.fnmatch(name, glob) for glob in options.only)
    ]
    if not recordings:
        parser.error("--only matches no program of the corpus")
    old, new = (
        _recorded(revision, recordings, options.cache.resolve())
        for revision in (options.old, options.new or _working_tree())
    )
    changed = {each: found for each in recordings if (found := differences(old / each, new / each))}
    for recording, found in changed.items():
        print(f"{recording}: {', '.join(found)}")
    print(f"{len(changed)} of {len(recordings)} differ. The files are in {old} and {new}.")
    return bool(changed)


if __name__ == "__main__":
    sys.exit(main())
