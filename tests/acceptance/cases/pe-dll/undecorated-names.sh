# The option /EXPORT, a .def file and /ENTRY may name a C++ function as its source does, if only one matches.
source "$ACCEPTANCE/support/pe.bash"
echo 'int Twice(int n) { return 2 * n; } int Start() { return 0; }' >lib.cpp
msvc_cc lib.cpp
"$LD_MSVC" /dll /noentry lib.obj /export:Twice /out:option.dll
same "$(exported option.dll)" Twice
printf 'EXPORTS\nTwice\n' >lib.def
"$LD_MSVC" /dll /noentry lib.obj /def:lib.def /out:file.dll
same "$(exported file.dll)" Twice
"$LD_MSVC" lib.obj /entry:Start /subsystem:console /out:main.exe

# It may lie in a library, and a client in C++ finds it by its decorated name.
llvm-lib /out:code.lib lib.obj
"$LD_MSVC" /dll /noentry code.lib /export:Twice /out:member.dll
echo 'int Twice(int); extern "C" int puts(const char *); int main() { puts(Twice(21) == 42 ? "ok" : "wrong"); }' >client.cpp
msvc_runtime
msvc_cc client.cpp
lld-link client.obj member.lib crt.lib
prints ok client.exe

echo 'int Twice(char c) { return 2 * c; }' >overload.cpp
msvc_cc overload.cpp
refuses "$LD_MSVC" /dll /noentry lib.obj overload.obj /export:Twice /out:both.dll
has err.txt 'Twice may mean'
