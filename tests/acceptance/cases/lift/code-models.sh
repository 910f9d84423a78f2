# C from gcc and clang runs when it is lifted, on each architecture and in each code model and thread-local model.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/cross.bash"
records_source
echo 'int records(void); int main(void) { return records(); }' >main.c
check() {
  echo "compiler $arch $*" >&2
  "$@" -g -w -fcommon -DTHREADS -DHOOKS -c first.c second.c
  for name in first second; do
    exits 0 "$DOWNHAUL" lift $name.o -o $name.json
    lacks err.txt .
  done
  cross -no-pie main.o first.json second.json -o main
  if [[ $arch == x86_64 ]]; then exits 42 ./main; else exits 42 emulated ./main; fi
}
for arch in x86_64 aarch64 riscv64; do
  "$arch-linux-gnu-gcc" -c main.c
  case $arch in
    x86_64) own=('-fPIC -mtls-dialect=gnu2 -fno-plt' '-fPIC -mcmodel=large' '-fno-pic -mcmodel=large' '-fPIC -mcmodel=medium') ;;
    aarch64) own=('-fpic' '-fno-pic -mcmodel=large' '-fno-pic -mcmodel=tiny') ;;
    riscv64) own=('-fno-pic -mcmodel=medany' '-fPIC -falign-functions=32 -falign-loops=16' '-fPIC -mno-relax') ;;
  esac
  for flags in '-fPIC -O0' '-fPIE -ffunction-sections -fdata-sections -gz' -fno-pic "${own[@]}"; do
    check "$arch-linux-gnu-gcc" -O2 $flags
    # On AArch64, clang has thread-locals only in the small model.
    [[ $arch == aarch64 && $flags == *mcmodel* ]] || check clang --target=$arch-linux-gnu -O2 $flags
  done
done
