# Shared by the cases that follow docs/installing.md.
source "$ACCEPTANCE/support/program.bash"

# documented START: prints the one line of the page's shell blocks that starts so.
documented() {
  sed -n '/^```sh/,/^```/p' "$ACCEPTANCE/../../docs/installing.md" | awk -v start="$1" 'index($0, start) == 1' >line.txt
  same "$(wc -l <line.txt)" 1
  cat line.txt
}

# follow START: runs that line.
follow() {
  local line
  line=$(documented "$1")
  echo "$line"
  eval "$line"
}

# as_installed: puts the program under test on the PATH, and makes its links as the page says, under a new home.
as_installed() {
  "$DOWNHAUL" --version
  mkdir home installed
  ln -s "$(program_path)" installed/downhaul
  export CARGO_HOME=${CARGO_HOME:-$HOME/.cargo} RUSTUP_HOME=${RUSTUP_HOME:-$HOME/.rustup}
  HOME=$PWD/home PATH=$PWD/installed:$PATH
  follow 'export LINKERS='
  follow 'mkdir -p "$LINKERS"'
  follow 'for name in '
}

# ours ELF...: downhaul linked each.
ours() {
  local file
  for file; do
    readelf -p .comment "$file" >comment.txt
    has comment.txt 'downhaul [0-9]+\.[0-9]+'
  done
}

# project: writes the sources of a library, whose `private` a build should hide, and of a program that exits 42.
project() {
  echo 'int private(void) { return 40; } int answer(void) { return private() + 2; }' >answer.c
  echo 'int answer(void); int main(void) { return answer(); }' >main.c
  echo '{ global: answer; local: *; };' >answer.map
}

# built LIBRARY PROGRAM: the project's products are downhaul's, and work.
built() {
  ours "$@"
  same "$(nm -D --defined-only --just-symbols "$1")" answer
  readelf -d "$2" >dynamic.txt
  has dynamic.txt 'NEEDED.*libanswer\.so\.1'
  LD_LIBRARY_PATH=$(dirname "$1") exits 42 "$2"
}
