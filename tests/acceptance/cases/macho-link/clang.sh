# clang links through downhaul with its own arguments, and finds frameworks and the libraries that objects ask for.
source "$ACCEPTANCE/support/macho.bash"
echo 'int from_framework(void) { return 40; }' >kit.c
echo 'int from_archive(void) { return 2; }' >member.c
cat >main.c <<'END'
__asm__(".linker_option \"-lextra\"\n.linker_option \"-lnowhere\"\n.linker_option \"-framework\", \"Kit\"");
int from_framework(void), from_archive(void);
int main(void) { return from_framework() + from_archive(); }
END
mkdir -p Kit.framework
for t in $TARGETS; do
  target $t
  cc=(clang -target "$ARCH-apple-macos$MACOS" -isysroot "$SDK" --ld-path="$LD_DARWIN" -mlinker-version=1000)
  "${cc[@]}" -dynamiclib kit.c -o Kit.framework/Kit -install_name @loader_path/Kit.framework/Kit
  compile member.c
  llvm-libtool-darwin -static member.o -o libextra.a
  "${cc[@]}" -O2 main.c -F. -L. -o main
  exits 42 macho-run main
  "${cc[@]}" main.c member.o -F. -weak_framework Kit -Wl,-ignore_auto_link -o main
  llvm-otool -L main >uses.txt
  has uses.txt 'Kit.framework/Kit .*weak'
  exits 1 "${cc[@]}" main.c -framework Absent -o main
  has err.txt 'framework Absent'
done
"${cc[@]}" -flto -c main.c
exits 2 darwin_ld main.o -o main
has err.txt 'main\.o' flto
