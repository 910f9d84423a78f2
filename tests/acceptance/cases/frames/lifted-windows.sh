# Frames lifted from COFF, or from another system for Windows, unwind from every instruction; so do those lifted from chained entries and fragments.
source "$ACCEPTANCE/support/pe.bash"
source "$ACCEPTANCE/support/neutral.bash"
source "$ACCEPTANCE/support/frames.bash"
awkward_source
wine_stepper
echo 'void __chkstk(void) {} void ___chkstk_ms(void) {}' >probe.c
steps() {
  "$DOWNHAUL" link run.json "probe-$1.o" -o run.dll -t "windows-$1" -k shared --export run
  if [[ $1 == x86_64 ]]; then under_wine wine stepper.exe run.dll run; else arm64_stepper run.dll run >out.txt; fi
  has out.txt '^42 in'
}
for arch in x86_64 aarch64; do clang --target=$arch-w64-mingw32 -O2 -c probe.c -o probe-$arch.o; done
for row in 'x86_64 x86_64-w64-mingw32-gcc' 'x86_64 clang --target=x86_64-pc-windows-msvc' 'x86_64 clang -mno-red-zone' \
  'aarch64 clang --target=aarch64-pc-windows-msvc' 'aarch64 aarch64-linux-gnu-gcc' 'aarch64 clang --target=aarch64-linux-gnu' \
  'aarch64 clang --target=arm64-apple-macos13'; do
  echo "compiler $row" >&2
  read -r arch compiler <<<"$row"
  $compiler -O2 -fno-stack-protector -fno-stack-check -c awkward.c -o awkward.o
  "$DOWNHAUL" lift awkward.o -o run.json --to "windows-$arch"
  steps "$arch"
  "$DOWNHAUL" link run.json -o again.o -t "windows-$arch" -k object
  "$DOWNHAUL" lift again.o -o run.json
  steps "$arch"
done
