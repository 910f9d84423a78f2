# A setting that means nothing for an archive or an object is refused or warned of by name. An archive has a map.
source "$ACCEPTANCE/support/products.bash"
objects
for pair in elf.o:linux-x86_64 coff.o:windows-x86_64 macho.o:darwin-aarch64 wasm.o:freestanding-wasm32; do
  archive() { "$DOWNHAUL" link "${pair%:*}" -t "${pair#*:}" -k static -o lib.a "$@"; }
  exits 0 archive --map lib.map
  lacks err.txt .
  has lib.map " ${pair%:*}\$" ' _?add$'
  refused 1 --interface -- archive --interface stub
  exits 0 archive --entry add --keep add --name other --rpath /opt --tls any
  has err.txt 'warning: --'{entry,keep,name,rpath,tls}' has no effect on an archive'
  same "$(wc -l <err.txt)" 5
done
exits 0 linux elf.o -k static -o lib.a --compress-debug-sections zlib
has err.txt 'warning: --compress-debug-sections has no effect on an archive'

for target in {linux,windows,darwin}-x86_64; do
  object() { "$DOWNHAUL" link "$ACCEPTANCE/support/neutral-x86_64.json" -t $target -k object -o module.o "$@"; }
  refused 1 --interface -- object --interface stub
  exits 0 object --name other --rpath /opt --tls any
  has err.txt 'warning: --'{name,rpath,tls}' has no effect on an object'
done
exits 0 object --map object.map
has err.txt 'warning: --map'
absent stub object.map
