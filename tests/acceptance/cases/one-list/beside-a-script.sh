# A list shares a link with a version script and .symver where they agree; where they do not, both places are named.
source "$ACCEPTANCE/support/exports.bash"
echo 'int seal_1(void) { return 1; } int seal(void) { return 42; } int hash(void) { return 3; } int helper;' >lib.c
cc_for elf -fPIC lib.c
printf '%s\n' EXPORTS 'seal SINCE=V1.10' 'seal=seal_1 COMPAT=V1.9' hash >lib.def
scripted() { printf '%s\n' "$@" >lib.map; "$LD_GNU" -shared lib.o --def lib.def --version-script lib.map -o lib.so; }

scripted 'V1.2 { hash; local: *; };'
same "$(versioned_names lib.so)" 'hash@@V1.2 seal@@V1.10 seal@V1.9'
same "$(readelf -V lib.so | awk '/Name: V|Parent/ { print $NF }' | paste -sd' ')" 'V1.2 V1.9 V1.2 V1.10 V1.9'
scripted 'V1.9 { seal; *; };' 'V1.10 { seal; } V1.9;'
same "$(versioned_names lib.so)" 'hash@@V1.9 seal@@V1.10 seal@V1.9'
scripted '{ global: seal; hash; local: *; };'
same "$(versioned_names lib.so)" 'hash seal@@V1.10 seal@V1.9'

refused 1 'lib\.def:2' 'lib\.map:2' V2 -- scripted 'V2 {' 'seal; };'
refused 1 'lib\.def:4' 'lib\.map:2' local -- scripted '{ local:' 'hash; };'
refused 1 'lib\.def' 'lib\.map:2' helper -- scripted 'V2 {' 'helper; };'
sed -i 's/ SINCE.*//' lib.def
refused 1 'lib\.def:3' 'lib\.map:1' -- scripted 'V1.9 { seal; };'

echo '__asm__(".symver seal_1, seal@V1; .symver seal_2, seal@@V2; .symver gone_1, gone@V1; .symver hash_1, hash@V1");
  int seal_1(void) { return 1; } int seal_2(void) { return 2; } int gone_1(void) { return 3; } int hash_1(void) { return 4; }' >old.c
gcc -fPIC -c old.c
listed() { printf '%s\n' EXPORTS "$@" >lib.def; library_for elf lib.so old.o --def lib.def; }
listed 'seal SINCE=V2' 'gone COMPAT=V1'
same "$(versioned_names lib.so)" 'gone@V1 seal@@V2 seal@V1'
refused 1 'lib\.def:2' 'old\.o' -- listed 'seal SINCE=V3' 'gone COMPAT=V1' 'gone=gone_1 COMPAT=V2'
refused 1 'lib\.def:3' 'old\.o' -- listed 'seal SINCE=V2' 'seal=gone_1 COMPAT=V1'
