// Matrix instructions. The host works out each lane's result from the layouts in
// AMD's manuals; the libraries' own GEMMs are the independent check of those.

#include "common.h"

// Small integers, so that sums are exact in any order: element `n` of item `at`'s operand.
#define ELEMENT(operand, at, n) (i32(in[(operand) * ITEMS + (at)] >> 2 * (n) & 3) - 1 + (operand))

struct bf16 {
  u16 word;
  FUNCTION bf16 of(f32 value) { return {u16(bits(value) >> 16)}; }
};

template <class T> FUNCTION T element(i32 value) {
  if constexpr (__is_same(T, bf16))
    return bf16::of(value);
  else
    return value;
}

template <class V, class T> FUNCTION V operand(const u64 *in, u32 which, u32 at) {
  T elements[sizeof(V) / sizeof(T)];
  for (u32 n = 0; n < sizeof(V) / sizeof(T); n++)
    elements[n] = element<T>(ELEMENT(which, at, n));
  return __builtin_bit_cast(V, elements);
}

#define DIGEST(count, value)                                                                       \
  u64 digest = 0;                                                                                  \
  _Pragma("unroll") for (u32 r = 0; r < count; r++) digest = digest * 131 + i64(value);            \
  return digest

typedef vec<f16, 4> f16x4;
typedef vec<f16, 8> f16x8;
typedef vec<f16, 16> f16x16;
typedef vec<i16, 2> i16x2;
typedef vec<i16, 4> i16x4;
typedef vec<i16, 8> i16x8;
typedef vec<i16, 16> i16x16;
typedef vec<i32, 2> i32x2;
typedef vec<i32, 4> i32x4;

#if VERSION < 1000
#ifdef __AMDGCN__
#define MFMA(name, R, V, T, side, depth, blocks)                                                   \
  CASE(name, constexpr u32 count = side * side * blocks / 64; using C = vec<R, count>;             \
       auto d = (C)__builtin_amdgcn_mfma_##name(operand<V, T>(in, 0, i), operand<V, T>(in, 1, i),  \
                                                ACCUMULATOR(R, count), 0, 0, 0);                   \
       DIGEST(count, d[r]))
#define ACCUMULATOR(R, count) operand<vec<R, count>, R>(in, 2, i)
#else
static i32 mfma(const u64 *in, u32 i, u32 r, bool is_f64, u32 side, u32 depth, u32 blocks) {
  u32 lane = i % 64, column = lane % side, each = side * depth * blocks / 64;
  u32 block = side == 32 ? r / 16 : side == 16 ? r / 4 : lane / 4;
  u32 row = side == 32 ? r % 16 / 4 * 8 + lane / 32 * 4 + r % 4 : side == 16 ? lane / 16 * 4 + r % 4 : r;
  if (is_f64)
    block = 0, row = 4 * r + lane / 16;
  i32 sum = ELEMENT(2, i, r);
  for (u32 k = 0; k < depth; k++) {
    u32 first = i - lane + side * (block + k / each * blocks);
    sum += ELEMENT(0, first + row, k % each) * ELEMENT(1, first + column, k % each);
  }
  return sum;
}
#define MFMA(name, R, V, T, side, depth, blocks)                                                   \
  CASE(name, DIGEST(side * side * blocks / 64, mfma(in, i, r, sizeof(R) == 8, side, depth, blocks)))
#endif

MFMA(f32_32x32x1f32, f32, f32, f32, 32, 1, 2)
MFMA(f32_16x16x1f32, f32, f32, f32, 16, 1, 4)
MFMA(f32_4x4x1f32, f32, f32, f32, 4, 1, 16)
MFMA(f32_32x32x2f32, f32, f32, f32, 32, 2, 1)
MFMA(f32_16x16x4f32, f32, f32, f32, 16, 4, 1)
MFMA(f32_32x32x4f16, f32, f16x4, f16, 32, 4, 2)
MFMA(f32_4x4x4f16, f32, f16x4, f16, 4, 4, 16)
MFMA(f32_32x32x8f16, f32, f16x4, f16, 32, 8, 1)
MFMA(f32_16x16x16f16, f32, f16x4, f16, 16, 16, 1)
MFMA(i32_16x16x4i8, i32, i32, i8, 16, 4, 4)
#if VERSION != 908
MFMA(f32_32x32x8bf16_1k, f32, i16x4, bf16, 32, 8, 1)
MFMA(f32_16x16x4bf16_1k, f32, i16x4, bf16, 16, 4, 4)
MFMA(f64_16x16x4f64, f64, f64, f64, 16, 4, 1)
#endif
#if VERSION == 942
MFMA(i32_16x16x32_i8, i32, i64, i8, 16, 32, 1)
MFMA(i32_32x32x16_i8, i32, i64, i8, 32, 16, 1)
#else
MFMA(i32_32x32x8i8, i32, i32, i8, 32, 8, 1)
MFMA(f32_32x32x2bf16, f32, i16x2, bf16, 32, 2, 2)
MFMA(f32_16x16x8bf16, f32, i16x2, bf16, 16, 8, 1)
#endif

#else
// gfx11 repeats the factors in every row of 16 lanes. gfx12 splits them between the two rows.
#define OWNER(at) (VERSION < 1200 ? at - at % WAVE + at % 16 : at)
constexpr u32 COUNT = 256 / WAVE;

FUNCTION i32 wmma(const u64 *in, u32 i, u32 r, u32 addend) {
  u32 first = i - i % WAVE, part = i % WAVE / 16, each = VERSION < 1200 ? 16 : 8;
  u32 row = VERSION < 1200 ? r * WAVE / 16 + part : 8 * part + r;
  i32 sum = ELEMENT(2, i, addend);
  for (u32 k = 0; k < 16; k++)
    sum += ELEMENT(0, first + k / each * 16 + row, k % each) * ELEMENT(1, first + k / each * 16 + i % 16, k % each);
  return sum;
}

#define A(V, T) operand<V, T>(in, 0, OWNER(i))
#define B(V, T) operand<V, T>(in, 1, OWNER(i))
#define C(T, count) operand<vec<T, count>, T>(in, 2, i)
#ifdef __AMDGCN__
#define WMMA(name, at, ...) CASE(name, auto d = __VA_ARGS__; DIGEST(COUNT, d[at]))
#else
#define WMMA(name, at, ...) CASE(name, DIGEST(COUNT, wmma(in, i, r, at)))
#endif

#if VERSION >= 1200
#define BUILTIN(result, factors) __builtin_amdgcn_wmma_##result##_16x16x16_##factors##_w32_gfx12
WMMA(of_f16, r, BUILTIN(f32, f16)(A(f16x8, f16), B(f16x8, f16), C(f32, 8)))
WMMA(of_bf16, r, BUILTIN(f32, bf16)(A(i16x8, bf16), B(i16x8, bf16), C(f32, 8)))
WMMA(to_f16, r, BUILTIN(f16, f16)(A(f16x8, f16), B(f16x8, f16), C(f16, 8)))
WMMA(of_bytes, r, BUILTIN(i32, iu8)(true, A(i32x2, i8), false, B(i32x2, i8), C(i32, 8), false))
#else
#if WAVE == 32
#define BUILTIN(result, factors) __builtin_amdgcn_wmma_##result##_16x16x16_##factors##_w32
#else
#define BUILTIN(result, factors) __builtin_amdgcn_wmma_##result##_16x16x16_##factors##_w64
#endif
WMMA(of_f16, r, BUILTIN(f32, f16)(A(f16x16, f16), B(f16x16, f16), C(f32, COUNT)))
WMMA(of_bf16, r, BUILTIN(f32, bf16)(A(i16x16, bf16), B(i16x16, bf16), C(f32, COUNT)))
WMMA(to_f16, 2 * r + 1, BUILTIN(f16, f16)(A(f16x16, f16), B(f16x16, f16), C(f16, 2 * COUNT), true))
WMMA(of_bytes, r, BUILTIN(i32, iu8)(true, A(i32x4, i8), false, B(i32x4, i8), C(i32, COUNT), false))
#endif
#endif
