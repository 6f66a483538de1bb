// Each case is a function of three random words, compiled both for a GPU and for the host.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
template <class T, int N> using vec = T __attribute__((ext_vector_type(N)));

constexpr u32 ITEMS = 1024, GROUP = 128;

#ifdef __AMDGCN__
#define FUNCTION __attribute__((device)) static inline
#define KERNEL(name) extern "C" __attribute__((global)) void name(const u64 *in, u64 *out)
#define SHARED __attribute__((shared))
#define LOCAL_ID __builtin_amdgcn_workitem_id_x()
#define ID (__builtin_amdgcn_workgroup_id_x() * GROUP + LOCAL_ID)
// The GPU's way of computing something, and the host's.
#define EITHER(gpu, host) (gpu)
// `i` is the item's number.
#define CASE(name, ...)                                                                            \
  KERNEL(name) {                                                                                   \
    u32 i = ID;                                                                                    \
    out[i] = bits([&] { __VA_ARGS__; }());                                                         \
  }
#else
#include <cmath>
#include <cstdio>
#define FUNCTION static inline
#define EITHER(gpu, host) (host)
#define CASE(name, ...)                                                                            \
  static int name = print(#name, [](const u64 *in, u32 i) { return bits([&] { __VA_ARGS__; }()); });

// Prints a case's name and its results for the words in the file `in`.
static int print(const char *name, u64 (*function)(const u64 *, u32)) {
  static u64 in[3 * ITEMS];
  static auto count = fread(in, sizeof in, 1, fopen("in", "rb"));
  printf("%s", name);
  for (u32 i = 0; i < ITEMS; i++)
    printf(" %lx", function(in, i));
  return puts("");
}

int main() {}
#endif

// All NaNs count as one.
template <class T> FUNCTION u64 bits(T value) {
  u64 word = 0;
  if constexpr (__is_same(T, f16) || __is_same(T, f32) || __is_same(T, f64))
    if (value != value)
      return 0x7ff8;
  __builtin_memcpy(&word, &value, sizeof value);
  return word;
}

// The inputs have their edge cases in their top bits.
template <class T> FUNCTION T as(u64 word) {
  T value;
  word >>= 64 - 8 * sizeof value;
  __builtin_memcpy(&value, &word, sizeof value);
  return value;
}

#define INPUTS(T, at)                                                                              \
  [[maybe_unused]] T a = as<T>(in[at]), b = as<T>(in[ITEMS + at]), c = as<T>(in[2 * ITEMS + at])

// An expression of `a`, `b` and `c`, which differ from lane to lane.
#define LANES(name, T, ...) CASE(name##_##T, INPUTS(T, i); return __VA_ARGS__)

// The same, and again with inputs that a group shares, for which the compiler takes scalar
// instructions.
#define BOTH(name, T, ...)                                                                         \
  LANES(name, T, __VA_ARGS__)                                                                      \
  CASE(name##_scalar_##T, u64 sum = 0; _Pragma("nounroll") for (u32 at = 0; at < 16; at++) {       \
    INPUTS(T, EITHER(__builtin_amdgcn_workgroup_id_x(), i / GROUP) * 16 + at);                     \
    sum = sum * 3 + bits(__VA_ARGS__);                                                             \
  } return sum)
