# A GOT load with an addend gives the symbol plus that addend: for a local, an import and a thread-local alike.
source "$ACCEPTANCE/support/cross.bash"
arch=aarch64
assemble_for aarch64-linux-gnu loads <<'END'
.macro load page, low, target
  .reloc ., R_AARCH64_\page, \target; .inst 0x90000000
  .reloc ., R_AARCH64_\low, \target; ldr x0, [x0]
.endm
.globl own, imported, own_thread, imported_thread
own: load ADR_GOT_PAGE, LD64_GOT_LO12_NC, .data + 8; ldr x0, [x0]; ret
imported: load ADR_GOT_PAGE, LD64_GOT_LO12_NC, numbers + 16; ldr x0, [x0]; ret
own_thread: load TLSIE_ADR_GOTTPREL_PAGE21, TLSIE_LD64_GOTTPREL_LO12_NC, mine + 8; b 1f
imported_thread: load TLSIE_ADR_GOTTPREL_PAGE21, TLSIE_LD64_GOTTPREL_LO12_NC, per_thread + 8
1: mrs x1, tpidr_el0; ldr x0, [x1, x0]; ret
.type per_thread, %tls_object
.data; .quad 0, 1
.section .tdata, "awT"; mine: .quad 0, 4
END
echo 'long numbers[] = {0, 0, 2}; __thread long per_thread[] = {0, 8};' >numbers.c
echo 'long own(void), imported(void), own_thread(void), imported_thread(void);
int main(void) { return own() + imported() + own_thread() + imported_thread(); }' >main.c
cross -shared -fPIC numbers.c -o libnumbers.so
cross -shared loads.o ./libnumbers.so -o libloads.so
for inputs in 'loads.o ./libnumbers.so' ./libloads.so '-static loads.o numbers.c'; do
  cross main.c $inputs -o main
  exits 15 emulated ./main
done
