# A device, a pipe or a descriptor is written to, and never replaced. The path - is standard output.
source "$ACCEPTANCE/support/products.bash"
objects
mkdir dev file
# A link that wrongly replaced these would do the machine no harm.
ln -s /dev/null dev/alias
{ mknod dev/null c 1 3 && : >dev/null; } || ln -sf /dev/null dev/null
mkfifo dev/pipe
echo 'LIBRARY lib.dll' >lib.def
devices() { stat -c '%n %F %i %a' dev/*; ls -A dev; }
devices >before.txt

for link in "${LINKS[@]}"; do
  echo "$link"
  "$DOWNHAUL" $(fill "$link" dev/null dev/alias)
  "$DOWNHAUL" $(fill "$link" dev/null dev/null)

  # A library holds its own file's name, unless it is given one.
  case $link in
    link*shared*) link+=' --name lib' ;;
    *.o\ /export*) link+=' /def:lib.def' ;;
    *i386pep*) link+=' lib.def' ;;
  esac
  for name in pipe 1 -; do "$DOWNHAUL" $(fill "$link" file/$name second); done
  timeout 60 cat dev/pipe >piped &
  "$DOWNHAUL" $(fill "$link" dev/pipe second)
  wait $!
  cmp piped file/pipe
  echo 'an earlier line' | tee logged >line
  "$DOWNHAUL" $(fill "$link" /dev/fd/1 second) >>logged
  cat line file/1 | cmp - logged
  "$DOWNHAUL" $(fill "$link" - second) | cmp - file/-
done

"$LD_MSVC" /dll /noentry coff.o /export:add /map /manifest /out:dev/null
linux elf.o -k shared -o lib.so --map - >map.txt
has map.txt 'elf\.o'
"$DOWNHAUL" header lib.so -o dev/null
"$DOWNHAUL" header lib.so -o - >lib.h
has lib.h 'int add\(int n\);'
"$DOWNHAUL" dump lib.so --rewrite dev/null
"$DOWNHAUL" dump lib.so --rewrite - | cmp - lib.so
devices | diff before.txt -
absent ./-
