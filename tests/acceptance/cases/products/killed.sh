# A link that is killed while it writes changes nothing. Killed between two renames, it leaves each product whole.
source "$ACCEPTANCE/support/products.bash"
objects
for link in "${LINKS[@]}"; do
  echo "$link"
  folders
  strace -f -qq -o calls.txt -e trace=pwrite64,linkat "$DOWNHAUL" $(fill "$link" first second)
  exits 137 tampered pwrite64 signal=KILL:when="$(grep -c pwrite64 calls.txt)" $(fill "$link" old/{first,second})
  # Only a file system that has nameless files is sure to be left with no unfinished one.
  grep -q 'linkat.*/proc/self/fd' calls.txt || rm old/.downhaul-*
  untouched

  exits 137 tampered /^rename signal=KILL:when=2 $(fill "$link" old/{first,second})
  same "$(<old/first)" 'the earlier output'
  cmp second old/second
done
