# On Linux a layout orders an ordinary image, or places a static one in regions; where it can mean nothing, it is refused.
source "$ACCEPTANCE/support/program.bash"
start_object
assemble main <<<'.globl main; main: incl count(%rip); mov count(%rip), %eax; add step(%rip), %eax; ret
.section .steps, "a"; step: .long 40; .data; count: .long 1'
printf '%s\n' 'base = 0x5000000' 'section = .data' 'section = .text' >order.layout
linux start.o main.o -k bin --layout order.layout -o program
exits 42 ./program
same "$(llvm-nm -n program | awk '/ 0*50/ || /^0*50/ { print $3 }' | xargs)" 'count _start main step'

printf '%s\n' 'region = all,0x6000000,0x100000,rwx' >regions.layout
linux start.o main.o -k bin --layout regions.layout -o program
exits 42 ./program
has <(llvm-nm program) '^0*6000000 T _start'
refused 1 'linkage static' -- linux main.o -k shared --layout regions.layout -o lib.so
refused 1 layout object -- linux main.o -k object --layout order.layout -o out.o
refused 1 '\.missing' -- eval 'assemble asks <<<".data; .quad __run_start_.missing"; linux asks.o --no-gc-sections -k shared -o lib.so'
echo 'int main(void) { return 0; }' | gcc -c -xc - -o plain.o
refused 1 "start-up code reads the file's headers" -- with_libc static plain.o --layout regions.layout -o program
