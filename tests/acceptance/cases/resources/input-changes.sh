# An input that is cut short or written while it is in use exits 1 and is named. One that is replaced is used as it was.
source "$ACCEPTANCE/support/program.bash"
assemble start <<<'.globl _start; _start: jmp _start'
assemble table <<<'.data; .fill 100000, 1, 7'
cp table.o whole.o
mkdir out
mkfifo late.o

# meanwhile COMMAND...: the link opens table.o, and then waits at the pipe while the command runs.
meanwhile() {
  cp whole.o table.o
  touch -d yesterday table.o
  "$LD_GNU" --threads=1 table.o late.o -o out/program &
  { "$@"; cat start.o; } >late.o
  wait $!
}
for change in 'truncate -s 0 table.o' 'truncate -s -1 table.o' 'dd status=none conv=notrunc if=whole.o of=table.o'; do
  refused 1 '^downhaul: error: table\.o: it changed' -- meanwhile $change
  same "$(ls -A out)" ''
done
cp start.o other.o
meanwhile mv other.o table.o
"$LD_GNU" whole.o start.o -o expected
cmp expected out/program

# With no nameless files, the output has a name from the start. The link stops there, while table.o is cut.
rm out/program
cp whole.o table.o
cut_while_writing() {
  strace -f -qq -o calls.txt -e trace=open,ftruncate -e inject=open:error=EOPNOTSUPP -e inject=ftruncate:signal=STOP \
    "$(program_path)" -flavor gnu --threads=1 table.o start.o -o out/program &
  until grep -qs 'stopped by' calls.txt; do kill -0 $! || return; sleep 0.05; done
  ls -A out >unfinished.txt
  : >table.o
  kill -CONT "$(awk '/stopped by/ { print $1 }' calls.txt)"
  wait $!
}
refused 1 'table\.o: it changed' -- cut_while_writing
has unfinished.txt '^\.downhaul-'
has calls.txt SIGBUS
same "$(ls -A out)" ''

# The dump waits for its reader, with most of the names still to be printed.
seq 100000 | sed 's/.*/.globl name_&; name_&: ret/' | assemble names
dump_and_cut() { "$DOWNHAUL" dump names.o | { read -r _; : >names.o; cat >/dev/null; }; }
refused 1 '^downhaul: error: names\.o: it changed' -- dump_and_cut
