# Every option in the manual of Apple's ld64 is built, accepted or refused by name: none is unknown.
count=0
while read -r option; do
  "$LD_DARWIN" "-$option" 1 1 1 1 >out.txt 2>err.txt && fail "-$option linked files that are missing"
  lacks err.txt 'unknown option'
  count=$((count + 1))
done < <(awk '$1 == ".It" && $2 == "Fl" { print $3 ($4 == "Ns" ? "x" : "") }' \
  "$CACHE"/apple/share/man/man1/arm64-apple-darwin20*-ld-classic.1)
((count > 200)) || fail "the manual has only $count options"
