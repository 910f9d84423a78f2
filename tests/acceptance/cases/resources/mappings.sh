# A link takes more inputs of 16 KiB than the system lets a process map, and reads a file that cannot be mapped.
source "$ACCEPTANCE/support/products.bash"
printf '%s\n' '.section .unused, "e"' '.zero 17000' | assemble part
"$LD_GNU" -shared part.o -o expected.so

# Each spelling of the path is a file of its own to the link.
for name in {1..257}; do ln -s . "$name"; done
printf '%s/part.o\n' {1..257}/{1..257} >parts.txt
"$LD_GNU" -shared @parts.txt -o lib.so
cmp expected.so lib.so

strace -f -qq -o calls.txt -P "$PWD/part.o" -e trace=mmap -e inject=mmap:error=ENOMEM "$LD_GNU" -shared part.o -o read.so
has calls.txt INJECTED
cmp expected.so read.so
