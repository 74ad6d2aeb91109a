#!/usr/bin/env bash
# A recogniser for the TED tracks, with its language model.
# Usage: egs/ted-asr/run.sh corpus.root=DIR [ted.other=DIR] [any.setting=value]...
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/env.sh"
exec s2ut ted train-asr "$@"
