#!/usr/bin/env bash
# The GPU tests, then the speed benchmark, with no network. Results go to $OUT, or exp/gpu.
#
#   tools/gpu.sh [options of bench.sh speed]
#   tools/gpu.sh pack 3.12    beforehand, with a network, if the GPU's machine has no .venv
#
# Without .venv it uses that machine's python3, which must have torch, transformers, scikit-learn,
# sentencepiece and pytest. `pack` puts everything else in .wheels, for that version of Python.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

if [[ ${1:-} == pack ]]; then
  source tools/env.sh
  pinned=(--quiet --no-deps --constraint requirements.txt)
  pip wheel "${pinned[@]}" --wheel-dir .wheels antlr4-python3-runtime docopt .
  pip download "${pinned[@]}" --dest .wheels --only-binary :all: --python-version "${2:?which Python?}" \
    --platform manylinux_2_28_x86_64 --platform manylinux2014_x86_64 \
    bitarray cffi editdistance fairseq-fixed hydra-core indic-numtowords jiwer kaldi-native-fbank \
    lxml num2words omegaconf portalocker pycparser rapidfuzz sacrebleu soundfile soxr tabulate \
    tensorboard
  du -sh .wheels
  exit
fi

out=${OUT:-exp/gpu}
python=${S2UT_VENV:-.venv}/bin/python
export HF_HUB_OFFLINE=1 PYTHONPATH=$PWD
if [[ ! -x $python ]]; then
  python=python3
  [[ -d .wheels/site ]] || python3 -m pip install --quiet --no-deps --no-index --target .wheels/site .wheels/*.whl
  # The checkout's own code, with conf/ where the package expects it.
  rm -rf .wheels/site/s2ut && cp -r s2ut .wheels/site && cp -r conf .wheels/site/s2ut
  export PYTHONPATH=$PWD/.wheels/site:$PWD PYTHONSAFEPATH=1
fi
"$python" -c 'import sys, torch; torch.cuda.is_available() or sys.exit("Error: torch finds no GPU.")'
mkdir -p "$out"
status=0
"$python" -m pytest -o pythonpath=tests tests/test_gpu.py 2>&1 | tee "$out/tests.log" || status=$?
"$python" -m tools.bench speed --json "$out/speed.json" "$@"
exit $status
