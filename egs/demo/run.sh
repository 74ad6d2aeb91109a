#!/usr/bin/env bash
# Synthesises a small Hindi-to-English corpus, trains on it, and scores the result, in exp/demo.
# Usage: egs/demo/run.sh [any.setting=value]...
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/env.sh"
exec s2ut run pair=hi-en corpus=demo recipe=quick vocoder=light_brief out=exp/demo train.max_updates=700 "$@"
