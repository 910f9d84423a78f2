# An @file may quote, escape and nest, and may be saved with CRLF line ends.
source "$ACCEPTANCE/support/gnu.bash"
mkdir 'a folder'
echo 'int one(void) { return 1; }' | gcc -fPIC -x c -c - -o 'a folder/one.o'
echo 'int two(void) { return 2; }' | gcc -fPIC -x c -c - -o "it's.o"
echo 'int four(void) { return 4; }' | gcc -fPIC -x c -c - -o 'f our.o'
printf '%s\r\n' "-shared 'a folder/one.o'" "\"it's.o\"" @inner >outer
printf '%s' 'f\ our.o -o "lib out.so"' >inner
"$LD_GNU" @outer
link -x c - -x none './lib out.so' -o main <<<'int one(), two(), four(); int main(void) { return one() + two() + four(); }'
exits 7 ./main

echo @loop >loop
rejects 1 @loop
has err.txt loop
