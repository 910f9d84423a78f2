# With the manual's line, bash completes commands, flags and targets. The other shells get a script too.
source "$ACCEPTANCE/support/installing.bash"
as_installed
follow 'source <(downhaul completions'

# offers EXPECTED WORD...: what a tab after the last word offers.
offers() {
  COMP_WORDS=(downhaul "${@:2}") COMP_CWORD=$(($# - 1))
  [[ $(complete -p downhaul) =~ -F\ ([^ ]+) ]]
  "${BASH_REMATCH[1]}" downhaul "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  same "${COMPREPLY[*]}" "$1"
}
offers 'dump diff' d
offers --interface link --int
offers 'darwin-aarch64 darwin-x86_64' link -t dar
offers 'shared static' link -k s

for shell in zsh fish powershell elvish; do
  exits 0 downhaul completions $shell
  has out.txt compress-debug-sections
done
refused 1 teletype bash -- downhaul completions teletype
