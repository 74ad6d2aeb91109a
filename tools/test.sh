#!/usr/bin/env bash
# Sets up, then runs the linters and the tests. Arguments go to pytest.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
cd "$S2UT_ROOT"
ruff check .
ruff format --check .
mypy
lint-imports --no-cache
# A process to a core: the tests' networks are too small to share one among threads.
OMP_NUM_THREADS=1 exec pytest --numprocesses auto --maxprocesses 4 --dist loadfile "$@"
