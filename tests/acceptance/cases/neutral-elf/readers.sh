# binutils, elfutils, valgrind, Go and debugedit read a neutral object's lines, whether its paths are relative or absolute.
source "$ACCEPTANCE/support/neutral.bash"
cat >lines.go <<'END_OF_GO'
package main

import ("debug/dwarf"; "debug/elf"; "fmt"; "os"; "strconv")

func main() {
	file, _ := elf.Open(os.Args[1])
	address, _ := strconv.ParseUint(os.Args[2], 0, 64)
	data, _ := file.DWARF()
	unit, _ := data.Reader().SeekPC(address)
	lines, _ := data.LineReader(unit)
	var row dwarf.LineEntry
	lines.SeekPC(address, &row)
	fmt.Printf("%s:%d\n", row.File.Name, row.Line)
}
END_OF_GO
GOCACHE=$BUILD_FOLDER/go go build lines.go
echo 'int run(int *); int main(void) { run(__builtin_malloc(1) + 8); }' >client.c

for file in a.toy sub/a.toy /build/demo/a.toy /build/other/a.toy; do
  [[ $file == /* ]] && whole=$file || whole=/build/demo/$file
  framed x86_64 '[]' ".unit = {name: \"$file\", directory: \"/build/demo\"}
    | .lines = [{function: \"run\", file: \"$file\", rows: [{offset: 0, line: 7}]}]" <<<'mov (%rdi), %eax; ret'
  "$DOWNHAUL" link run.json -o librun.so -t linux-x86_64 -k shared
  run=$(dynamic_address librun.so run)
  same "$(addr2line -e librun.so "$run" 2>&1)" "$whole:7"
  same "$(eu-addr2line -Ae librun.so "$run" 2>&1)" "$whole:7"
  same "$(./lines librun.so "$run")" "$whole:7"
  same "$(readelf --debug-dump librun.so 2>&1 >/dev/null)" ''
  gcc client.c librun.so -Wl,-rpath,"$PWD" -o client
  valgrind -q --fullpath-after= ./client 2>valgrind.txt
  has valgrind.txt "run \($whole:7\)"
  same "$(debugedit -b /build -d /usr/src/debug librun.so 2>&1)" ''
  same "$(addr2line -e librun.so "$run")" "/usr/src/debug${whole#/build}:7"
done
