# Shared by the cases that make a link go wrong, in every format and dialect.
source "$ACCEPTANCE/support/program.bash"

# The arguments of each way to link. OUTPUT and SECOND stand for the paths of its two products. Each runs on one
# thread, since strace counts calls for each thread apart.
LINKS=(
  'link elf.o -t linux-x86_64 -k shared -o OUTPUT --interface SECOND --threads 1'
  'link elf.o -t linux-x86_64 -k static -o OUTPUT --carrier SECOND --threads 1'
  'link elf.o -t linux-x86_64 -k object -o OUTPUT --map SECOND --threads 1'
  'link elf.o -t freestanding-x86_64 -k bin --format flat --entry add -o OUTPUT --map SECOND --threads 1'
  'link macho.o -t darwin-aarch64 -k shared -o OUTPUT --interface SECOND --threads 1'
  'link coff.o -t windows-x86_64 -k shared --export add -o OUTPUT --interface SECOND --threads 1'
  'link wasm.o -t freestanding-wasm32 -k module --export add -o OUTPUT --carrier SECOND --threads 1'
  'link spirv.o -t opencl-spirv -k module -o OUTPUT --carrier SECOND --threads 1'
  '-flavor gnu -shared elf.o -o OUTPUT -Map SECOND --threads=1'
  '-flavor gnu -m i386pep --shared coff.o -o OUTPUT --out-implib SECOND --threads=1'
  '-flavor link /dll /noentry coff.o /export:add /out:OUTPUT /implib:SECOND /threads:1'
  '-flavor darwin -dylib -install_name lib macho.o -o OUTPUT -map SECOND -threads 1'
  '-flavor wasm --no-entry --export=add wasm.o -o OUTPUT -Map SECOND --threads=1'
)

# objects: writes what LINKS reads.
objects() {
  local format
  echo 'static int total[8000] = {5}; int add(int n) { return total[n] += n; }' >lib.c
  cc_for elf -gdwarf -fPIC lib.c -o elf.o
  for format in coff macho wasm; do cc_for $format -gdwarf lib.c -o $format.o; done
  clang --target=spirv64 -O1 -c -x cl - -o spirv.o <<<'kernel void add(global int *p) { p[0] += p[1]; }'
}

# fill LINK OUTPUT SECOND: prints the link's arguments, with these paths.
fill() {
  local line=${1/OUTPUT/$2}
  echo "${line/SECOND/$3}"
}

# folders: makes `new`, which is empty, and `old`, which holds the products `first` and `second` of an earlier link.
folders() {
  rm -rf new old
  mkdir new old
  echo 'the earlier output' >old/first
  echo 'the earlier companion' >old/second
  snapshot old >before.txt
}

# untouched: both folders are as `folders` made them.
untouched() {
  same "$(ls -A new)" ''
  snapshot old | diff before.txt - >&2
}

# tampered CALLS EFFECT ARG...: runs downhaul, with that effect on those of its system calls.
tampered() { strace -f -qq -o /dev/null -e trace="$1" -e inject="$1:$2" "$DOWNHAUL" "${@:3}"; }
