# Shared by the cases that link for other processors. $arch is aarch64 or riscv64.
# shellcheck disable=SC2154

# cross ARG...: gcc for that processor, with the linker under test.
cross() { "$arch-linux-gnu-gcc" -B"$LD_DIR" "$@"; }

# emulated ARG...: runs a program, which may use the C library.
emulated() { "qemu-$arch" -L "$(dirname "$("$arch-linux-gnu-gcc" -print-file-name=libc.so.6)")/.." "$@"; }

# assemble_for TRIPLE NAME [FLAG]... <SOURCE: writes NAME.o.
assemble_for() { clang --target="$1" -Wa,--noexecstack -c -x assembler - -o "$2.o" "${@:3}"; }
