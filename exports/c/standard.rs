//! The names that C, C++ and the standard headers have taken.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use crate::model::c_types::{Class, Scalar};

/// The types that are taken from a standard header, since a second definition would clash with that one. Each header
/// has these under `-std=c11` too. Other typedefs may simply be repeated, and other structs stay incomplete.
const TYPEDEFS: &[(&str, &str)] = &[
    ("fenv.h", "fenv_t"),
    ("glob.h", "glob_t"),
    ("inttypes.h", "imaxdiv_t"),
    (
        "pthread.h",
        "pthread_attr_t pthread_cond_t pthread_condattr_t pthread_mutex_t pthread_mutexattr_t pthread_once_t",
    ),
    ("regex.h", "regex_t regmatch_t"),
    ("semaphore.h", "sem_t"),
    ("setjmp.h", "jmp_buf"),
    ("stdarg.h", "va_list"),
    ("stddef.h", "max_align_t ptrdiff_t size_t wchar_t"),
    ("stdint.h", "int8_t int16_t int32_t int64_t intptr_t uint8_t uint16_t uint32_t uint64_t uintptr_t"),
    ("stdio.h", "FILE fpos_t"),
    ("stdlib.h", "div_t ldiv_t lldiv_t"),
    ("sys/select.h", "fd_set sigset_t"),
    ("threads.h", "cnd_t mtx_t once_flag"),
    ("wchar.h", "mbstate_t"),
];

/// Typedefs of untagged structs that `-std=c11` hides. Each `witness` is a macro defined exactly when its typedef is.
const HIDDEN: &[Hidden] = &[
    Hidden { name: "siginfo_t", header: "signal.h", witness: "si_pid" },
    Hidden { name: "pthread_rwlock_t", header: "pthread.h", witness: "PTHREAD_RWLOCK_INITIALIZER" },
    Hidden { name: "pthread_barrier_t", header: "pthread.h", witness: "PTHREAD_BARRIER_SERIAL_THREAD" },
];

pub struct Hidden {
    pub name: &'static str,
    pub header: &'static str,
    pub witness: &'static str,
}

const TAGS: &[(&str, &str)] = &[
    ("locale.h", "lconv"),
    ("netinet/in.h", "in_addr in6_addr sockaddr_in sockaddr_in6"),
    ("poll.h", "pollfd"),
    ("sys/socket.h", "sockaddr sockaddr_storage"),
    ("sys/stat.h", "stat"),
    ("sys/time.h", "timeval"),
    ("sys/uio.h", "iovec"),
    ("termios.h", "termios"),
    ("time.h", "timespec tm"),
];

/// Headers that Windows lacks. Their types are declared elsewhere there, or not at all.
const POSIX_ONLY: &[&str] = &["netinet/in.h", "poll.h", "sys/select.h", "sys/socket.h"];

const C_KEYWORDS: &str = "\
    asm auto break case char const constexpr continue default do double else enum extern float for goto if inline int \
    long nullptr register restrict return short signed sizeof static struct switch typedef typeof typeof_unqual union \
    unsigned void volatile while _Accum _Alignas _Alignof _Atomic _BitInt _Bool _Complex _Countof _Decimal32 _Decimal64 \
    _Decimal128 _Float16 _Float32 _Float32x _Float64 _Float64x _Float128 _Fract _Generic _Imaginary _Nonnull _Noreturn \
    _Nullable _Pragma _Sat _Static_assert _Thread_local __alignof __asm __attribute __auto_type __cdecl __const \
    __cplusplus __declspec __float128 __imag __inline __int8 __int16 __int32 __int64 __int128 __null __pragma __real \
    __restrict __signed __stdcall __thread __typeof __volatile";

/// Macros that expand wherever they appear, and whose names a program might use for its own ends.
const MACROS: &str = "\
    alignas alignof and and_eq bitand bitor bool compl complex errno false i386 imaginary linux noreturn not not_eq \
    offsetof or or_eq static_assert stderr stdin stdout thread_local true unix xor xor_eq _WIN32 _WIN64 BUFSIZ CHAR_BIT \
    CHAR_MAX CHAR_MIN CLOCKS_PER_SEC DBL_MAX DBL_MIN E2BIG EACCES EAGAIN EBADF EBUSY EDOM EEXIST EFAULT EILSEQ EINTR \
    EINVAL EIO ENOENT ENOMEM ENOSPC ENOSYS EOF EOVERFLOW EPERM EPIPE ERANGE ETIMEDOUT EXIT_FAILURE EXIT_SUCCESS \
    FILENAME_MAX FLT_MAX FLT_MIN FOPEN_MAX HUGE_VAL I INFINITY INT_MAX INT_MIN LC_ALL LONG_MAX LONG_MIN NAN NULL \
    RAND_MAX SEEK_CUR SEEK_END SEEK_SET SIGABRT SIGFPE SIGILL SIGINT SIGSEGV SIGTERM SIG_DFL SIG_ERR SIG_IGN SIZE_MAX \
    TIME_UTC TMP_MAX UINT_MAX ULONG_MAX WEOF WIN32";

const CPP_KEYWORDS: &str = "\
    catch char8_t char16_t char32_t class co_await co_return co_yield concept const_cast consteval constinit decltype \
    delete dynamic_cast explicit export friend mutable namespace new noexcept operator private protected public \
    reinterpret_cast requires static_cast std template this throw try typeid typename using virtual wchar_t";

type Table = LazyLock<HashMap<&'static str, &'static str>>;

fn by_name(rows: &[(&'static str, &'static str)]) -> HashMap<&'static str, &'static str> {
    rows.iter().flat_map(|&(header, names)| names.split(' ').map(move |name| (name, header))).collect()
}

pub fn typedef_header(name: &str, is_windows: bool) -> Option<&'static str> {
    static HEADERS: Table = LazyLock::new(|| by_name(TYPEDEFS));
    HEADERS.get(name).copied().filter(|header| !is_windows || !POSIX_ONLY.contains(header))
}

pub fn hidden(name: &str) -> Option<&'static Hidden> {
    HIDDEN.iter().find(|hidden| hidden.name == name)
}

pub fn tag_header(name: &str, is_windows: bool) -> Option<&'static str> {
    static HEADERS: Table = LazyLock::new(|| by_name(TAGS));
    HEADERS.get(name).copied().filter(|header| !is_windows || !POSIX_ONLY.contains(header))
}

/// Whether `scalar` has the size and sign of the standard integer `name`. Freestanding code may declare its own.
pub fn is_standard_integer(name: &str, scalar: Scalar, pointer: u64) -> bool {
    let (class, size) = match name.strip_prefix('u').unwrap_or(name) {
        "size_t" => (Class::Unsigned, pointer),
        "ptrdiff_t" => (Class::Signed, pointer),
        signed => {
            let Some(bits) = signed.strip_prefix("int").and_then(|rest| rest.strip_suffix("_t")) else { return false };
            let size = if bits == "ptr" { pointer } else { bits.parse().map_or(0, |bits: u64| bits / 8) };
            (if signed == name { Class::Signed } else { Class::Unsigned }, size)
        }
    };
    (scalar.class, scalar.size) == (class, size)
}

/// Whether a C compiler, with the standard headers, could take the word for anything but a name.
pub fn is_reserved(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| C_KEYWORDS.split(' ').chain(MACROS.split(' ')).collect());
    let prefixes = ["__atomic_", "__builtin_", "__has_", "__is_", "__sync_", "DOWNHAUL_"];
    let is_compilers = word.starts_with("__") && word.ends_with("__");
    WORDS.contains(word) || is_compilers || prefixes.iter().any(|prefix| word.starts_with(prefix))
}

pub fn is_cpp_keyword(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| CPP_KEYWORDS.split(' ').collect());
    WORDS.contains(word)
}
