# A DLL's ordinals may shift as exports are added, but only where nobody chose them.
source "$ACCEPTANCE/support/program.bash"
echo 'int seal(void) { return 0; } int hash(void) { return 1; } int wipe(void) { return 2; }' >foo.c
x86_64-w64-mingw32-gcc -g -c foo.c -o foo.o
# release NAME LINE...
release() {
  mkdir "$1"
  printf '%s\n' EXPORTS "${@:2}" >"$1/foo.def"
  "$DOWNHAUL" link foo.o -o "$1/foo.dll" -t windows-x86_64 --env gnu -k shared --def "$1/foo.def" --interface "$1/foo.lib" --carrier "$1/build.json"
}
gate() { exits "$1" "$DOWNHAUL" diff "$2/build.json" "$3/build.json" --exit-code --json; }
release old seal
release new seal hash
echo 'int seal(void); int main(void) { return seal(); }' >main.c
x86_64-w64-mingw32-gcc main.c old/foo.lib -o new/main.exe
exits 0 wine new/main.exe
gate 0 old new
delta exports '+hash ~seal'
json out.txt '[.breaking, (.differences[] | .verdict)]' '[false,"compatible","compatible"]'

release fifth 'seal @5'
release swapped 'seal @1' 'hash @2'
release unnamed seal 'wipe @9 NONAME'
release unnamed-more seal hash 'wipe @9 NONAME'
gate 1 fifth new
gate 1 old fifth
gate 1 swapped new
gate 0 old swapped
gate 0 unnamed unnamed-more
