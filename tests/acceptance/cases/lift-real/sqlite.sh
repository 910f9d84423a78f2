# SQLite, lifted whole from gcc for Linux and from clang for Windows, answers a query with the same exports, lines and variables.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/neutral.bash"
source "$ACCEPTANCE/support/pe.bash"
src=$(sqlite_source)
cat >main.c <<'END'
#include <stdio.h>
#include "sqlite3.h"
static int row(void *unused, int n, char **v, char **names) { return printf("%s %s\n", v[0], v[1]) < 0; }
int main(void) {
  sqlite3 *db;
  return sqlite3_open(":memory:", &db) || sqlite3_exec(db, "create table t(n integer primary key, s text);"
    "with recursive c(n) as (select 1 union all select n + 1 from c where n < 1000)"
    "insert into t select n, printf('row%04d', n) from c; create index i on t(s); select sum(n), max(s) from t", row, 0, 0);
}
END
objects=$(cached elf-sqlite-0.41.0 gcc -g -O0 -fPIC -ffunction-sections -fdata-sections -c "$src/sqlite3.c")
lift_all "$objects/sqlite3.o"
gcc -B"$LD_DIR" -shared "$objects/sqlite3.o" -lm -o native.so
gcc -B"$LD_DIR" -shared lifted/sqlite3.json -lm -o lifted.so
same "$(dynamic_names lifted.so)" "$(dynamic_names native.so)"
same_lines native.so lifted.so "$objects/sqlite3.o"
keeps_variables native.so lifted.so
gcc -I"$src" main.c ./lifted.so -o main
exits 0 ./main
same "$(<out.txt)" '500500 row1000'

objects=$(cached pe-sqlite-0.41.0 clang --target=x86_64-w64-mingw32 -O0 -g -ffunction-sections \
  '-DSQLITE_API=__declspec(dllexport)' -c "$src/sqlite3.c" -o sqlite3.o)
lift_all "$objects/sqlite3.o"
mingw_clang -shared lifted/sqlite3.json -o sqlite3.dll
mingw_clang -I"$src" main.c sqlite3.dll -o main.exe
prints '500500 row1000' main.exe
