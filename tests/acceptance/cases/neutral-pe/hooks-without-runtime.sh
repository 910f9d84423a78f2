# With no C runtime, every mix of constructors, destructors and thread-locals, neutral or native, runs by every road.
source "$ACCEPTANCE/support/pe.bash"
source "$ACCEPTANCE/support/hooks.bash"
loader
echo '__declspec(thread) int cell = 7;' >unread.c
echo '__declspec(thread) int cell = 7; __declspec(dllexport) int *one_cell(void) { return &cell; }' >read.c
msvc_cc unread.c read.c
link() { "$DOWNHAUL" link -t windows-x86_64 "$@"; }
for up in '' a; do for down in '' z; do for cell in none neutral-{unread,read} native-{unread,read}; do
  native=() neutral='' value=''
  case $cell in neutral-*) neutral=${cell#*-} ;; native-*) native=("${cell#*-}.obj") ;; esac
  [[ $cell != *-read ]] || value=7
  hooks one "$up" "$down" "$neutral"
  link one.json -k object -o one.obj
  link one.json -k static -o one.lib
  for road in json obj lib; do
    dll=$road-$up$down-$cell.dll
    link one.$road "${native[@]}" -k shared --export one -o "$dll"
    echo "$dll $up$value-$down" >>expected.txt
  done
done; done; done

# The compilers' own lists are run too, among the neutral ones by priority.
cat >native.c <<'END'
int putchar(int);
__attribute__((constructor(300))) static void b(void) { putchar('b'); }
__attribute__((destructor(300))) static void y(void) { putchar('y'); }
END
msvc_cc native.c
x86_64-w64-mingw32-gcc -fno-builtin -c native.c
hooks one 'c a:150' 'z:150 x'
for native in obj o; do
  link one.json native.$native -k shared -o native-$native.dll
  echo "native-$native.dll abc-xyz" >>expected.txt
done
mapfile -t dlls < <(cut -d' ' -f1 expected.txt)
prints "$(cat expected.txt)" loader.exe "${dlls[@]}"

# NT's loader passes over the callbacks of a DLL that has no entry point.
llvm-readobj --file-headers json-a-none.dll >headers.txt
has headers.txt 'AddressOfEntryPoint: 0x[1-9A-F]'
llvm-readobj --file-headers json--native-read.dll >headers.txt
has headers.txt 'AddressOfEntryPoint: 0x0$'

# A driver gets no callbacks.
refuses "$LD_MSVC" one.json /subsystem:native /entry:one /out:driver.sys
has err.txt 'one\.json' constructors
echo 'int putchar(int c) { return c; }' >put.c
msvc_cc put.c
exits 0 "$LD_MSVC" native.obj put.obj /subsystem:native /entry:putchar /out:driver.sys
has err.txt 'native\.obj: nothing runs .*\.CRT\$X'
