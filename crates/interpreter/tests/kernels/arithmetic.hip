// Integer and floating-point arithmetic, within one lane.

#include "common.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ORDER(a, b) (a < b) | (a <= b) << 1 | (a == c) << 2 | (b != c) << 3 | (b > c) << 4 | (a >= c) << 5

#define INTEGERS(T, U)                                                                             \
  BOTH(sum, T, T(U(a) + U(b) - U(c) + 77))                                                         \
  BOTH(product, T, T(u64(a) * u64(b) + u64(c)))                                                    \
  BOTH(quotient, T, T(b == 0 || b == T(-1) ? 0 : a / b ^ a % b))                                   \
  BOTH(by_constant, T, T(a / 7 ^ b % 1000))                                                        \
  BOTH(logic, T, T((a & ~b | c) ^ ~(a | c) ^ ~(b & c) ^ (b | ~a)))                                 \
  BOTH(shifts, T, T(U(a) << (c & 8 * sizeof a - 1) ^ b >> (a & 8 * sizeof a - 1)))                 \
  BOTH(order, T, ORDER(a, b))                                                                      \
  BOTH(extremes, T, T(MIN(a, b) ^ MAX(b, c)))                                                      \
  LANES(least, T, T(MIN(MIN(a, b), c)))                                                            \
  LANES(greatest, T, T(MAX(MAX(a, b), c)))                                                         \
  LANES(middle, T, T(MAX(MIN(a, b), MIN(MAX(a, b), c))))                                           \
  LANES(least_of_greatest, T, T(MIN(MAX(a, b), c)))                                                \
  BOTH(to_f32, T, f32(a))                                                                          \
  LANES(to_f64, T, f64(a))

INTEGERS(u8, u8) INTEGERS(i8, u8) INTEGERS(u16, u16) INTEGERS(i16, u16)
INTEGERS(u32, u32) INTEGERS(i32, u32) INTEGERS(u64, u64) INTEGERS(i64, u64)

#define SATURATING(T)                                                                              \
  LANES(add_saturating, T, __builtin_elementwise_add_sat(a, b))                                    \
  LANES(subtract_saturating, T, __builtin_elementwise_sub_sat(a, b))

typedef vec<u16, 2> u16x2;
typedef vec<i16, 2> i16x2;
typedef vec<u8, 4> u8x4;
typedef vec<f16, 2> f16x2;
typedef vec<f32, 2> f32x2;

SATURATING(u32) SATURATING(i32) SATURATING(u16x2) SATURATING(i16x2)

#define PACKED(T)                                                                                  \
  LANES(packed, T, a * b.yx + c - a.yy)                                                            \
  LANES(packed_shifts, T, (a << (b & 15)) ^ (c >> (a & 15)))                                       \
  LANES(packed_extremes, T, __builtin_elementwise_min(a, b) - __builtin_elementwise_max(b, c.yx))

PACKED(u16x2) PACKED(i16x2)
LANES(bytes, u8x4, __builtin_shufflevector(a, b, 6, 1, 4, 3) + c)

BOTH(counts, u32, __builtin_popcount(a) + (b ? __builtin_clz(b) : 99) * 100 + (c ? __builtin_ctz(c) : 99) * 10000)
BOTH(counts, u64, __builtin_popcountl(a) + (b ? __builtin_clzl(b) : 99) * 100 + (c ? __builtin_ctzl(c) : 99) * 10000)
BOTH(reversed, u32, __builtin_bitreverse32(a) ^ __builtin_bswap32(b) ^ __builtin_rotateright32(c, a))
BOTH(reversed, u64, __builtin_bitreverse64(a) ^ __builtin_bswap64(b))
BOTH(fields, u32, (a >> 7 & 0x1ff) + (i32(b << 5) >> 20) + (a & c | b & ~c) + i8(c) + i16(a))
BOTH(variable_fields, u32, (a >> (b & 15) & (1 << (c & 15)) - 1) ^ ((1u << (a & 15)) - 1) << (b & 15))
BOTH(shift_and_add, u32, ((a << 2) + b) ^ ((b + c) << 3) ^ ((a ^ c) + b) ^ (c << 9 | a))
BOTH(wide_product, u32, u64(a) * b + c)
BOTH(wide_product, i32, i64(a) * b + c)
BOTH(high_product, u64, u64((unsigned __int128)a * b >> 64))
BOTH(absolute, i32, a == -a ? 0 : a < 0 ? -a : a)
BOTH(halves, u32, (a & 0xffff | b << 16) + (a >> 16 | c & 0xffff0000) + (b & 0xffff | c & 0xffff0000))
LANES(product24, u32, u64(a >> 8) * (b >> 8) + ((a & 0xfff) * (b & 0xfff) + c))
LANES(product24, i32, i64(a >> 8) * (b >> 8) + u32(u32((a >> 20) * (b >> 20)) + c))
LANES(difference, u32, MAX(a, b) - MIN(a, b) + c)
LANES(byte_to_float, u32, f32(u8(a)) + f32(u8(a >> 8)) * f32(u8(b >> 16)) - f32(c >> 24))

// Signalling NaNs and the signs of zeros are left open by C, so `rules.rs` has them.
#define NUMBER(x) (x != x ? decltype(x)(1) : x == 0 ? decltype(x)(2) : x)
#define LEAST(a, b) __builtin_elementwise_min(NUMBER(a), NUMBER(b))
#define GREATEST(a, b) __builtin_elementwise_max(NUMBER(a), NUMBER(b))
#define WITHIN(x, limit) (x > -limit && x < limit ? x : 0)

#define FLOATS(T)                                                                                  \
  BOTH(sum, T, T(T(a + b) - c))                                                                    \
  BOTH(product, T, T(a * b))                                                                       \
  LANES(signs, T, T(T(-__builtin_elementwise_abs(a) * b) - __builtin_elementwise_abs(c)))          \
  LANES(constants, T, T(T(T(a * T(0.5)) + T(-4)) * T(1.2345)))                                     \
  BOTH(order, T, ORDER(a, b) | !(a < c) << 6 | !(b >= a) << 7 | __builtin_isunordered(a, b) << 8)  \
  BOTH(extremes, T, T(LEAST(a, b) - GREATEST(b, c)))                                               \
  LANES(least, T, __builtin_elementwise_min(LEAST(a, b), NUMBER(c)))                               \
  LANES(least_of_greatest, T, __builtin_elementwise_min(GREATEST(a, b), NUMBER(c)))                \
  LANES(clamped, T, __builtin_elementwise_min(__builtin_elementwise_max(NUMBER(a), T(0)), T(1)))   \
  BOTH(floor, T, __builtin_elementwise_floor(a))                                                   \
  BOTH(ceiling, T, __builtin_elementwise_ceil(a))                                                  \
  BOTH(truncated, T, __builtin_elementwise_trunc(a))                                               \
  BOTH(nearest, T, __builtin_elementwise_rint(a))                                                  \
  LANES(classes, T, __builtin_isfpclass(a, 0x154) | __builtin_isfpclass(b, 0x0cb) << 1)            \
  LANES(selected, T, a < b ? T(-c) : __builtin_elementwise_abs(a))                                 \
  BOTH(to_i32, T, i32(WITHIN(a, T(6e4))))                                                          \
  BOTH(to_u32, T, u32(a > 0 ? WITHIN(a, T(6e4)) : 0))                                              \
  LANES(to_i16, T, i16(WITHIN(a, T(3e4))))                                                         \
  LANES(to_i64, T, i64(WITHIN(f64(a), 9e18)))                                                      \
  BOTH(narrowed, T, f16(f32(a)))                                                                   \
  BOTH(to_f32, T, f32(a))                                                                          \
  LANES(to_f64, T, f64(a))

FLOATS(f16) FLOATS(f32) FLOATS(f64)

BOTH(fused, f32, __builtin_fmaf(a, b, c))
BOTH(fused_constants, f32, __builtin_fmaf(__builtin_fmaf(a, 1.7f, b), c, 2.9f))
LANES(fused, f64, __builtin_fma(a, -b, c))
LANES(fused, f16, EITHER(__builtin_elementwise_fma(a, b, c), f16(f64(a) * f64(b) + f64(c))))
LANES(mixed, f16x2, __builtin_fmaf(a.y, -b.x, as<f32>(in[i])))
LANES(quotient, f32, a / b)
LANES(quotient, f64, a / b)
LANES(reciprocal, f32, 1 / a)
LANES(root, f32, __builtin_sqrtf(a))
LANES(root, f64, __builtin_sqrt(a))
LANES(scaled, f32, __builtin_ldexpf(a, i32(i % 600) - 300))
LANES(scaled, f64, __builtin_ldexp(a, i32(i * 4) - 2048))
LANES(from_i16, i16, f16(a) + f16(u16(b) >> 1))
CASE(split_f32, INPUTS(f32, i); int e; f32 m = __builtin_frexpf(WITHIN(a, 3e38f), &e); return bits(m) + e)
CASE(split_f64, INPUTS(f64, i); int e; f64 m = __builtin_frexp(WITHIN(a, 1e308), &e); return bits(m) + e)

#define PAIR(v) bits(v.x) << 32 | bits(v.y)
CASE(packed_f16, INPUTS(f16x2, i); f16x2 p = a * b.yx; f16x2 s = p - c.yy; return PAIR(s))
CASE(packed_f32, INPUTS(f32x2, i); f32x2 s = __builtin_elementwise_fma(a.yx, -b, c) * a + b.yy; return PAIR(s))

// The interpreter gives the nearest result, where hardware may be a unit or so away.
#define NORMAL(x) (x > 1e-30f && x < 1e30f ? x : 1)
LANES(exponential, f32, EITHER(__builtin_amdgcn_exp2f(WITHIN(a, 100)), f32(exp2l(WITHIN(a, 100)))))
LANES(logarithm, f32, EITHER(__builtin_amdgcn_logf(NORMAL(a)), f32(log2l(NORMAL(a)))))
LANES(inverse_root, f32, EITHER(__builtin_amdgcn_rsqf(NORMAL(a)), f32(1 / sqrtl(NORMAL(a)))))
CASE(sine, f32 x = (i + 0.5f) / 300 - 1.7f; return EITHER(__builtin_amdgcn_sinf(x), f32(sinl(2 * M_PIl * x))))
CASE(cosine, f32 x = (i + 0.3f) / 300 - 1.7f; return EITHER(__builtin_amdgcn_cosf(x), f32(cosl(2 * M_PIl * x))))
CASE(fraction, INPUTS(f32, i); a = WITHIN(a, 1e30f); return EITHER(__builtin_amdgcn_fractf(a), fminf(a - floorf(a), 0x1.fffffep-1f)))
