// One of each thing that a C object can hold.
#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#pragma comment(linker, "/include:counter /alternatename:spare=answer /merge:.mine=.data /failifmismatch:key=1")
#pragma comment(linker, "/section:.data,RW /stack:0x10000,0x1000 /export:other=answer,@4 /nodefaultlib:old")
#elif defined __wasm__
#define EXPORT __attribute__((visibility("default")))
__attribute__((import_module("host"), import_name("show"))) void show(int);
__attribute__((export_name("shown"))) void shown(void) { show(1); }
#else
#define EXPORT
#endif

#ifdef __APPLE__
#define SECTION "__DATA,mine"
#else
#define SECTION "mine"
#endif

extern int outside(int), outside_data;
extern int absent(int) __attribute__((weak));
extern _Thread_local int outside_local;

EXPORT int counter = 3;
_Thread_local int per_thread = 7;
static _Thread_local int zeroed;
static char buffer[100];
int (*const hooks[])(int) = {outside, absent};
__attribute__((section(SECTION), used)) static const char *label = "label";
#ifndef __wasm__
__attribute__((common)) int shared;
#endif

__attribute__((constructor(200))) static void start(void) { buffer[counter] = (char)outside(zeroed++); }
__attribute__((weak)) double scale(double x) { return x * 1.25; }

EXPORT int answer(int n) {
  switch (n) {
  case 0: return outside(per_thread) + 1;
  case 1: return outside_data + zeroed;
  case 2: return absent ? absent(n) : 0;
  case 3: return "text"[counter];
  case 4: return outside_local;
  default: return buffer[n];
  }
}
