# -z pack-relative-relocs packs runs, gaps and all, leaves an odd address to the plain table, and asks glibc for support.
source "$ACCEPTANCE/support/gnu.bash"
{
  echo 'static char bytes[300]; static char *table[1000] = {'
  for i in {0..299}; do echo "[$((i < 200 ? i : i * 3))] = bytes + $i,"; done
  echo '}; static volatile struct __attribute__((packed, aligned(8))) { char pad; char *pointer; } odd = {0, bytes};'
  echo 'int main(void) { for (int i = 0; i < 300; i++) if (table[i < 200 ? i : i * 3] != bytes + i) return 1;'
  echo '  return table[200] || odd.pointer != bytes; }'
} >main.c
for kind in -static-pie -pie; do
  link -fPIE $kind main.c -Wl,-z,pack-relative-relocs -o main
  exits 0 ./main
  readelf -drVW main >main.txt
  has main.txt '\(RELR\)'
  same "$(grep -c R_X86_64_RELATIVE main.txt)" 1
done
has main.txt GLIBC_ABI_DT_RELR
