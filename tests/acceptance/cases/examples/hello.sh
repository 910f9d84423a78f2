# The example links with gcc's object, runs, and has the lines of both its sources, as addr2line reads them.
exits 0 "$ACCEPTANCE/../../examples/hello/run" .
same "$(<out.txt)" 'hello from C
the answer is 42
answer is at answer.toy:2
greet is at greet.c:3'
