import pytest
import torch


@pytest.fixture(autouse=True)
def fresh_torch(tmp_path, monkeypatch):
    """Each test has its own cache of modules, its own random numbers, and no gradients."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield
