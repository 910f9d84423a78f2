# An unknown option is named, and one that only asks for an optimisation is accepted.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int main(void) { return 3; }' | gcc -x c -c - -o main.o
rejects 1 -shared main.o --frobnicate
has err.txt frobnicate
exits 0 link main.o -Wl,-O2,--icf=safe,--sort-common -o main
lacks err.txt .
exits 3 ./main
