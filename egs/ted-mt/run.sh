#!/usr/bin/env bash
# A text translator for the TED tracks, from WIT3's files alone.
# Usage: egs/ted-mt/run.sh corpus.root=DIR [ted.other=DIR] [any.setting=value]...
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/env.sh"
exec s2ut ted train-mt "$@"
