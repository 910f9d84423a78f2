# Every dialect's error limit says how many symbols an error describes, and demangling can be turned off.
source "$ACCEPTANCE/support/program.bash"
{ seq -f 'void missing_%g(int);' 30; echo 'void caller() {'; seq -f 'missing_%g(0);' 30; echo '}'; } >needy.cc
for format in elf macho wasm; do cc_for $format needy.cc -o $format.o; done
clang --target=x86_64-w64-mingw32 -c needy.cc -o coff.o
described() { exits 1 "${@:2}"; same "$(grep -c 'undefined symbol: ' err.txt)" "$1"; }

# dialect LIMIT MANGLED COMMAND...: the option that sets the limit, less its number, and the one that stops demangling.
dialect() {
  described 20 "${@:3}"
  has err.txt 'and 10 more symbols' 'missing_1\(int\)' 'in caller\(\)'
  described 30 "${@:3}" "${1}0"
  described 3 "${@:3}" "${1}3"
  [[ $2 ]] || return 0
  described 20 "${@:3}" "$2"
  has err.txt 'symbol: _Z9missing_1i' 'in _Z6callerv'
  lacks err.txt '\(int\)'
}
dialect --error-limit= --no-demangle "$LD_GNU" -shared -z defs elf.o
dialect --error-limit= --no-demangle "$LD_GNU" -m i386pep --shared coff.o
dialect --error-limit= --no-demangle "$LD_WASM" --no-entry --export-all wasm.o
dialect /errorlimit: /demangle:no "$LD_MSVC" /dll /noentry /opt:noref coff.o
dialect -error-limit= '' "$LD_DARWIN" -dylib -demangle macho.o

{ echo '.globl _start; _start:'; seq -f 'call absent_%g' 5000; } | assemble many
described 5000 "$LD_GNU" many.o --error-limit=0
same "$(grep -c 'referenced by' err.txt)" 200

"$LD_GNU" -shared elf.o --no-demangle -M >map.txt
has map.txt ' _Z6callerv$'
"$LD_GNU" -shared elf.o --no-demangle --demangle=gnu-v3 -M >map.txt
has map.txt ' caller\(\)$'
