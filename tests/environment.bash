# Where the tools of the tests and of the benchmark lie. Sourced by their scripts.
export CACHE=${ACCEPTANCE_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/downhaul-acceptance}
export WINEPREFIX=$CACHE/wine WINEDEBUG=-all LC_ALL=C.UTF-8 PYTHONDONTWRITEBYTECODE=1
LLVM=/usr/lib/llvm-22
PATH=$CACHE/venv/bin:$LLVM/bin:$PATH
