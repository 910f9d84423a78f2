# Scripts and lists are sought along -L, after the current folder. -Map takes a folder, and % for the output's path.
source "$ACCEPTANCE/support/gnu.bash"
echo 'int near, far, listed;' | gcc -fPIC -c -x c - -o lib.o
mkdir lists maps out
echo '{ global: far; local: *; };' >lists/versions
echo '{ listed; };' >lists/dynamic
echo 'INPUT(lib.o)' >lists/inputs

"$LD_GNU" -shared -T inputs --version-script versions -Llists -o lib.so
same "$(exports_of lib.so)" far
echo '{ global: near; local: *; };' >versions
"$LD_GNU" -shared lib.o --version-script versions -Llists -o lib.so
same "$(exports_of lib.so)" near
link lib.o -x c - -Wl,--dynamic-list=dynamic -Llists -o main <<<'int main(void) {}'
same "$(exports_of main)" listed
rejects 1 -shared lib.o --version-script gone -Llists
has err.txt 'gone: no such file'

for pair in maps:maps/lib.so.map %:out/lib.so.map %.txt:out/lib.so.txt; do
  "$LD_GNU" -shared lib.o -Map="${pair%:*}" -o out/lib.so
  has "${pair#*:}" 'lib\.o'
done
