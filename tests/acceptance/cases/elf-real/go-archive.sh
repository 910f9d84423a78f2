# A Go c-archive becomes a library whose goroutines, collector and stack traces work when C calls it.
source "$ACCEPTANCE/support/gnu.bash"
cat >sum.go <<'E'
package main

import "C"
import "runtime"

//export Sum
func Sum(count C.int) (sum C.int) {
	parts := make(chan C.int)
	for i := C.int(1); i <= count; i++ {
		go func(i C.int) { runtime.GC(); parts <- i }(i)
	}
	for ; count > 0; count-- {
		sum += <-parts
	}
	return
}

//export Line
func Line() C.int { _, _, line, _ := runtime.Caller(0); return C.int(line) }

func main() {}
E
GOCACHE=$CACHE/go go build -buildmode=c-archive -o libsum.a sum.go
printf '%s\n' '#include <stdio.h>' '#include "libsum.h"' 'int main(void) { printf("%d %d\n", Sum(10), Line()); }' >main.c

link -shared -pthread -Wl,--whole-archive libsum.a -Wl,--no-whole-archive,--gc-sections,-z,defs -o libsum.so
link main.c ./libsum.so -o main
runs '55 19' ./main
gdb -nx -batch -ex 'info line main.Sum' libsum.so >gdb.txt 2>&1
has gdb.txt 'Line 7 of ".*sum\.go"'

link main.c libsum.a -pthread -o whole
runs '55 19' ./whole
