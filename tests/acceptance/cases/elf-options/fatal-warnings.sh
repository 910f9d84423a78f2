# --fatal-warnings turns a warning into a failed link, and --no-fatal-warnings takes that back.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int lost(void); int _start(void) { return lost(); }' | gcc -x c -c - -o start.o
rejects 1 start.o --warn-unresolved-symbols --fatal-warnings
has err.txt lost
exits 0 "$LD_GNU" start.o --warn-unresolved-symbols --fatal-warnings --no-fatal-warnings -o program
has err.txt 'warning.*lost'
