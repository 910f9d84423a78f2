# Each dialect takes the members that its own linker would: GNU ld reads from left to right, and link.exe its objects first.
source "$ACCEPTANCE/support/pe.bash"
echo 'int checksum(void) { return 1; }' >old.c
echo 'int parse(void) { return 0; }' >parse.c
echo 'int checksum(void) { return 2; }' >new.c
echo 'int checksum(void); int pack(void) { return checksum(); }' >pack.c
echo 'int parse(void), pack(void); int start(void) { return parse() + pack(); }' >both.c
echo 'int checksum(void); int start(void) { return checksum(); }' >direct.c
echo '#pragma comment(lib, "new")' >default.c
msvc_cc ./*.c
llvm-ar rcs parse.lib parse.obj old.obj
llvm-ar rcs pack.lib pack.obj new.obj
llvm-ar rcs alone.lib pack.obj
llvm-ar rcs new.lib new.obj
member() { grep -oE '(old|new)\.obj' "$1" | sort -u | xargs; }
link() { "$LD_MSVC" /entry:start /out:main.exe /map:main.map "$@"; member main.map; }
# gnu INPUT...: prints the member, which is the one that GNU ld takes.
gnu() {
  "$LD_GNU" -m i386pep -e start -o main.exe -Map main.map "$@"
  x86_64-w64-mingw32-ld -e start -o judge.exe -Map judge.map "$@"
  same "$(member main.map)" "$(member judge.map)"
  member main.map
}

# A member's need is met from its own library first, and then from those that follow.
same "$(link both.obj parse.lib pack.lib) $(gnu both.obj parse.lib pack.lib)" 'new.obj new.obj'
same "$(link both.obj parse.lib alone.lib new.lib) $(gnu both.obj parse.lib alone.lib new.lib)" 'new.obj new.obj'
same "$(link both.obj default.obj parse.lib alone.lib)" new.obj
same "$(link both.obj parse.lib alone.lib)" old.obj
same "$(link parse.lib direct.obj new.lib) $(gnu parse.lib direct.obj new.lib)" 'old.obj new.obj'
