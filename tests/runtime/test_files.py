import errno
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import count, groupby

import pytest

from amdaie_flow import Error, files


@pytest.mark.parametrize(
    ("mishap", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), Error), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_an_interrupted_write_leaves_the_old_file(tmp_path, monkeypatch, mishap, raised):
    def fail(_):
        raise mishap

    path = tmp_path / "model.vmfb"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised):
        files.write(path, b"new")
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"old")]


def test_a_link_and_a_mode_survive(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    files.write(link, b"new")
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    files.write(pipe, b"new")
    assert os.read(reader, 8) == b"new"
    os.close(reader)


@pytest.mark.parametrize(
    ("name", "message"),
    [(".", "it is a folder"), ("a/b", "there is no folder"), ("x" * 300, "cannot write")],
    ids=["folder", "no folder", "long name"],
)
def test_bad_destinations(tmp_path, name, message):
    with pytest.raises(Error, match=message):
        files.write(tmp_path / name, b"")


def tree(root):
    return {
        str(each.relative_to(root)): each.is_file() and each.read_bytes()
        for each in root.rglob("*")
    }


@pytest.fixture
def earlier(tmp_path):
    """A folder from an earlier compile, with a file of the user's in it."""
    (tmp_path / "old").mkdir()
    for name in ["a.ll", "b.ll", "notes"]:
        (tmp_path / "old" / name).write_bytes(b"old")
    return tree(tmp_path)


def write_two_folders(root, content=b"new"):
    names = ["old/a.ll", "new/deep/a.ll", "old/c.ll"]
    files.write_together(root, {root / name: content for name in names}, stale=["*.ll"])


def failing_at_third_call(function, mishap):
    calls = count(1)

    def call(*arguments):
        if next(calls) == 3:
            raise mishap
        return function(*arguments)

    return call


@pytest.mark.parametrize(
    ("mishap", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), Error), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_files_that_belong_together_are_not_half_written(
    tmp_path, earlier, monkeypatch, mishap, raised
):
    monkeypatch.setattr(os, "fsync", failing_at_third_call(os.fsync, mishap))
    with pytest.raises(raised):
        write_two_folders(tmp_path)
    assert tree(tmp_path) == earlier


def test_a_late_interrupt_leaves_all_new_files_and_the_users_own(tmp_path, earlier, monkeypatch):
    monkeypatch.setattr(os, "replace", failing_at_third_call(os.replace, KeyboardInterrupt()))
    with pytest.raises(KeyboardInterrupt):
        write_two_folders(tmp_path)
    assert {name: content for name, content in tree(tmp_path).items() if content} == {
        **dict.fromkeys(["old/a.ll", "new/deep/a.ll", "old/c.ll"], b"new"),
        "old/notes": b"old",
    }


def test_writers_at_once_do_not_mix_their_files(tmp_path, monkeypatch):
    replace, writers = os.replace, []

    def noting_the_writer(draft, path):
        writers.append(draft.read_bytes())
        replace(draft, path)

    monkeypatch.setattr(os, "replace", noting_the_writer)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: write_two_folders(tmp_path, b"%d" % number), range(32)))
    assert len(list(groupby(writers))) == 32
    assert set(tree(tmp_path).values()) == {False, writers[-1]}
