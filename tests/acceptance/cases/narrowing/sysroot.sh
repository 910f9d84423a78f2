# --sysroot finds the libraries under that root, and only those.
source "$ACCEPTANCE/support/program.bash"
start_object
assemble main <<<'.globl main; main: mov $42, %eax; ret'
mkdir -p root/usr/lib root/opt empty
ar rcs root/usr/lib/libusual.a main.o
ar rcs root/opt/libother.a main.o
linux start.o -lusual --sysroot root -k bin -o program
exits 42 ./program
linux start.o -L =/opt -lother --sysroot root -k bin -o program
refused 1 libusual -- linux start.o -lusual --sysroot empty -k bin -o program
refused 1 'libc\.a' -- linux start.o main.o -lc --sysroot root -k bin -o program
