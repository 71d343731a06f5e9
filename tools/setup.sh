# Sourced by the other scripts: makes .venv, installs the project into it, and puts it on PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
export PATH="$PWD/.venv/bin:$PATH"
unset PYTHONDONTWRITEBYTECODE # Or each of the tests' many processes would compile the source again.
if ! cmp --silent pyproject.toml .venv/installed.toml; then
  python -m pip install --quiet --disable-pip-version-check --editable '.[test]'
  cp pyproject.toml .venv/installed.toml
fi
