# More than 65,279 sections are read from an object, and written to an object and to an image.
source "$ACCEPTANCE/support/gnu.bash"
awk 'BEGIN { for (i = 0; i < 66000; i++) printf ".section s%d,\"a\"\n.globl v%d\nv%d: .long %d\n", i, i, i, i }' >many.s
echo 'extern const int v7, v65999; int main(void) { return v65999 - v7 != 65992; }' >main.c
gcc -Wa,--noexecstack -c many.s main.c
"$LD_GNU" -r many.o main.o -o joined.o
link joined.o -o main
exits 0 ./main
readelf -hsW main >main.txt
has main.txt 'Number of section headers: +0 \(66[0-9]{3}\)' ' 66[0-9]{3} v65999$'
