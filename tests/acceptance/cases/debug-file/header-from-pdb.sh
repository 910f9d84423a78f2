# header and diff take an export's types from a PDB as they do from DWARF, and only from the DLL's own PDB.
source "$ACCEPTANCE/support/pdb.bash"
cat >api.h <<'END'
typedef enum { LOW = -1, HIGH = 7 } Level;
enum Unused { UNUSED = 1 };
struct Handle;
struct Value {
  char tag;
  union { long long whole; struct { short low, high; }; char text[9]; };
  unsigned ready : 1, count : 7;
  struct { float x, y; } at;
  const struct Value *next;
  int (*visit)(struct Value *, ...);
  int grid[2][3];
};
END
cat >lib.c <<'END'
#include "api.h"
#define API __declspec(dllexport)
int _fltused;
struct Handle { HIDDEN secret; };
enum Unused unused;
API const unsigned long limits[2] = {1, 2};
API Level weigh(const struct Value *value, double scale) { return value->tag * scale; }
API struct Handle *reopen(struct Handle *restrict handle) { handle->secret++; return handle; }
API int as_signed(int number) { return number; }
API unsigned as_unsigned(unsigned bits) { return bits; }
API void nothing(void) {}
API int __vectorcall other(int number) { return number + 1; }
END
# build FOLDER LINKER [OPTION]...
build() {
  mkdir -p "$1"
  cv_cc -O1 -ffunction-sections -w -DHIDDEN=int lib.c "${@:3}"
  "$2" /dll /noentry /debug /opt:icf lib.obj /export:renamed=weigh "/out:$1/lib.dll"
}
prototypes() { "$DOWNHAUL" header --json "$@" | jq -r '.exports[] | .prototype // .reason'; }

msvc_cc -O1 -w -DHIDDEN=int -gdwarf lib.c
lld-link /dll /noentry /debug:dwarf lib.obj /export:renamed=weigh /out:dwarf.dll
prototypes dwarf.dll >dwarf.txt
has dwarf.txt 'Level weigh\(const struct Value \*value, double scale\)' 'unsigned int as_unsigned\(unsigned int bits\)'
for linker in lld-link "$LD_MSVC"; do
  build old "$linker"
  prototypes old/lib.dll >pdb.txt
  diff dwarf.txt pdb.txt
  "$DOWNHAUL" header old/lib.dll >made.h
  printf '%s\n' '#include "made.h"' '_Static_assert(__builtin_offsetof(struct Value, high) == 10 && LOW == -1, "");' >client.c
  msvc_cc -fsyntax-only client.c
done

# Only what the public header declares belongs to the interface.
build new "$LD_MSVC" -UHIDDEN -DHIDDEN=short
"$DOWNHAUL" diff old/lib.dll new/lib.dll >diff.txt || true
has diff.txt 'breaking' 'struct Handle'
"$DOWNHAUL" diff old/lib.dll new/lib.dll --public api.h >diff.txt || true
lacks diff.txt breaking Handle
sed -i 's/UNUSED = 1/UNUSED = 2/' api.h
build new "$LD_MSVC"
"$DOWNHAUL" diff old/lib.dll new/lib.dll --public api.h >diff.txt || true
has diff.txt UNUSED

mv old/lib.pdb kept.pdb
same "$(prototypes old/lib.dll --debug-file kept.pdb)" "$(<dwarf.txt)"
cp new/lib.pdb old
"$DOWNHAUL" header old/lib.dll >made.h 2>err.txt
has err.txt "lib\.pdb.*another build's"
exits 1 "$DOWNHAUL" header old/lib.dll --debug-file new/lib.pdb
has err.txt 'not the debug file of this build'
head -c 5000 kept.pdb >old/lib.pdb
exits 1 "$DOWNHAUL" header old/lib.dll
has err.txt 'old/lib\.pdb: '

# DWARF in the image and the PDB each describe their own objects. Two files' different structs of one name stay incomplete.
echo 'struct Config { int a; }; __declspec(dllexport) int one(struct Config *config) { return config->a; }' >one.c
echo 'struct Config { char b[8]; }; __declspec(dllexport) int two(struct Config *config) { return config->b[1]; }' >two.c
echo '__declspec(dllexport) long three(short n) { return n; }' >three.c
cv_cc one.c two.c
msvc_cc -gdwarf three.c
"$DOWNHAUL" link one.obj two.obj three.obj -t windows-x86_64 -k shared -o mixed.dll --debug-file mixed.pdb --export-scope visible
"$DOWNHAUL" header mixed.dll >made.h
has made.h 'int one\(struct Config \*config\)' 'long three\(short n\)'
lacks made.h 'struct Config \{'

# A class's bases and virtual functions are compared, under its methods' mangled names.
for order in 'virtual int a(); virtual int b();' 'virtual int b(); virtual int a();'; do
  printf '%s\n' "namespace ns { struct Base { $order }; struct Shape : Base { int n; __declspec(dllexport) int area(); }; }" \
    'int ns::Shape::area() { return n; }' >shape.cpp
  cv_cc -fstandalone-debug shape.cpp
  lld-link /dll /noentry /debug shape.obj "/out:${order:12:1}.dll"
done
"$DOWNHAUL" diff a.dll b.dll >diff.txt || true
has diff.txt 'through struct Base' '\+ virtual int b.*in slot 0'
