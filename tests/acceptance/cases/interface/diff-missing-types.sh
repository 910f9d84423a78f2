# `diff` names each export and each type that it could not compare.
source "$ACCEPTANCE/support/program.bash"
echo 'struct handle; int known(struct handle *h) { return !h; }' >known.c
echo 'long plain(long n) { return n; }' >plain.c
gcc -g -fPIC -c known.c
gcc -g -fPIC -shared known.o plain.c -o old.so
gcc -fPIC -shared known.o plain.c -o new.so
for pair in 'old.so new.so' 'new.so old.so'; do
  exits 0 "$DOWNHAUL" diff $pair --exit-code
  has err.txt 'warning: could not compare the types of plain,'
  lacks err.txt known handle
  same "$(<out.txt)" 'No differences in what could be compared.'
done
exits 0 "$DOWNHAUL" diff old.so new.so --json
json out.txt '[.uncompared_exports, .uncompared_types]' '[["plain"],[]]'

# The class is described only where its virtual table is, which is in the clients.
cat >listen.cc <<'E'
struct Listener { virtual void start() = 0; virtual void stop() = 0; };
extern "C" void tell(Listener *listener) { listener->stop(); }
E
for row in 'g++ -femit-class-debug-always' 'clang++ -fstandalone-debug'; do
  ${row% *} -g -fPIC -shared listen.cc -o declared.so
  $row -g -fPIC -shared listen.cc -o defined.so
  for other in declared defined; do
    exits 0 "$DOWNHAUL" diff declared.so $other.so --json
    json out.txt .uncompared_types '["struct Listener"]'
    has err.txt 'could not compare the contents of struct Listener' "${row#* }"
  done
  exits 0 "$DOWNHAUL" diff defined.so defined.so
  same "$(<err.txt)" ''
done
