// A public header, with one of each kind of constant.
enum { NONCE = 12 };
struct tag { char bytes[NONCE]; };
#define JOIN(a, ...) a##__VA_ARGS__
#define WIDE (JOIN(1, ULL) << 40 | ~0x1fu % 017)
#define CHOICE (NONCE >= 8 && !WIDE ? (unsigned char)'\n' : -sizeof(struct tag))
#define GONE 1
#undef GONE
