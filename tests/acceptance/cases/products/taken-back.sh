# A failed link changes no product, on a file system with no hard links too, and when standard output is what fails.
source "$ACCEPTANCE/support/products.bash"
objects
folders
touch -d '2001-02-03 04:05:06' old/second
stat -c '%Y %a' old/second >stamp.txt
refused 3 old/first -- strace -f -qq -o calls.txt -P old/first -P old/second -e trace=linkat,/^rename \
  -e inject=linkat:error=EPERM -e inject=/^rename:error=EACCES:when=2 "$DOWNHAUL" $(fill "${LINKS[0]}" old/{first,second})
has calls.txt 'linkat.*INJECTED'
untouched
stat -c '%Y %a' old/second | diff stamp.txt -

unwritable() { "$@" >/dev/full; }
refused 3 'standard output: No space left' -- unwritable linux elf.o -k shared -o - --map old/second
refused 3 'standard output: No space left' -- unwritable "$LD_GNU" -shared elf.o -M -o old/first
untouched
