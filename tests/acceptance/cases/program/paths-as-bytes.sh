# A path that is not UTF-8 keeps its bytes: where it is looked for, where a file lists it, and where an output records it.
source "$ACCEPTANCE/support/products.bash"
objects
name=$'caf\xe9'
holds() { local file=$1 text; shift; for text; do LC_ALL=C grep -qF -- "$text" "$file" || fail "$file lacks $text"; done; }
mkdir "$name"
for format in elf coff macho wasm; do cp $format.o "$name/$format $name.o"; done

"$LD_GNU" -shared "$name/elf $name.o" -soname "so-$name" -rpath "/a/$name" -R "/b/$name" -o lib.so --dependency-file=lib.d
holds lib.so "so-$name" "/a/$name:/b/$name"
holds lib.d "$name/elf\\ $name.o"
"$LD_GNU" -pie -e add elf.o -dynamic-linker "/$name/ld.so" -o program
holds program "/$name/ld.so"
linux elf.o -k shared -o "lib$name.so"
holds "lib$name.so" "lib$name.so"
refused 1 UTF-8 dialect -- linux elf.o -k shared --rpath "/$name" -o lib.so

"$LD_DARWIN" -dylib macho.o -install_name "@rpath/$name.dylib" -rpath "/opt/$name" -o lib.dylib
"$LD_DARWIN" -dylib macho.o lib.dylib -o client.dylib
holds lib.dylib "/opt/$name"
holds client.dylib "@rpath/$name.dylib"
echo "macho $name.o" >"$name.txt"
"$LD_DARWIN" -dylib -filelist "$name.txt,$name" -o lib.dylib

for pair in elf:linux-x86_64 coff:windows-x86_64 macho:darwin-aarch64 wasm:freestanding-wasm32; do
  format=${pair%:*}
  for long in $'a-long-name-with-\xe8.o' $'a-long-name-with-\xe9.o'; do cp $format.o "$long"; done
  members=("$name/$format $name.o" a-long-name-with-$'\xe8'.o a-long-name-with-$'\xe9'.o)
  "$DOWNHAUL" link "${members[@]}" -t "${pair#*:}" -k static -o "$name/lib$format$name.a"
  printf '%s\n' "${members[@]#*/}" | cmp - <(llvm-ar t "$name/lib$format$name.a")
  "$DOWNHAUL" link -L "$name" -l "$format$name" -t "${pair#*:}" -k static -o again.a
  cmp "$name/lib$format$name.a" again.a
done

ar rcT thin.a "$name/elf $name.o"
echo "SEARCH_DIR($name) INPUT(-lelf$name)" >search.ld
echo "INPUT(\"$name/elf $name.o\")" >input.ld
echo "'$name/elf $name.o'" >arguments
for inputs in thin.a search.ld input.ld @arguments "--sysroot=. -L=/$name -l:libelf$name.a"; do
  "$LD_GNU" -shared -u add $inputs -o found.so
  llvm-nm -D found.so | grep -q 'T add'
done
echo "\"$name/coff $name.o\"" >arguments
"$LD_MSVC" /dll /noentry /export:add @arguments /out:lib.dll
