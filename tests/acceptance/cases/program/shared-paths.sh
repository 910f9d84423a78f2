# A product replaces neither an input nor another product. An object may replace its own input.
source "$ACCEPTANCE/support/program.bash"
start_object
assemble main <<<'.globl main; main: mov $42, %eax; ret'
cp main.o kept.o
exits 1 linux start.o main.o -k bin -o ./main.o
has err.txt 'main\.o.*both an input and a product'
exits 1 linux start.o main.o -k bin -o program --map main.o
cmp main.o kept.o
exits 1 linux start.o main.o -k bin -o program --map "$PWD/program"
has err.txt 'program.*two products'

linux start.o main.o -k bin -o /dev/null --map /dev/null
linux start.o main.o -k object -o main.o
linux main.o -k bin -o program
exits 42 ./program
