// Instructions that need a builtin or inline assembly to appear.

#include "common.h"

typedef vec<f16, 2> f16x2;
typedef vec<i16, 2> i16x2;
typedef vec<u16, 2> u16x2;

#define WITHIN(x, limit) (x > -limit && x < limit ? x : 0)
#define POSITIVE(x) (x > 0 && x < f16(6e4) ? x : f16(1))
LANES(root, f16, f16(EITHER(__builtin_elementwise_sqrt(a), sqrt(f64(a)))))
LANES(inverse_root, f16, f16(EITHER(__builtin_amdgcn_rsqh(POSITIVE(a)), 1 / sqrt(f64(POSITIVE(a))))))
LANES(exponential, f16, f16(EITHER(__builtin_elementwise_exp2(a), exp2(f64(a)))))
LANES(logarithm, f16, f16(EITHER(__builtin_elementwise_log2(a), log2(f64(a)))))
LANES(scaled, f16, f16(EITHER(__builtin_amdgcn_ldexph(a, i % 60 - 30), ldexp(f64(a), i % 60 - 30))))
LANES(quotient, f16, f16(EITHER(__builtin_amdgcn_div_fixuph(f16(f32(a) / f32(b)), b, a), f32(a) / f32(b))))
LANES(fraction, f16, f16(EITHER(__builtin_amdgcn_fracth(POSITIVE(a)), fmod(f64(POSITIVE(a)), 1))))
LANES(fraction, f64, EITHER(__builtin_amdgcn_fract(WITHIN(a, 1e30)), fmin(WITHIN(a, 1e30) - floor(WITHIN(a, 1e30)), 1 - 0x1p-53)))
LANES(root, f64, EITHER(__builtin_amdgcn_sqrt(a), sqrt(a)))
CASE(split_f16, INPUTS(f16, i); a = POSITIVE(a); int e;
     return EITHER(bits(f16(__builtin_amdgcn_frexp_manth(a))) + __builtin_amdgcn_frexp_exph(a), (frexp(a + 0.0, &e), bits(f16(frexp(a + 0.0, &e))) + e)))

// `gpu` is one instruction, whose operands are %0 to %3.
#define VECTOR(name, T, gpu, host)                                                                 \
  LANES(name, T, u32(EITHER(({ u32 d = 0; asm(gpu : "+v"(d) : "v"(a), "v"(b), "v"(c)); d; }), host)))
#define SCALAR(name, T, gpu, host)                                                                 \
  CASE(name##_##T, u64 sum = 0; _Pragma("nounroll") for (u32 at = 0; at < 32; at++) {              \
    INPUTS(T, EITHER(__builtin_amdgcn_workgroup_id_x(), i / GROUP) * 32 + at); u32 n = c;          \
    sum = sum * 3 + T(EITHER(({ T d = c; asm(gpu : "+&s"(d) : "s"(a), "s"(b), "s"(n) : "scc"); d; }), host)); \
  } return sum)

VECTOR(lane_mask, u32, "v_bfm_b32 %0, %1, %2", ((1u << a % 32) - 1) << b % 32)
VECTOR(short_product, u32, "v_mad_u32_u16 %0, %1, %2, %3", u32(u16(a)) * u16(b) + c)
VECTOR(short_product, i32, "v_mad_i32_i16 %0, %1, %2, %3 op_sel:[1,0,0,0]", (a >> 16) * i16(b) + c)
VECTOR(short_sum, i32, "v_mad_i16 %0, %1, %2, %3 op_sel:[0,1,0,1]", u32(a * (b >> 16) + c) << 16)
LANES(greatest, f32, EITHER(__builtin_fmaxf(__builtin_fmaxf(WITHIN(a, 9) + 1, WITHIN(b, 9) + 1), WITHIN(c, 9) + 1),
                            fmaxf(fmaxf(WITHIN(a, 9) + 1, WITHIN(b, 9) + 1), WITHIN(c, 9) + 1)))

#define SCALARS(T, B, width)                                                                       \
  SCALAR(nand, T, "s_nand_" B " %0, %1, %2", ~(a & b))                                             \
  SCALAR(nor, T, "s_nor_" B " %0, %1, %2", ~(a | b))                                               \
  SCALAR(xnor, T, "s_xnor_" B " %0, %1, %2", ~(a ^ b))                                             \
  SCALAR(or_not, T, "s_orn2_" B " %0, %1, %2", a | ~b)                                             \
  SCALAR(mask, T, "s_bfm_" B " %0, %3, 5", ((T(1) << n % width) - 1) << 5)                         \
  SCALAR(field, T, "s_bfe_u" #width " %0, %1, 0x110009", a >> 9 & 0x1ffff)                         \
  SCALAR(set, T, "s_bitset1_" B " %0, %3", c | T(1) << n % width)                                  \
  SCALAR(clear, T, "s_bitset0_" B " %0, %3", c & ~(T(1) << n % width))                             \
  SCALAR(if_set, T, "s_bitcmp1_" B " %1, %3\ns_cmov_" B " %0, %2", a >> n % width & 1 ? b : c)     \
  SCALAR(if_clear, T, "s_bitcmp0_" B " %1, %3\ns_cmov_" B " %0, %2", a >> n % width & 1 ? c : b)
SCALARS(u32, "b32", 32) SCALARS(u64, "b64", 64)
SCALAR(shift_and_add, u32, "s_lshl3_add_u32 %0, %1, %2", (a << 3) + b)
SCALAR(short_constant, i32, "s_cmp_lt_i32 %1, %2\ns_cmovk_i32 %0, 0xfff0", a < b ? -16 : c)
SCALAR(distance, i32, "s_absdiff_i32 %0, %1, %2", a - b < 0 ? b - a : a - b)

// An array this long is indexed through M0, not by comparisons.
CASE(long_array, vec<u32, 32> v; _Pragma("unroll") for (u32 n = 0; n < 32; n++) v[n] = in[i + n];
     v[in[i] % 32] = i; return v[in[i + 1] % 32])

#if VERSION == 942 || VERSION == 1030
LANES(dot_of_halves, u16x2, u32(EITHER(__builtin_amdgcn_udot2(a, b, 7, false), u32(a.x) * b.x + u32(a.y) * b.y + 7)))
LANES(dot_of_halves, i16x2, u32(EITHER(__builtin_amdgcn_sdot2(a, b, 7, false), a.x * b.x + a.y * b.y + 7)))
CASE(dot_of_nibbles, INPUTS(i32, i); i32 sum = c; for (u32 n = 0; n < 32; n += 4) sum += (a << n >> 28) * (b << n >> 28);
     return EITHER(__builtin_amdgcn_sdot8(a, b, c, false), sum))
#endif

#if VERSION >= 1100
VECTOR(short_logic, u32, "v_xor_b16 %0, %1, %2\nv_and_b16 %0, %0, %3\nv_or_b16 %0, %0, 5", u16((a ^ b) & c | 5))
VECTOR(greatest_of_least, i32, "v_minmax_i32 %0, %1, %2, %3", (a < b ? a : b) > c ? (a < b ? a : b) : c)
#endif

#if VERSION == 942 || VERSION >= 1200
// A finite 8-bit float's value: E4M3 or E5M2, with gfx942's bias or the OCP's.
FUNCTION f32 float8(u32 code, u32 fraction) {
  i32 exponent = (code & 127) >> fraction, bias = (64 >> fraction) - (VERSION >= 1200);
  f32 digits = code % (1 << fraction) + (exponent ? 1 << fraction : 0);
  return __builtin_ldexpf(code & 128 ? -digits : digits, (exponent ? exponent : 1) - bias - fraction);
}
#define CODE (i % 120 + 1 | i & 128)
#define FLOAT8(name, fraction)                                                                     \
  CASE(from_##name, return EITHER(__builtin_amdgcn_cvt_f32_##name(CODE << 8, 1), float8(CODE, fraction))) \
  CASE(pair_from_##name, return EITHER(__builtin_amdgcn_cvt_pk_f32_##name(CODE << 24, true)[1], float8(CODE, fraction))) \
  CASE(to_##name, f32 low = float8(CODE, fraction), tie = (low + float8(CODE + 1, fraction)) / 2;  \
       return u32(EITHER(__builtin_amdgcn_cvt_pk_##name##_f32(low * 1.01f, tie, 5, true), 5 | CODE << 16 | (CODE + CODE % 2) << 24)))
FLOAT8(fp8, 3) FLOAT8(bf8, 2)

CASE(packed_atomic, f16x2 a = {f16(i % 50), f16(i % 7)}; return EITHER(
  (*(f16x2 *)(out + i) = a, __builtin_amdgcn_global_atomic_fadd_v2f16((__attribute__((address_space(1))) f16x2 *)(out + i), a.yx),
   *(volatile f16x2 *)(out + i)), f16x2(a + a.yx)))
#endif
