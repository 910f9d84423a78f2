# gcc -pg finds the end of the code, --export-all is --export-all-symbols, and a .def file gives sections their access.
source "$ACCEPTANCE/support/pe.bash"
echo 'int puts(const char *); int main(void) { return puts("ok") < 0; }' >main.c
mingw_gcc -pg main.c -o main.exe
prints ok main.exe
[[ -s gmon.out ]]
same "$(llvm-nm -n main.exe | awk '$2 ~ /[Tt]/ { last = $1 } END { print last }')" "$(llvm-nm main.exe | awk '$3 == "etext" { print $1 }')"

echo '__attribute__((section(".counts"))) int count = 1; int get(void) { return count; }' >count.c
printf '%s\n' SECTIONS '  .counts READ WRITE shared' EXPORTS get >count.def
mingw_gcc -shared count.c count.def -Wl,--export-all -o count.dll
same "$(exported count.dll)" 'count get'
llvm-readobj --sections count.dll | sed -n '/Name: .counts/,/}/p' >section.txt
has section.txt MEM_READ MEM_WRITE MEM_SHARED
