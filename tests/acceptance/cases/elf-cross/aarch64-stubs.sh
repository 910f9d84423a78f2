# The dynamic section tells the loader of guarded and signed stubs, and of functions with a convention of their own.
source "$ACCEPTANCE/support/cross.bash"
arch=aarch64
echo '__attribute__((aarch64_vector_pcs)) int vector(void) { return 40; } int plain(void) { return 2; }' >lib.c
echo '__attribute__((aarch64_vector_pcs)) int vector(void); int plain(void); int main(void) { return vector() + plain(); }' >main.c
cross -shared -fPIC lib.c -o lib.so
readelf -dW lib.so >dynamic.txt
lacks dynamic.txt AARCH64_
cross main.c ./lib.so -o main
readelf -dW --dyn-syms main >dynamic.txt
has dynamic.txt AARCH64_VARIANT_PCS 'VARIANT_PCS.* vector|vector.*VARIANT_PCS'
exits 42 emulated ./main

# This loader signs nothing, so the stubs run where authenticating does nothing.
for flags in -zpac-plt -zpac-plt,-zforce-bti; do
  cross main.c ./lib.so -Wl,$flags -o main
  { readelf -dW main; llvm-objdump -d -j .plt main; } >seen.txt
  has seen.txt AARCH64_PAC_PLT autia1716
  exits 42 emulated -cpu cortex-a53 ./main
done
has seen.txt AARCH64_BTI_PLT 'bti.*c'
