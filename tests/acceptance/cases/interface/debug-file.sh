# A separate debug file has no export table, and must not pass for a library that exports nothing.
source "$ACCEPTANCE/support/program.bash"
gcc -g -fPIC -shared -x c - -o lib.so <<<'int one(void) { return 1; }'
objcopy --only-keep-debug lib.so lib.debug
refused 1 'lib\.debug' 'not its exports' -- "$DOWNHAUL" header lib.debug
refused 1 'lib\.debug' 'not its exports' -- "$DOWNHAUL" diff lib.debug lib.so --exit-code
