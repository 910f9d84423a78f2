# --isa and --ext are a ceiling on what an input declares, on each architecture.
source "$ACCEPTANCE/support/cross.bash"
link() { "$DOWNHAUL" link start.o -t "linux-$arch" -k bin -o program "$@"; }
# refuses NEED ARG...
refuses() { exits 1 link "${@:2}"; has err.txt "start\.o.*$1"; }

arch=riscv64
clang --target=riscv64-linux-gnu -march=rv64imac_zba -mabi=lp64 -c -x c - -o start.o <<<'void _start(void) {}'
link --isa rv64imac_zba
link --isa rv64gc --ext b
link --isa rv64im --ext a,c --ext zba
refuses zba --isa rv64imac
refuses '\bc\b' --isa rv64ima --ext zba
refuses zba --ext zbb

arch=x86_64
gcc -march=x86-64-v2 -mneeded -c -x c - -o start.o <<<'void _start(void) {}'
link --isa x86-64-v3
link --ext cx16,sahf,popcnt,sse3,ssse3,sse4.1,sse4.2
refuses x86-64-v2 --isa x86-64
exits 1 "$DOWNHAUL" link start.o -t linux-x86_64 -k static -o lib.a --isa x86-64
has err.txt 'start\.o.*x86-64-v2'

arch=aarch64
aarch64-linux-gnu-gcc -mbranch-protection=standard -c -x c - -o start.o <<<'void _start(void) {}'
link --isa armv8.5-a
link --isa armv8.4-a --ext bti
refuses bti --isa armv8.4-a

exits 1 link --isa rv64gc
has err.txt 'rv64gc.*armv8-a'
