#!/usr/bin/env bash
# Usage: egs/pa-en/run.sh corpus.root=DIR [recipe=baseline|quick|best] [any.setting=value]...
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/env.sh"
exec s2ut run pair=pa-en "$@"
