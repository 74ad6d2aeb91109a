#!/usr/bin/env bash
# A translator for the TED tracks, trained to read what a recogniser writes.
# Usage: egs/ted-slt/run.sh corpus.root=DIR [ted.other=DIR] [any.setting=value]...
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/env.sh"
exec s2ut ted train-mt ted.speech_input=true out=exp/ted-slt "$@"
