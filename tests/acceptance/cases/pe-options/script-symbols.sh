# The symbols of GNU ld's own script lie where programs expect them, and STABS is left out.
source "$ACCEPTANCE/support/pe.bash"
cat >main.c <<'END'
#include "check.h"
extern char etext[], end[], _end[], __end__[], __data_start__[], __data_end__[], __bss_start__[], __bss_end__[];
extern char __IAT_start__[], __IAT_end__[], ___crt_xc_start__[], ___crt_xc_end__[], ___tls_start__[], ___tls_end__[];
extern char __xc_a[], __xc_z[], _tls_start[], __section_alignment__[], __size_of_stack_reserve__[], __dll__[];
int filled = 1, zeroed;
__attribute__((section(".own"))) int other = 1;
static int within(const char *start, const void *it, const char *stop) { return start <= (char *)it && (char *)it < stop; }
static size_t number(const void *volatile symbol) { return (size_t)symbol; }
int main(void) {
  char *base = (char *)GetModuleHandleA(0);
  IMAGE_OPTIONAL_HEADER *header = &((IMAGE_NT_HEADERS *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew))->OptionalHeader;
  IMAGE_DATA_DIRECTORY slots = header->DataDirectory[IMAGE_DIRECTORY_ENTRY_IAT];
  CHECK(within(base, main, etext) && within(__data_start__, &filled, __data_end__));
  CHECK(within(__bss_start__, &zeroed, __bss_end__) && within(__bss_end__, &other, end));
  CHECK(number(end) == number(_end) && number(end) == number(__end__) && within(base, end - 1, base + header->SizeOfImage));
  CHECK(__IAT_start__ == base + slots.VirtualAddress && number(__IAT_end__) - number(__IAT_start__) == slots.Size);
  CHECK(number(___crt_xc_start__) == number(__xc_a) && number(___crt_xc_end__) == number(__xc_z) + 8);
  CHECK(within(___tls_start__, _tls_start, ___tls_end__));
  CHECK(number(__section_alignment__) == 4096 && number(__size_of_stack_reserve__) == 0x300000 && !number(__dll__));
  return ok();
}
END
mingw_gcc -gstabs -w main.c -Wl,--stack,0x300000 -o main.exe
prints ok main.exe
llvm-readobj --sections main.exe >sections.txt
lacks sections.txt stab endjunk

echo 'int end(void) { return 0; }' >end.c
echo 'int end(void), puts(const char *); int main(void) { return end() || puts("ok") < 0; }' >own.c
mingw_gcc -c end.c
llvm-ar rc libend.a end.o
mingw_gcc own.c libend.a -o main.exe
prints ok main.exe
