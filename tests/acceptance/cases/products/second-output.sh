# A link that cannot make one of its products exits 3, and leaves no new file and the earlier ones whole.
source "$ACCEPTANCE/support/products.bash"
objects
folders
ln -s /dev/full full
for link in "${LINKS[@]}"; do
  echo "$link"
  for folder in new old; do
    refused 3 gone/second -- "$DOWNHAUL" $(fill "$link" $folder/first gone/second)
    refused 3 'full: No space left' -- "$DOWNHAUL" $(fill "$link" $folder/first full)
    refused 3 'full: No space left' -- "$DOWNHAUL" $(fill "$link" full $folder/second)
    for rename in 1 2; do
      refused 3 $folder/ -- tampered /^rename error=EACCES:when=$rename $(fill "$link" $folder/{first,second})
    done
    untouched
  done
  "$DOWNHAUL" $(fill "$link" old/{first,second})
  same "$(ls -A old)" $'first\nsecond'
  folders
done
