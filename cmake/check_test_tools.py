"""Says what the lit and e2e suites lack in this Python, and how to get it."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

if missing := [name for name in ("filecheck", "lit", "pytest", "xdist") if not find_spec(name)]:
    extra = f"{Path(__file__).parents[1]}[test]"
    command = shlex.join([sys.executable, "-m", "pip", "install", extra])
    sys.exit(f"error: the tests need {', '.join(missing)}; install them with\n  {command}")
