# shellcheck shell=bash
# Source this to put the project's environment on PATH. The first time, and whenever the pinned
# versions change, it builds that environment in .venv (or in $S2UT_VENV).

S2UT_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
S2UT_VENV=${S2UT_VENV:-$S2UT_ROOT/.venv}

s2ut_python() {
  local python
  for python in ${PYTHON:-python3 python3.12 python3.11}; do
    if "$python" -c 'import sys; sys.exit(sys.version_info[:2] not in ((3, 11), (3, 12)))' 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  echo "Error: s2ut needs Python 3.11 or 3.12. Put one on PATH, or name it in PYTHON." >&2
  return 1
}

s2ut_install() {
  local python wanted
  wanted=$({ echo "$S2UT_ROOT" && cat "$S2UT_ROOT"/{requirements.txt,setup.py}; } | cksum)
  [[ $(cat "$S2UT_VENV/installed" 2>/dev/null) == "$wanted" ]] && return
  python=$(s2ut_python) || return
  echo "Setting up $S2UT_VENV. This happens once, and takes a few minutes." >&2
  "$python" -m venv "$S2UT_VENV" || return
  # fairseq compiles against torch on Python 3.11. Without build isolation it uses the pinned
  # torch, instead of downloading the newest for that one purpose. Its extensions that matter here
  # ask for -O3 themselves, and the others compile sooner without.
  local pip=("$S2UT_VENV/bin/python" -m pip install --quiet --log "$S2UT_VENV/install.log")
  pip+=(--constraint "$S2UT_ROOT/requirements.txt")
  if ! {
    "${pip[@]}" torch numpy cython setuptools wheel &&
      CFLAGS="${CFLAGS:-} -O0 -g0" "${pip[@]}" --no-build-isolation fairseq-fixed &&
      "${pip[@]}" --editable "${S2UT_ROOT}[synthesis,serve,dev]"
  } >/dev/null 2>"$S2UT_VENV/errors.log"; then
    tail -n 20 "$S2UT_VENV/errors.log" >&2
    echo "Error: the set-up failed. Its log is $S2UT_VENV/install.log" >&2
    return 1
  fi
  echo "$wanted" >"$S2UT_VENV/installed"
}

# The lock makes jobs that start together wait for one installation.
(
  if command -v flock >/dev/null; then flock 9; fi
  s2ut_install
) 9>"$S2UT_VENV.lock" || return
export PATH="$S2UT_VENV/bin:$PATH"
