"""A large module stays in its file, and notices what happens to that."""

import os

import pytest

from amdaie_flow import Error
from amdaie_flow.runtime import blob
from amdaie_flow.runtime.blob import Blob

CONTENT = bytes(range(256)) * 64


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.setattr(blob, "_LARGE_BYTES", 100)
    (path := tmp_path / "model.vmfb").write_bytes(CONTENT)
    os.utime(path, (0, 0))
    (held := Blob.open(path)).digest(len(CONTENT))
    return held, path


def test_touching_or_replacing_the_file_does_no_harm(opened):
    held, path = opened
    path.touch()
    assert held.view(5000, 10).tobytes() == CONTENT[5000:5010]
    path.unlink()
    path.write_bytes(b"other")
    blob.release(view := held.view(0, len(CONTENT)))
    assert view.tobytes() == CONTENT


@pytest.mark.parametrize("content", [CONTENT[::-1], b""], ids=["same size", "truncated"])
def test_overwriting_the_file_is_an_error(opened, content):
    held, path = opened
    path.write_bytes(content)
    for _ in range(2):
        with pytest.raises(Error, match=r"model\.vmfb has been overwritten since it was loaded"):
            held.view(0, 1)
