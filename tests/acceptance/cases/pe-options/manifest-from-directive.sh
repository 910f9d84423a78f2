# A dependency that an object states is written to the manifest beside the image, as one on the command line is.
source "$ACCEPTANCE/support/pe.bash"
cat >main.c <<'END'
#pragma comment(linker, "\"/manifestdependency:type='win32' name='Example.Widgets' version='6.0.0.0'\"")
int mainCRTStartup(void) { return 0; }
END
msvc_cc main.c
"$LD_MSVC" main.obj /subsystem:console /out:main.exe
[[ -f main.exe.manifest ]] || fail 'no manifest was written'
has main.exe.manifest 'Example\.Widgets'
rm main.exe.manifest

"$LD_MSVC" main.obj /subsystem:console /out:main.exe /manifest:no
[[ ! -e main.exe.manifest ]] || fail '/MANIFEST:NO wrote a manifest'

# Where nobody expects a second file, it is embedded.
"$DOWNHAUL" link main.obj -o own.exe -t windows-x86_64 -k bin
"$LD_GNU" -m i386pep main.obj -o gnu.exe
for image in own.exe gnu.exe; do has $image 'Example\.Widgets'; done
