#!/usr/bin/env bash
# Sets up, then runs the linters and the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
cd "$S2UT_ROOT"
ruff check .
ruff format --check .
mypy
lint-imports --no-cache
exec pytest "$@"
