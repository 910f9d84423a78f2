# What asks for another output than the usual one is done, or refused by name.
source "$ACCEPTANCE/support/gnu.bash"
as --noexecstack -o lib.o <<<'.globl f; f: ret'
dynamic_size() { "$LD_GNU" -shared lib.o "$@" -o lib.so && size -A lib.so | awk '$1 == ".dynamic" { print $2 }'; }
usual=$(dynamic_size)
same "$(dynamic_size --spare-dynamic-tags=3)" $((usual + 3 * 16))

for command in OUTPUT_FORMAT TARGET; do
  echo "$command(binary) INPUT(lib.o)" >raw.ld
  rejects 2 -shared raw.ld
  has err.txt "raw\.ld:1: $command\(binary\)"
done
