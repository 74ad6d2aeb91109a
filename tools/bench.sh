#!/usr/bin/env bash
# Measures s2ut beside stock fairseq. Usage: tools/bench.sh --help
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/env.sh"
PYTHONPATH="$S2UT_ROOT" exec python -m tools.bench "$@"
