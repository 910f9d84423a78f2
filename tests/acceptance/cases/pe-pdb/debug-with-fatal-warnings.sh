# A link with /DEBUG and /WX succeeds: a correct command line is not failed by a warning that the user can do nothing about.
source "$ACCEPTANCE/support/pe.bash"
echo '__declspec(dllexport) int f(void) { return 42; }' >lib.c
msvc_cc -g -gcodeview lib.c
"$LD_MSVC" /DLL /NOENTRY /DEBUG /WX lib.obj /OUT:lib.dll
same "$(exported lib.dll)" f
