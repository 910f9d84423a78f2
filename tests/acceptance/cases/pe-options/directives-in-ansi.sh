# Directives with no byte order mark are in the ANSI code page, so a byte that is not UTF-8 does not stop a link.
source "$ACCEPTANCE/support/pe.bash"
cat >note.s <<'END'
.section .drectve, "yn"
.ascii " /FAILIFMISMATCH:\"folder=caf\351\" /EXPORT:one "
END
echo 'int one(void) { return 1; }' >lib.c
msvc_cc note.s lib.c
"$LD_MSVC" /dll /noentry lib.obj note.obj /out:lib.dll
same "$(exported lib.dll)" one

sed 's/351/350/; s, /EXPORT:one,,' note.s >other.s
msvc_cc other.s
refuses "$LD_MSVC" /dll /noentry lib.obj note.obj other.obj /out:lib.dll
has err.txt café cafè
