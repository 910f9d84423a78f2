# `diff` fails for each version of an export that goes or changes, default or not, and passes where old clients still run.
source "$ACCEPTANCE/support/program.bash"
echo 'int f(int); int main(void) { return f(0); }' >main.c
# library NAME SCRIPT [TYPE:SYMBOL]...: each SYMBOL is a version of f that takes TYPE.
library() {
  local count=0 each
  mkdir "$1"
  echo "$2" >"$1/map"
  for each in "${@:3}"; do
    if [[ $each == *@* ]]; then
      echo "__attribute__((symver(\"${each#*:}\"))) int f_$((++count))(${each%:*} n) { return n; }"
    else
      echo "int f(${each%:*} n) { return n; }"
    fi
  done >"$1/lib.c"
  gcc -g -fPIC -shared "$1/lib.c" -Wl,--version-script="$1/map",-soname,libf.so -o "$1/libf.so"
}
# compare CODE OLD NEW EXPORTS VERSIONS
compare() {
  exits "$1" "$DOWNHAUL" diff "$2/libf.so" "$3/libf.so" --exit-code --json
  delta exports "$4"
  delta versions "$5"
}
two='V1 { global: f; local: *; }; V2 { global: f; } V1;'
library plain '{ global: f; local: *; };' int:f
library one 'V1 { global: f; local: *; };' int:f
library moved 'V2 { global: f; local: *; };' int:f
library both "$two" int:f@V1 long:f@@V2
library dropped 'V1 { local: *; }; V2 { global: f; } V1;' long:f@@V2
library altered "$two" short:f@V1 long:f@@V2
library retired 'V1 { local: *; }; V2 { global: f; } V1;' int:f@V2

compare 1 one moved '~f' '+f@V2 -f@V1'
compare 1 one plain '~f' '-f@V1'
compare 1 both dropped '~f' '-f@V1'
compare 1 both one '~f' '-f@V2 ~f@V1'
compare 1 both altered '~f' ''
compare 0 one both '' '+f@V2 ~f@V1'
compare 0 both both '' ''
# A client that asks for no version gets the first, or else the default.
compare 0 plain one '' '+f@V1'
compare 0 plain both '' '+f@V1 +f@V2'
compare 1 plain dropped '~f' '+f@V2'
compare 1 plain retired '~f' '+f@V2'

# The loader agrees.
gcc main.c one/libf.so -o one/main
gcc main.c plain/libf.so -o plain/main
LD_LIBRARY_PATH=both exits 0 one/main
LD_LIBRARY_PATH=moved exits 1 one/main
LD_LIBRARY_PATH=both exits 0 plain/main
LD_LIBRARY_PATH=retired exits 127 plain/main

exits 0 "$DOWNHAUL" diff both/libf.so altered/libf.so
has out.txt '~ f@V1' '\+ int f\(short n\);'
exits 0 "$DOWNHAUL" diff one/libf.so moved/libf.so
has out.txt '- version V1' '\+ f@V2'
