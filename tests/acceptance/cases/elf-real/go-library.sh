# `downhaul link` makes a library from a Go c-archive and an export, and C calls it.
printf '%s\n' 'package main' 'import "C"' '//export Twice' 'func Twice(n C.int) C.int { return 2 * n }' 'func main() {}' >twice.go
GOCACHE=$CACHE/go go build -buildmode=c-archive -o libtwice.a twice.go
"$DOWNHAUL" link libtwice.a --export Twice -t linux-x86_64 --env gnu -k shared -o libtwice.so
gcc -x c - -x none ./libtwice.so -Wl,-rpath,"$PWD" -o main <<<'int Twice(int); int main(void) { return Twice(21); }'
exits 42 ./main
