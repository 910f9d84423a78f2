# Every command ends quietly when its reader has left, and exits 3 when what it prints cannot be written.
source "$ACCEPTANCE/support/products.bash"
objects
linux elf.o -k shared -o lib.so --carrier build.json
mkfifo pipe
# Descriptor 4 writes to a pipe that nothing reads.
exec 3<>pipe
exec 4>pipe 3<&-
unread() { "$@" >&4; }
unwritable() { "$@" >/dev/full; }

for command in -h -V 'help link' targets formats 'completions bash' 'dump lib.so'{,' --json',' --format-only',' --rewrite -'} \
  {'exports lib.so','header lib.so','verify build.json','diff lib.so lib.so'}{,' --json'} \
  'link elf.o -t linux-x86_64 -k shared -o -' '-flavor gnu -shared elf.o -M' '-flavor '{gnu,link,darwin,wasm}' --'{help,version}; do
  echo "$command"
  exits 0 unread "$DOWNHAUL" $command
  lacks err.txt .
  # Between equal libraries, diff may have nothing to print.
  [[ $command == 'diff lib.so lib.so' ]] || refused 3 'No space left' -- unwritable "$DOWNHAUL" $command
done

unheard() { "$@" 2>&4; }
exits 1 unheard "$DOWNHAUL" dump gone.o
exits 0 unheard linux elf.o -k shared -o lib.so -v
