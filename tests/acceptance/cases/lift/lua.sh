# Lua, optimised by clang and lifted, runs and exports the same, with the same lines, inlined calls and nearly all its variables.
source "$ACCEPTANCE/support/lift.bash"
source "$ACCEPTANCE/support/neutral.bash"
objects=$(lua_from clang-x86_64 clang)
lift_all "$objects"/*.o
"$DOWNHAUL" link "$objects"/*.o -o native.so -t linux-x86_64 -k shared --no-gc-sections
"$DOWNHAUL" link lifted/*.json -o lifted.so -t linux-x86_64 -k shared --no-gc-sections
same "$(dynamic_names lifted.so)" "$(dynamic_names native.so)"
lua_main
gcc -g -I"$(lua_source)" main.c lifted.so -Wl,--no-as-needed -lm -Wl,-rpath,'$ORIGIN' -o main
exits 0 ./main
same "$(<out.txt)" "$LUA_RESULT"

same_lines native.so lifted.so "$objects"/*.o
keeps_variables native.so lifted.so
under_gdb x86_64 ./main 'break luaL_checknumber' continue backtrace 'print L->nci > 0' 'ptype struct CallInfo'
has gdb.txt 'luaV_execute .*lvm\.c:[0-9]+' 'lua_pcallk .*lapi\.c:[0-9]+' ' main .*main\.c:6' '^\$1 = 1$' 'struct CallInfo \*previous;'
