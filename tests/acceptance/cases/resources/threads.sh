# A link that asks for many threads runs on as many as there is room for, or as will start, and gives the same bytes.
source "$ACCEPTANCE/support/products.bash"
objects
"$LD_GNU" --threads=1 -shared elf.o -o expected.so
many=(-flavor gnu --threads=64 -shared elf.o -o lib.so)
for kilobytes in 2000000 2000000 2000000 1300000 800000 400000; do
  (ulimit -v $kilobytes; "$DOWNHAUL" "${many[@]}")
  cmp expected.so lib.so
  rm lib.so
done
for first_refused in 1 5; do
  strace -f -qq -o calls.txt -e trace=clone,clone3 -e inject=clone,clone3:error=EAGAIN:when=$first_refused+ \
    "$(program_path)" "${many[@]}"
  has calls.txt INJECTED
  cmp expected.so lib.so
  rm lib.so
done
