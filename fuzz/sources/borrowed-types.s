// An object whose types are shared in one of the ways of Microsoft's compiler. SERVED names the fuzzer's input.
.section .debug$S, "dr"
.long 4, 0xf1, 12
.short 10, 0x1108; .long 0x1000; .asciz "abc"
#if defined HEADER
.section .debug$P, "dr"
.long 4
.short 10, 0x1001; .long 0x74, 1
.short 6, 0x14; .long 0xabcd
#elif defined USER
.section .debug$T, "dr"
.long 4
.short 18, 0x1509; .long 0x1000, 1, 0xabcd; .asciz "h.o"
.short 10, 0x1001; .long 0x1000, 2
#elif defined SERVED
.section .debug$T, "dr"
.long 4
.short 30, 0x1515; .fill 16, 1, 0x11; .long 1; .asciz "./input"
#endif
