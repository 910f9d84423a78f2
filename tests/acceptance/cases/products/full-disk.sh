# A disk that fills, at a link's first write or its last, exits 3, and leaves no new file and the earlier ones whole.
source "$ACCEPTANCE/support/products.bash"
objects
folders
for link in "${LINKS[@]}"; do
  echo "$link"
  strace -f -qq -o writes.txt -e trace=pwrite64 "$DOWNHAUL" $(fill "$link" first second)
  refused 3 'new/(first|second): No space left' -- tampered pwrite64 error=ENOSPC $(fill "$link" new/{first,second})
  refused 3 'old/(first|second): No space left' -- \
    tampered pwrite64 error=ENOSPC:when="$(wc -l <writes.txt)" $(fill "$link" old/{first,second})
  untouched
done

linux elf.o -k shared -o lib.so
refused 3 'No space left' -- tampered pwrite64 error=ENOSPC header lib.so -o old/first
refused 3 'No space left' -- tampered pwrite64 error=ENOSPC dump lib.so --rewrite new/first
untouched
