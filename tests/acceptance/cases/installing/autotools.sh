# With the manual's lines, configure takes downhaul for GNU ld, and libtool builds shared libraries and, with clang, DLLs.
source "$ACCEPTANCE/support/installing.bash"
as_installed
project
cat >configure.ac <<'END'
AC_INIT([answer], [1])
AM_INIT_AUTOMAKE([foreign no-dependencies])
LT_INIT([disable-static win32-dll])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
END
cat >Makefile.am <<'END'
lib_LTLIBRARIES = libanswer.la
libanswer_la_SOURCES = answer.c
libanswer_la_LDFLAGS = -version-info 1 -no-undefined -export-symbols-regex '^answer'
bin_PROGRAMS = main
main_LDADD = libanswer.la
END
autoreconf --install # With libtoolize and automake.
recognised() { has configure.txt "linker \($LINKERS/ld\) is GNU ld\.\.\. yes" 'to build shared libraries\.\.\. yes'; }

follow './configure CC=' >configure.txt
recognised
make
built .libs/libanswer.so .libs/main

make distclean
follow './configure --host x86_64-w64-mingw32' >configure.txt
recognised
make libanswer.la LDFLAGS=-Wl,-v >make.txt
has make.txt '^downhaul v'
"$DOWNHAUL" exports .libs/libanswer-1.dll --json >exports.json
json exports.json '[.exports[].name]' '["answer"]'
