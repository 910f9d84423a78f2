# A setting that means nothing for PE draws a warning that names it, and so does a library that comes out empty.
echo 'int f(void) { return 1; }' >lib.c
clang --target=x86_64-pc-windows-msvc -c lib.c
link() { exits 0 "$DOWNHAUL" link -t windows-x86_64 "$@"; }
link lib.o -k shared -o lib.dll
same "$(cat err.txt)" ''
for setting in '--rpath /opt/demo' '--tls any' '--isa x86-64-v2'; do
  link lib.o -k shared -o lib.dll $setting
  has err.txt "${setting% *}.* has no effect"
done
link lib.o -k static -o lib.a --entry f
has err.txt '--entry has no effect'
link lib.a -k shared -o lib.dll
has err.txt 'empty.*lib\.a.*--export'
link lib.o -k shared -o lib.dll --compress-debug-sections zlib
has err.txt lldb
exits 0 "$LD_GNU" -m i386pep lib.o -e f -E -o main.exe
has err.txt '--export-dynamic has no effect'
