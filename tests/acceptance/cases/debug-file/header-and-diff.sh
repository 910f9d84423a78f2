# `header` and `diff` find each kind of debug file beside its library, or are told where it is; another build's is never used.
source "$ACCEPTANCE/support/debug-file.bash"
for kind in "${DWARF_KINDS[@]}"; do (
  read -r format flag library debug <<<"$kind"
  echo "kind $kind" >&2
  mkdir -p "$format"/{old,new,apart}
  cd "$format"
  for pair in old:int new:unsigned; do
    box_source "${pair#*:}"
    split_box "$format" "$flag" "${pair%:*}/$library" "${pair%:*}/$debug" --strip all
  done
  admits "old/$library" 'area origin run'
  has made.h '^    int width;'
  exits 1 "$DOWNHAUL" diff {old,new}/"$library" --exit-code
  has out.txt '\+ unsigned int width'

  mv "old/$debug" apart/old
  mv "new/$debug" apart/new
  exits 0 "$DOWNHAUL" header "old/$library" --debug-file apart/old
  cmp out.txt made.h
  exits 1 "$DOWNHAUL" diff {old,new}/"$library" --exit-code --debug-file apart/old --debug-file apart/new
  has out.txt '\+ unsigned int width'
  refused 1 twice -- "$DOWNHAUL" diff {old,new}/"$library" --debug-file apart/old
  refused 1 'apart/new.*not the debug file' -- "$DOWNHAUL" header "old/$library" --debug-file apart/new
  refused 1 gone -- "$DOWNHAUL" header "old/$library" --debug-file gone

  mv apart/new "old/$debug"
  exits 0 "$DOWNHAUL" header "old/$library"
  has err.txt "warning: .*$debug.*another build's"
  lacks out.txt width
) done

# The bundle that dsymutil makes serves too, once the objects are gone.
box_source
cc_for macho -g box.c -o box.o
lld_darwin -dylib box.o -o box.dylib
dsymutil box.dylib
rm box.o
admits box.dylib 'area origin run'
