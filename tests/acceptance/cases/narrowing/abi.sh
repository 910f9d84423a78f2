# --abi takes objects of that ABI and picks its loader; any other is refused, naming the file and both.
source "$ACCEPTANCE/support/cross.bash"
assemble_for riscv64-linux-gnu soft -march=rv64imac -mabi=lp64 <<<'.globl _start; _start: ret'
"$DOWNHAUL" link soft.o -t linux-riscv64 --env gnu --abi lp64 -k bin -o program
has program 'ld-linux-riscv64-lp64\.so\.1'
exits 1 "$DOWNHAUL" link soft.o -t linux-riscv64 --abi lp64d -k bin -o program
has err.txt 'soft\.o.* lp64\b.* lp64d'

assemble_for riscv64-linux-gnu hard -march=rv64gc -mabi=lp64d <<<'.globl f; f: ret'
archive() { "$DOWNHAUL" link "$@" -t linux-riscv64 -k static -o lib.a; }
archive soft.o --abi lp64
exits 1 archive soft.o --abi lp64d
has err.txt 'soft\.o.* lp64\b.* lp64d'
exits 1 archive soft.o hard.o
has err.txt 'hard\.o.* lp64d.*soft\.o.* lp64\b'
