# The objects' SFrame tables are joined into one, by address, with the segment by which a stack tracer finds it.
echo 'int inner(int); __attribute__((visibility("hidden"))) int unused(int n) { return n; } int outer(int n) { return inner(n) + 1; }' >a.c
echo 'int inner(int n) { volatile char pad[300]; pad[n] = 1; return 2 * n; }' >b.c
# functions IMAGE: prints each function of the table by name, with its size and the rules of its rows.
functions() {
  local address rest
  readelf --sframe "$1" | awk '/func idx/ { sub(/,/, "", $6); printf "\n%s %s", $6, $9 } /^ +[0-9a-f]+ +[sf]p/ { $1 = ""; printf "%s", $0 } END { print "" }' |
    while read -r address rest; do
      [[ -z $address ]] || nm "$1" | awk -v at="$(printf %016x "$address")" -v rest="$rest" '$1 == at && $2 == "T" { print $3, rest }'
    done
}
for prefix in '' aarch64-linux-gnu-; do
  ${prefix}gcc -fPIC -ffunction-sections -Wa,--gsframe -c a.c b.c
  ${prefix}ld -shared a.o b.o -o peer.so
  "$LD_GNU" -r a.o b.o -o both.o
  for inputs in 'a.o b.o' both.o; do
    "$LD_GNU" -shared --gc-sections $inputs -o lib.so
    readelf -lW --sframe lib.so >sframe.txt
    has sframe.txt GNU_SFRAME SFRAME_F_FDE_SORTED 'Num FDEs: 2$'
    same "$(functions lib.so | cut -d' ' -f1 | xargs)" 'outer inner'
    same "$(functions lib.so)" "$(functions peer.so | grep -E '^(outer|inner) ')"
  done
done

# clang writes version 2, whose addresses count from each descriptor. It cannot be joined with version 1.
clang -fPIC -Wa,--gsframe -Wa,--allow-experimental-sframe -c a.c b.c
"$LD_GNU" -shared b.o a.o -o lib.so
same "$(llvm-readobj --sframe lib.so | awk '$1 == "PC:" { print tolower($2) }')" \
  "$(nm -n lib.so | awk '$3 ~ /^(inner|outer|unused)$/ { sub(/^0+/, "0x", $1); print $1 }')"
gcc -fPIC -Wa,--gsframe -c b.c
if [[ $(llvm-objdump -s -j .sframe b.o) == *' e2de01'* ]]; then
  exits 0 "$LD_GNU" -shared a.o b.o -o lib.so
  has err.txt 'warning: b\.o: .*SFrame.* version 1'
fi

# In version 3 a descriptor has a wide address, and the rest of it lies before the function's rows.
for name in late early; do
  as -o $name.o <<END
.section .text.$name, "ax"; .globl $name; $name: ret
.section .sframe, "a"
.short 0xdee2; .byte 3, 4, 3, 0, -8, 0; .long 1, 1, 8, 0, 16
.quad $name - .; .long 1, 0
.short 1; .byte 0, 0, 0, 0, 3, 8
END
done
"$LD_GNU" -shared -Bsymbolic early.o late.o -o lib.so
objcopy -O binary -j .sframe lib.so table.bin
table=0x$(objdump -h lib.so | awk '$2 == ".sframe" { print $4 }')
# distance SYMBOL OFFSET: from that offset of the table.
distance() { echo $((0x$(nm lib.so | awk -v name="$1" '$3 == name { print $1 }') - table - $2)); }
same "$(od -An -v -td4 -j8 -N52 table.bin | xargs)" "2 2 16 0 32 $(distance early 28) 0 1 0 $(distance late 44) 0 1 8"
