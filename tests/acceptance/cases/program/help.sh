# Every command has a page, from `help COMMAND` and from -h, that names its options and gives an example.
source "$ACCEPTANCE/support/program.bash"
exits 0 "$DOWNHAUL" -h
has out.txt link dump formats targets exports header verify diff

page() {
  exits 0 "$DOWNHAUL" help "$1"
  has out.txt "$@"
  has out.txt '^Examples?:' "downhaul $1"
  cp out.txt "$1.page"
  exits 0 "$DOWNHAUL" "$1" -h
  has out.txt "$@"
}
page link '-o\b' '-t\b' '-k\b' --env --format --linkage --entry --keep gc-sections --name --rpath --map --threads \
  --export --def --export-scope --library-version --interface --tls --layout --carrier --max-bytes --compress-debug-sections --require-timing-mode
page dump --format-only --json --decode --rewrite
page completions bash
page formats
page targets
page exports --json
page header '-o\b' --json
page verify --json
page diff --json --exit-code
same "$(sha256sum ./*.page | cut -d' ' -f1 | sort -u | wc -l)" 9

refused 1 frobnicate -- "$DOWNHAUL" help frobnicate
