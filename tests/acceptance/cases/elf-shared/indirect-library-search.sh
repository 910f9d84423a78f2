# A library that another needs is sought where GNU ld seeks it, in its order, and a carrier holds the one that was found.
source "$ACCEPTANCE/support/gnu.bash"
unset LD_LIBRARY_PATH LD_RUN_PATH
# The copy in each folder calls back a function of its own, which the program then exports.
folders=(link root/run loader own root/conf root/usr/lib named)
for folder in "${folders[@]}"; do
  mkdir -p "$folder"
  as -o base.o <<<".globl ask; ask: jmp in_${folder##*/}@PLT"
  "$LD_GNU" -shared base.o -soname libbase.so -o "$folder/libbase.so"
  echo ".globl in_${folder##*/}; in_${folder##*/}:" >>main.s
done
echo '.globl _start; _start: call work' >>main.s
as -o main.o main.s
as -o middle.o <<<'.globl work; work: jmp ask@PLT'
mkdir -p lib foreign root/etc/parts
"$LD_GNU" -shared middle.o link/libbase.so -soname libmiddle.so -rpath '$ORIGIN/../own' -o lib/libmiddle.so
clang --target=aarch64-linux-gnu -c -x assembler /dev/null -o foreign.o
"$LD_GNU" -shared foreign.o -o foreign/libbase.so
printf '# Folders\ninclude parts/*.conf /etc/ld.so.conf\n' >root/etc/ld.so.conf
echo '/conf' >root/etc/parts/a.conf

carried=(main.o lib/libmiddle.so -t linux-x86_64 --env gnu -k bin --rpath foreign)
"$DOWNHAUL" link "${carried[@]}" -o carried --carrier build.json
same "$(exports_of carried)" in_own

line=(main.o lib/libmiddle.so --sysroot=root -rpath-link foreign:link -rpath /run -L named -o main)
for folder in "${folders[@]}"; do
  LD_LIBRARY_PATH=nowhere:loader "$LD_GNU" "${line[@]}" --fatal-warnings
  same "$(exports_of main)" "in_${folder##*/}"
  mv "$folder/libbase.so" last.so
done
exits 0 "$LD_GNU" "${line[@]}"
has err.txt 'libmiddle\.so needs libbase\.so, which was not found'
"$DOWNHAUL" verify build.json

# Only the dialect reads the environment. LD_RUN_PATH stands for -rpath when there is none.
cp last.so loader/libbase.so
exits 0 env LD_LIBRARY_PATH=loader LD_RUN_PATH=loader "$DOWNHAUL" link "${carried[@]}" -o plain
has err.txt 'not found'
LD_RUN_PATH=loader:/opt "$LD_GNU" main.o lib/libmiddle.so -o main
same "$(exports_of main)" in_named
LD_RUN_PATH=loader "$LD_GNU" -shared middle.o -rpath /stated -o stated.so
LD_RUN_PATH='' "$LD_GNU" -shared middle.o -o none.so
same "$(readelf -d main stated.so none.so | grep -o 'runpath: .*' | paste -sd' ')" 'runpath: [loader:/opt] runpath: [/stated]'
