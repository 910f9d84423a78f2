# An export trie or a type that leads back to itself is refused by whatever reads it.
source "$ACCEPTANCE/support/limits.bash"
echo 'int answer(void) { return 42; }' >answer.c
cc_for macho answer.c
lld_darwin -dylib answer.o -o loop.dylib
# The root's one edge now leads to the root.
overwrite loop.dylib "0001$(hex_of _answer)00" 10 B 0
stopped 'loop\.dylib' trie -- link_for macho answer.o loop.dylib
for command in exports header dump; do stopped 'loop\.dylib' 'trie|export' -- "$DOWNHAUL" $command loop.dylib; done

echo "int $(printf '*%.0s' {1..200})deep;" >deep.c
gcc -g -shared -fPIC deep.c -o deep.so
stopped 'deep\.so' 'limit of 128' -- "$DOWNHAUL" header deep.so

# A pointer to itself.
echo 'int *loop;' >loop.c
gcc -g -S -dA -fPIC loop.c
at=$(sed -n 's/.*DIE (\(0x[0-9a-f]*\)) DW_TAG_pointer_type.*/\1/p' loop.s)
sed -i "/DW_TAG_pointer_type)\$/,/DW_AT_type/s/0x[0-9a-f]*\t# DW_AT_type/$at/" loop.s
gcc -shared loop.s -o loop.so
stopped 'loop\.so' 'limit of 128' -- "$DOWNHAUL" header loop.so
