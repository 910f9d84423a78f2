# --abi takes objects of that ABI and picks its loader; any other is refused, naming the file and both.
source "$ACCEPTANCE/support/cross.bash"
assemble_for riscv64-linux-gnu soft -march=rv64imac -mabi=lp64 <<<'.globl _start; _start: ret'
"$DOWNHAUL" link soft.o -t linux-riscv64 --env gnu --abi lp64 -k bin -o program
has program 'ld-linux-riscv64-lp64\.so\.1'
exits 1 "$DOWNHAUL" link soft.o -t linux-riscv64 --abi lp64d -k bin -o program
has err.txt 'soft\.o.* lp64\b.* lp64d'
