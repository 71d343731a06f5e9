#!/usr/bin/env bash
# Set everything up, then run every check. Arguments go to pytest.
source "$(dirname "$0")/setup.sh"

ruff check .
ruff format --check .
mypy
lint-imports
lit --succinct --verbose mlir_tests
pytest --quiet --numprocesses auto --dist worksteal "$@"
