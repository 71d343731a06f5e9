#!/usr/bin/env bash
# Set everything up, then run every check. Arguments go to pytest.
source "$(dirname "$0")/setup.sh"

ruff check .
ruff format --check .
mypy & # It uses one core, so the next two run beside it.
lint-imports
lit --succinct --verbose mlir_tests
wait $!
pytest --quiet --numprocesses auto --dist worksteal "$@"
