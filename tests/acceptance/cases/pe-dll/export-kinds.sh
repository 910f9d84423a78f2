# DATA and CONSTANT reach the import library, and an option that would cut an export's name is refused by name.
source "$ACCEPTANCE/support/pe.bash"
printf '%s\n' .text '.globl table, "fast@@8"' 'table: .long 1' '"fast@@8": ret' .data '.globl old' 'old: .long 2' >lib.s
msvc_cc lib.s
printf '%s\n' EXPORTS 'table DATA' 'old CONSTANT' >lib.def
"$LD_MSVC" /dll /noentry lib.obj /def:lib.def /out:lib.dll
same "$(llvm-readobj lib.lib | awk '$1 == "Type:" || $1 == "Symbol:" { print $2 }' | xargs)" 'const __imp_old old data __imp_table'

"$LD_GNU" -m i386pep -shared lib.obj lib.def --kill-at -o plain.dll
exits 2 "$LD_GNU" -m i386pep -shared lib.obj --kill-at -o cut.dll
has err.txt '--kill-at.*fast@@8'

: >empty.def
refuses "$LD_GNU" -m i386pep -shared lib.obj empty.def -o empty.dll
has err.txt 'empty\.def.*empty'
