# With no -m, the inputs settle the architecture before anything is lowered or searched for.
source "$ACCEPTANCE/support/neutral.bash"
demo aarch64
mkdir host own
echo 'int helper(void) { return 1; }' >helper.c
gcc -shared -fPIC helper.c -o host/libhelper.so
aarch64-linux-gnu-gcc -shared -fPIC helper.c -o own/libhelper.so
"$LD_GNU" -shared -Lhost -Lown -lhelper demo.json -o libdemo.so
llvm-readelf -hd libdemo.so >header.txt
has header.txt AArch64 'libhelper\.so'
