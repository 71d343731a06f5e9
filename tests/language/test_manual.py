"""The examples of docs/kernels.md check themselves."""

import re
import runpy
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "kernels.md"


def test_the_examples_run(tmp_path, monkeypatch):
    monkeypatch.setenv("AMDAIE_CACHE_GIB", "0")
    blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
    (script := tmp_path / "manual.py").write_text("\n".join(blocks))
    assert {"linear_relu", "rms_norm", "attention", "result"} <= runpy.run_path(str(script)).keys()
