# An image and its debug file appear together or not at all, and are the same from any folder and at any thread count.
source "$ACCEPTANCE/support/debug-file.bash"
box_source
for kind in "${DWARF_KINDS[@]}"; do (
  read -r format flag library debug <<<"$kind"
  echo "kind $kind" >&2
  mkdir -p "$format"/{first,second/symbols,stripped}
  cd "$format"
  cc_for "$format" -g "$flag" -fvisibility=hidden ../box.c -o box.o
  split() { library_for "$format" "$1" "$home/box.o" --export run --debug-file "${@:2}"; }
  home=$PWD
  (cd first; split "$library" "$debug" --threads 1)
  split "$home/second/$library" "second/symbols/$debug" --threads 4
  cmp {first,second}/"$library"
  diff -r "first/$debug" "second/symbols/$debug"

  # --strip takes the symbols from the image alone.
  split "stripped/$library" "stripped/$debug" --strip all
  lacks "stripped/$library" area surface
  grep -rq surface "stripped/$debug"
  for file in "first/$library" $(find "stripped/$debug" -type f ! -name Info.plist); do
    llvm-nm "$file" >symbols.txt
    has symbols.txt 'area$'
  done
  [[ $format == macho ]] || cmp {first,stripped}/"$debug"

  # The id follows the debug information too.
  id=$(build_id "$format" "first/$library")
  sed s/surface/product/ ../box.c >box.c
  cc_for "$format" -g "$flag" -fvisibility=hidden box.c -o box.o
  before=$(snapshot first)
  refused 1 missing -- split "first/$library" "first/$debug" --export missing
  refused 3 nowhere -- split "first/$library" "nowhere/$debug"
  refused 3 nowhere -- split "nowhere/$library" "first/$debug"
  refused 1 'two products' -- split "first/$library" "first/$library"
  refused 1 'both an input' -- split "first/$library" box.o
  refused 1 'no name' -- split "first/$library" -
  same "$(snapshot first)" "$before"
  split "first/$library" "first/$debug" --carrier build.json
  [[ $(build_id "$format" "first/$library") != "$id" ]] || fail 'two builds have one id'
  grep -rq product "first/$debug"
  same "$(find first -name '.downhaul-*')" ''

  "$DOWNHAUL" verify build.json
  same "$(jq -r '.artifacts[] | select(.path | startswith("native/")) | "\(.sha256)  first/\(.path[7:])"' build.json | sort)" \
    "$(snapshot first | sort)"
  json build.json '[.plan.debug_file, .exports[0].status]' "[\"$debug\",\"admitted\"]"
) done

cc_for macho -g box.c -o box.o
refused 1 --build-id -- library_for macho box.dylib box.o --debug-file box.dylib.dSYM --build-id none
