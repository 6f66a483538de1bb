// Control flow, memory and whatever involves more than one lane. The host computes what each
// item should see.

#include "common.h"

#define WORD(at) u32(in[at])
#define FIRST (i / GROUP * GROUP)

// Few values, so that sums are exact in any order.
#define SMALL(at) (i32(WORD((at) % (3 * ITEMS)) % 9) - 4)

CASE(loops, u32 n = WORD(i) % 1000 + 1, steps = 0;
     while (n != 1) { n = n % 2 ? 3 * n + 1 : n / 2; if (++steps > 60 + i % 7) break; } return steps * 65536 + n)

__attribute__((noinline)) FUNCTION u64 callee(u32 *stack, u32 n) { return stack[n % 40] += n; }
CASE(calls, u32 stack[40]; for (u32 n = 0; n < 40; n++) stack[n] = WORD(i + n);
     return callee(stack, WORD(i)) + callee(stack, WORD(i + 1)) + stack[i % 40])

CASE(stack_of_bytes, volatile i8 bytes[70]; volatile u16 halves[30];
     for (u32 n = 0; n < 70; n++) bytes[n] = halves[n % 30] = WORD(i + n);
     return bytes[WORD(i) % 70] + halves[i % 30])

CASE(indexed_registers, vec<u32, 16> v; for (u32 n = 0; n < 16; n++) v[n] = WORD(i + n);
     v[WORD(FIRST) % 16] = i; return v[WORD(FIRST + 1) % 16] + v[WORD(i) % 16])

CASE(narrow_loads, return ((const i8 *)in)[3 * i] + ((const u8 *)in)[5 * i] + ((const i16 *)in)[i] * ((const u16 *)in)[3 * i] % 999)
CASE(half_loads, auto p = (const u16 *)in; return vec<u16, 2>{p[3 * i], p[WORD(i) % 999]} * u16(3))
CASE(wide_loads, auto v = ((const vec<u32, 4> *)in)[i]; auto p = (const u32 *)in + 3 * i; return v.x ^ v.y + v.z ^ v.w + p[0] ^ p[1] + p[2])

#ifdef __AMDGCN__
FUNCTION void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

template <class T> FUNCTION T through_lds(T own, u32 a, u32 b) {
  SHARED static T lds[2 * GROUP];
  lds[LOCAL_ID] = lds[LOCAL_ID + GROUP] = own;
  barrier();
  return lds[a] ^ lds[b + 1] ^ lds[b + 70];
}

// One pointer that is into LDS, the stack or global memory, by lane.
FUNCTION u64 through_flat(const u64 *in, u32 i) {
  SHARED static u64 lds[GROUP];
  u64 stack[2] = {in[i] + 1, in[i] + 1};
  lds[LOCAL_ID] = in[i] + 2;
  const u64 *volatile pointer = i % 3 == 0 ? in + i : i % 3 == 1 ? stack + i % 2 : lds + LOCAL_ID;
  return *pointer;
}

template <class T, class F> FUNCTION T atomically(T *place, T start, F change) {
  if (LOCAL_ID == 0)
    *place = start;
  barrier();
  change(place);
  barrier();
  T end = *(volatile T *)place;
  barrier();
  return end;
}

#define ATOMIC(name, T, value, gpu, host)                                                          \
  CASE(name##_in_lds_##T, SHARED static T lds; u32 n = i;                                          \
       return atomically(&lds, T(5), [&](T *p) { T x = value; gpu; }))                             \
  CASE(name##_##T, u32 n = i; return atomically((T *)(out + FIRST), T(5), [&](T *p) { T x = value; gpu; }))
#else
#define FOLDED(T, value, host) T old = 5; for (u32 n = FIRST; n < FIRST + GROUP; n++) { T x = value; old = host; } return old
#define ATOMIC(name, T, value, gpu, host)                                                          \
  CASE(name##_in_lds_##T, FOLDED(T, value, host)) CASE(name##_##T, FOLDED(T, value, host))
#endif

#define LDS(T)                                                                                     \
  CASE(lds_##T, u32 a = WORD(i) % GROUP, b = i * 7 % GROUP;                                        \
       return EITHER(through_lds(T(in[i]), a, b),                                                  \
                     T(in[FIRST + a] ^ in[FIRST + (b + 1) % GROUP] ^ in[FIRST + (b + 70) % GROUP])))
LDS(i8) LDS(u16) LDS(u32) LDS(u64)
CASE(flat, return EITHER(through_flat(in, i), in[i] + i % 3))

#define FETCH(operation) __hip_atomic_fetch_##operation(p, x, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
#define ATOMICS(T)                                                                                 \
  ATOMIC(add, T, in[n], FETCH(add), u64(old) + x)                                                  \
  ATOMIC(subtract, T, in[n], __atomic_fetch_sub(p, x, __ATOMIC_RELAXED), u64(old) - x)             \
  ATOMIC(least, T, in[n], FETCH(min), x < old ? x : old)                                           \
  ATOMIC(greatest, T, in[n], FETCH(max), x > old ? x : old)                                        \
  ATOMIC(toggle, T, in[n], FETCH(xor), old ^ x)                                                    \
  ATOMIC(set, T, T(1) << in[n] % 20, FETCH(or), old | x)                                           \
  ATOMIC(clear, T, ~(T(1) << in[n] % 20 * 4 % 31), FETCH(and), old & x)                            \
  ATOMIC(multiply, T, in[n] | 1, T old = *p;                                                       \
         while (!__atomic_compare_exchange_n(p, &old, u64(old) * x, false, 0, 0)), u64(old) * x)
ATOMICS(u32) ATOMICS(i32) ATOMICS(u64) ATOMICS(i64)
ATOMIC(add, f32, SMALL(n), FETCH(add), old + x)
ATOMIC(add, f64, SMALL(n), FETCH(add), old + x)
ATOMIC(greatest, f32, SMALL(n) * 3, FETCH(max), x > old ? x : old)
ATOMIC(least, f64, SMALL(n), FETCH(min), x < old ? x : old)
ATOMIC(increment, u32, 17, __builtin_amdgcn_atomic_inc32(p, x, 0, "agent"), old >= x ? 0 : old + 1)
ATOMIC(decrement, u32, 17, __builtin_amdgcn_atomic_dec32(p, x, 0, "agent"), old ? old - 1 : x)
CASE(exchange, return EITHER((out[i] = in[i], __atomic_exchange_n(out + i, 1, 0)), in[i]))

#define LANE (i % WAVE)
CASE(lane_number, return EITHER(__builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)), LANE))
CASE(ballot, return EITHER(__builtin_amdgcn_uicmp(WORD(i) & 1, 0, 33), [&] {
  u64 mask = 0; for (u32 n = 0; n < WAVE; n++) mask |= (in[i - LANE + n] & 1) << n; return mask; }()))
CASE(read_lane, return u32(EITHER(__builtin_amdgcn_readlane(WORD(i), 19), WORD(i - LANE + 19))))
CASE(first_lane, return LANE < 5 ? 0 : u32(EITHER(__builtin_amdgcn_readfirstlane(WORD(i)), WORD(i - LANE + 5))))
CASE(gather, u32 from = (i & ~31) + WORD(i) % 32; return u32(EITHER(__builtin_amdgcn_ds_bpermute(4 * from, WORD(i)), WORD(from))))
CASE(scatter, return u32(EITHER(__builtin_amdgcn_ds_permute(4 * (i & ~31 | (i + 3) % 32), WORD(i)), WORD(i & ~31 | (i - 3) % 32))))
CASE(swizzle, return u32(EITHER(__builtin_amdgcn_ds_swizzle(WORD(i), 5 << 10 | 2 << 5 | 0x17), WORD((i & ~8 | 2) ^ 5))))

// The compiler builds a wave's prefix sum from DPP, `permlane` and `writelane`, as each
// generation has them, so this checks them against LLVM's understanding.
CASE(prefix_sum, return EITHER(
  [&] { SHARED static u32 sums[GROUP]; sums[LOCAL_ID] = 0; barrier();
        return __atomic_fetch_add(sums + __builtin_amdgcn_readfirstlane(LOCAL_ID), WORD(i), 0); }(),
  [&] { u32 sum = 0; for (u32 n = i - LANE; n < i; n++) sum += WORD(n); return sum; }()))

#define DPP(name, control, is_valid, from)                                                         \
  CASE(name, return u32(EITHER(__builtin_amdgcn_update_dpp(7, WORD(i), control, 15, 15, false), is_valid ? WORD(from) : 7)))
DPP(quads, 0x1b, true, i ^ 3)
DPP(row_left, 0x103, i % 16 < 13, i + 3)
DPP(row_right, 0x112, i % 16 >= 2, i - 2)
DPP(row_rotation, 0x125, true, i & ~15 | (i - 5) % 16)
DPP(row_mirror, 0x140, true, i ^ 15)

#if VERSION >= 906 && VERSION != 1010
template <class T> FUNCTION u32 dot(u32 a, u32 b, u32 sum) {
  for (u32 at = 0; at < 32; at += 8)
    sum += T(a >> at) * T(b >> at);
  return sum;
}
LANES(dot, u32, EITHER(__builtin_amdgcn_udot4(a, b, c, false), dot<u8>(a, b, c)))
#if VERSION >= 1100
LANES(dot, i32, u32(EITHER(__builtin_amdgcn_sudot4(true, a, true, b, c, false), dot<i8>(a, b, c))))
#else
LANES(dot, i32, u32(EITHER(__builtin_amdgcn_sdot4(a, b, c, false), dot<i8>(a, b, c))))
#endif
CASE(dot_f16, vec<f16, 2> a = {f16(SMALL(i)), f16(SMALL(i + 1))}, b = {f16(SMALL(i + 2)), f16(SMALL(i + 3))};
     return EITHER(__builtin_amdgcn_fdot2(a, b, 0.5f + i, false), f32(a.x * b.x + a.y * b.y) + 0.5f + i))
#endif
