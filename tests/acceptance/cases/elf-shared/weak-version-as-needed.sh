# A weak reference to a version of a library that --as-needed drops gives a program that starts.
echo 'int extra(void) { return 1; }' >extra.c
echo 'V1 { global: extra; };' >extra.map
gcc -shared -fPIC extra.c -Wl,--version-script=extra.map,-soname,libextra.so -o libextra.so
cat >main.c <<'END'
int extra(void) __attribute__((weak));
__asm__(".symver extra, extra@V1");
int main(void) { return extra ? extra() - 1 : 0; }
END
gcc -B"$LD_DIR" main.c -Wl,--as-needed libextra.so -Wl,-rpath,'$ORIGIN' -o main
exits 0 ./main
readelf -d main >dynamic.txt
lacks dynamic.txt libextra

# A strong one keeps the library.
echo 'int extra(void); __asm__(".symver extra, extra@V1"); int main(void) { return extra(); }' >strong.c
gcc -B"$LD_DIR" strong.c -Wl,--as-needed libextra.so -Wl,-rpath,'$ORIGIN' -o strong
exits 1 ./strong
same "$(<err.txt)" ''
