# With the manual's line, meson takes downhaul for a GNU linker, and builds a library and a program with ninja.
source "$ACCEPTANCE/support/installing.bash"
as_installed
project
cat >meson.build <<'END'
project('answer', 'c')
script = '-Wl,--version-script=' + meson.current_source_dir() / 'answer.map'
assert(not meson.get_compiler('c').has_link_argument('-Wl,--frobnicate'))
flags = meson.get_compiler('c').get_supported_link_arguments(script)
executable('main', 'main.c', link_with: shared_library('answer', 'answer.c', soversion: 1, link_args: flags))
END
follow 'CC="gcc -B$LINKERS" meson' >setup.txt
version=$("$DOWNHAUL" --version)
has setup.txt "C linker for the host machine: .* ld\.bfd ${version#* }"
ninja -C build
built build/libanswer.so build/main
