import errno
import os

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
