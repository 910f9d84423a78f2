# Objective-C metadata is kept, has one image record, and is taken from archives under -ObjC.
source "$ACCEPTANCE/support/macho.bash"
cat >libobjc.tbd <<'END'
--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos ]
install-name: /usr/lib/libobjc.A.dylib
exports:
  - targets: [ x86_64-macos, arm64-macos ]
    symbols: [ _objc_msgSend, __objc_empty_cache ]
    objc-classes: [ NSObject ]
...
END
echo '__attribute__((objc_root_class)) @interface NSObject @end @interface Thing : NSObject - (int)size; @end' >thing.h
printf '#include "thing.h"\n@implementation Thing - (int)size { return 1; } @end\nint ask(Thing *t) { return [t size]; }\n' >thing.m
printf '#include "thing.h"\n@implementation NSObject (More) - (int)more { return 2; } @end\n' >more.m
# Each metadata section's name and size.
metadata() { llvm-objdump -h "$1" | awk '$2 ~ /^__objc_(classlist|catlist|imageinfo|methname|data)/ { print $2, $3 }' | sort; }
for t in $ARCHS; do
  target $t
  compile thing.m more.m
  llvm-libtool-darwin -static more.o -o libmore.a
  dylib ours.dylib -no_fixup_chains thing.o -L. -lmore -lobjc -ObjC -dead_strip
  apple_dylib theirs.dylib thing.o -L. -lmore -lobjc -ObjC -dead_strip
  same "$(metadata ours.dylib)" "$(metadata theirs.dylib)"
  llvm-objdump --macho --objc-meta-data ours.dylib >metadata.txt
  has metadata.txt __objc_catlist ' Thing$'
done

# A selector's stub passes that selector on.
echo 'int objc_msgSend(void *self, const char *selector) { return selector[1]; }' >runtime.c
echo 'int send(void *) __asm__("_objc_msgSend$size"); int ask(void) { return send(0); }' >ask.c
for t in $ARCHS; do
  target $t
  compile -w runtime.c ask.c
  dylib libruntime.dylib runtime.o
  dylib libask.dylib ask.o libruntime.dylib -rpath @loader_path -dead_strip
  prints 105 libask.dylib _ask
done
