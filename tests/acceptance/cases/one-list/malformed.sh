# A malformed attribute, version or list exits 1 with its file and line, whether or not the format has versions.
source "$ACCEPTANCE/support/exports.bash"
echo 'int seal(void) { return 42; } int hash(void) { return 3; }' >lib.c
for format in elf coff macho wasm; do
  cc_for $format lib.c
  while read -r line; do
    printf '%s\n' 'VERSION 1.0' 'EXPORTS hash @1 SINCE=V1' "$line" seal >lib.def
    refused 1 'lib\.def:3' -- library_for $format lib.dll lib.o --def lib.def
  done <<'END'
seal SINCE
seal SINCE=
seal SINCE V1
seal SINCE==V1
seal SINCE=""
seal SINCE=V@1
seal SINCE=“V1”
seal SINSE=FOO_1.0
seal sinse=FOO_1.0
seal VERSIONED=FOO_1.0
seal DATAA
seal until=V1.0
seal SINCE:V1
seal SINCE=V1,V2
seal SINCE=V 1
seal # a comment
seal SINCE=V2 COMPAT=V1
SINCE=V2
EXPORTS COMPAT
hash SINCE=V2
hash=seal COMPAT=V1
hash=seal
seal @1
seal NONAME
VERSION 1.x
VERSION 1.0.0.0
VERSION 1.1
END
done

printf '%s\n' 'VERSION 1.0' EXPORTS seal >one.def
printf '%s\n' EXPORTS hash 'VERSION 1.1' >two.def
refused 1 'two\.def:3: one\.def:1 states another VERSION' -- library_for wasm lib.dll lib.o --def one.def --def two.def
