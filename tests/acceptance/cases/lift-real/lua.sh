# Lua from gcc for Linux, RISC-V and Windows, and from clang for macOS, runs a script when it is lifted whole.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/cross.bash"
source "$ACCEPTANCE/support/pe.bash"
source "$ACCEPTANCE/support/macho.bash"
src=$(lua_source)
lua_main
arch=x86_64
objects=$(cached elf-lua-5.4.9 gcc -g -O1 -fPIC -DLUA_USE_LINUX -c "$src"/*.c)
lift_all "$objects"/*.o
cross -I"$src" main.c lifted/*.json -lm -o main
exits 0 ./main
same "$(<out.txt)" "$LUA_RESULT"

arch=riscv64
objects=$(lua_from gcc-riscv64 riscv64-linux-gnu-gcc)
lift_all "$objects"/*.o
cross -I"$src" main.c lifted/*.json -lm -o main
exits 0 emulated ./main
same "$(<out.txt)" "$LUA_RESULT"

objects=$(cached pe-lua-5.4.9 x86_64-w64-mingw32-gcc -O1 -g -DLUA_BUILD_AS_DLL -c "$src"/l*.c)
lift_all "$objects"/*.o
mingw_gcc -I"$src" main.c lifted/*.json -o main.exe
under_wine wine main.exe
same "$(<out.txt)" "$LUA_RESULT"

cat >main.c <<'END'
#include <lauxlib.h>
#include <lualib.h>
int main(int argc, char **argv) { lua_State *L = luaL_newstate(); luaL_openlibs(L); return luaL_dostring(L, argv[1]); }
END
for t in $ARCHS; do
  target $t
  objects=$(lua_objects)
  lift_all "$objects"/*.o
  compile -I"$src" main.c
  program main main.o lifted/*.json
  prints 'a,b false 3.5' main 'local t = {"b", "a"} table.sort(t) print(table.concat(t, ",") .. " " .. tostring(pcall(error)) .. " " .. 7 / 2)'
done
