# A C++ name that would demangle to terabytes is shown and matched as it stands.
source "$ACCEPTANCE/support/limits.bash"
# f(P<int, int>, P<that, that>, ...): each parameter names the one before it twice.
name=_Z1f1PIiiE
for earlier in {0..9} {A..Z}; do name+="S_IS${earlier}_S${earlier}_E"; done
assemble user <<<".globl _start; _start: call $name; call ${name:0:30}"
stopped "$name" 'f\(P<int, int>, P<P<int, int>, P<int, int> ?>' -- bare user.o -o out

assemble long <<<".globl $name, _Z1fi; $name: _Z1fi: ret"
echo '{ local: extern "C++" { f*; }; };' >versions.map
(ulimit -v 2000000 -t 20 && "$LD_GNU" -shared long.o --version-script versions.map -o long.so)
same "$(nm -D --just-symbols long.so)" "$name"
