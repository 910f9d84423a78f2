# On every format, `-k static` and `-k object` write a mark that strip keeps, that lift reads, and that no image holds.
source "$ACCEPTANCE/support/timing.bash"
echo 'extern int total; int run(void) { return total + 42; } int total;' >run.c
for format in elf coff macho wasm; do
  echo "format $format" >&2
  declare -A target=([elf]=linux-x86_64 [coff]=windows-x86_64 [macho]=darwin-aarch64 [wasm]=freestanding-wasm32)
  cc_for $format -O1 -fvisibility=hidden run.c -o run.o
  "$DOWNHAUL" link run.o -t ${target[$format]} -k static -o run.a --needs-dit run.o
  llvm-ar p run.a run.o >member.o
  "$DOWNHAUL" lift member.o -o run.json
  json run.json .needs_dit true
  "$DOWNHAUL" link run.json -t ${target[$format]} -k object -o lowered.o
  for file in run.a lowered.o; do
    case $format in
      elf) strip --strip-unneeded $file ;;
      coff) x86_64-w64-mingw32-strip --strip-unneeded $file ;;
      macho) llvm-strip -x $file ;;
      wasm) llvm-objdump -d $file >/dev/null ;;
    esac
    library_for $format lib.dll $file --export run
    timing lib.dll 10
    llvm-objdump -h lib.dll >sections.txt
    lacks sections.txt __mach_n
    [[ $format == coff ]] || same "$(answer $format lib.dll run)" 42
  done
  llvm-strip lib.dll
  timing lib.dll 10
done

gcc -shared -fPIC run.c -o other.so
"$DOWNHAUL" exports other.so --json >exports.json
json exports.json .timing null
cc_for elf -fPIC run.c -o run.o
refused 1 'other\.so matches no' -- linux other.so run.o -k shared -o lib.so --needs-dit other.so

linux run.o -k object -o marked.o --needs-dit run.o
llvm-readelf -sS marked.o >marked.txt
has marked.txt 'ABS __mach_needs_dit' '\] __mach_needs_dit'
