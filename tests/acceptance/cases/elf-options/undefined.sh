# -u pulls an archive member that nothing refers to, and keeps it from being collected.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int hook(void) { return 1; }' >hook.c
echo 'int hook(void) __attribute__((weak)); int main(void) { return hook ? hook() : 5; }' >main.c
gcc -c hook.c main.c
ar rcs libhook.a hook.o
link main.o libhook.a -o main
exits 5 ./main
link main.o -Wl,-u,hook,--undefined=nowhere,--gc-sections libhook.a -o main
exits 1 ./main
