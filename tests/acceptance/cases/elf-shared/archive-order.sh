# Groups, repeated archives, shared libraries and --as-needed have the members taken that GNU ld takes.
source "$ACCEPTANCE/support/gnu.bash"
# object NAME DEFINED USED...: writes NAME.o. A definition that starts with ? is weak.
object() {
  local name
  {
    echo ".globl from_$1; from_$1:"
    if [[ $2 == '?'* ]]; then echo ".weak ${2:1}; ${2:1}:"; else echo ".globl $2; $2:"; fi
    for name in "${@:3}"; do echo "call $name@PLT"; done
  } | as --noexecstack -o "$1.o"
}
archive() { ar rcs "$1.a" "${@:2}"; }
taken_by() { "$@" -o out && nm out | sed -n 's/.* T from_//p' | paste -sd' ' && readelf -d out | sed -n 's/.*NEEDED.* //p'; }
# takes OBJECTS ARG...: both linkers take just those, and record the same libraries.
takes() {
  local ours theirs
  ours=$(taken_by "$LD_GNU" "${@:2}")
  theirs=$(taken_by ld.bfd "${@:2}")
  same "$ours" "$theirs"
  same "${ours%%$'\n'*}" "$1"
}
object main _start b
object a a
object b b a
object c a
object weak '?b'
object late b
archive a a.o
archive b b.o
archive c c.o
archive ab a.o b.o
archive weak weak.o
echo 'GROUP(a.a b.a)' >group.ld
ld.bfd -shared a.o -o liba.so
ld.bfd -shared b.o -o libb.so
ld.bfd -shared c.o -o libc.so

takes 'b c main' main.o a.a b.a c.a
takes 'a b main' main.o --start-group a.a b.a --end-group c.a
takes 'b c main' main.o '-(' a.a '-)' '-(' b.a '-)' c.a
takes 'a b main' main.o group.ld c.a
takes 'a b main' main.o a.a b.a a.a c.a
takes 'a b main' main.o c.a ab.a c.a
takes 'late main weak' main.o weak.a late.o
takes 'c main' a.a main.o libb.so c.a
takes 'b main' main.o b.a liba.so c.a
takes 'b c main' main.o --as-needed liba.so b.a c.a
takes 'b main' main.o --as-needed liba.so b.a libc.so
takes 'b main' main.o --as-needed '-(' liba.so b.a '-)' c.a
takes 'late main' main.o late.o --as-needed libb.so a.a
takes 'a late main' main.o --as-needed libb.so late.o a.a

# What GNU ld leaves undefined reaches back, to a library before an archive.
same "$(taken_by "$LD_GNU" a.a c.a b.a main.o)" 'a b main'
same "$(taken_by "$LD_GNU" c.a ab.a main.o)" 'a b main'
same "$(taken_by "$LD_GNU" a.a --as-needed libc.so main.o b.o)" $'b main\n[libc.so]'
# No member is taken only to clash with a later object.
same "$(taken_by "$LD_GNU" main.o b.a late.o)" 'late main'
