// Kernels for testing the simulator. They need no ROCm headers or device libraries.
//
// Each expression is compiled for the host and for the GPU, so LLVM's idea of an instruction is
// held against the interpreter's.

typedef unsigned u32;
typedef unsigned long u64;

#define KERNEL extern "C" __attribute__((global)) void
#define BOTH __attribute__((host, device, always_inline)) static inline
#define ITEM __builtin_amdgcn_workitem_id_x()

struct dim3 {
  u32 x, y = 1, z = 1;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, u64, void *);
extern "C" int __hipPushCallConfiguration(dim3, dim3, u64 = 0, void * = nullptr);

BOTH u32 bits(float value) { return __builtin_bit_cast(u32, value); }
BOTH u32 bits(_Float16 value) { return __builtin_bit_cast(unsigned short, value); }
BOTH u32 bits(u64 value) { return value * 3 ^ value >> 32; }
BOTH u32 bits(double value) { return bits(__builtin_bit_cast(u64, value)); }
BOTH u32 least(u32 a, u32 b) { return a < b ? a : b; }

BOTH void evaluate(u32 a, u32 b, u32 c, u32 *out) {
  const int i = a, j = b, k = c;
  const u64 wide = (u64)a << 32 | b, other = (u64)c << 32 | a;
  const float x = (i >> 12) / 1024.f, y = (j >> 12) / 1024.f, z = (k >> 12) / 1024.f;
  const _Float16 p = x / 8, q = y / 8;
  const u32 results[] = {
      a + b, a - b, 77 - a, a * b, a + b + c, (a ^ b) + c, (a << 3) + b, (a + b) << (c & 31),
      a & b, a | b, a ^ b, ~a, a & ~b, a | ~c, (a & b) | c, a | b | c, (a & c) | (b & ~c),
      a << (b & 31), a >> (b & 31), (u32)(i >> (b & 31)), a << 5 | b, a >> 7 & 0x3ff,
      (u32)((int)(a << 4) >> 20), (u32)(signed char)a, (u32)(short)a, (a & 0xffff) | b << 16,
      __builtin_rotateright32(a, b), __builtin_bswap32(a), __builtin_bitreverse32(a),
      a ? (u32)__builtin_clz(a) : ~0u, least(a, b), least(least(b, c), a ^ c), a > b ? a : b,
      (u32)(i < j ? i : j), (u32)(i > j ? i : j), a / (b | 1), a % (c >> 9 | 1),
      (a & 0xffffff) * (b & 0xffffff) + c, (u32)((i >> 8) * (long)(j >> 8)),
      (u32)((u64)a * b >> 32), (u32)((long)i * j >> 32), bits((u64)a * c + wide),
      bits((u64)((long)i * k) + wide), bits(wide + other), bits(wide - other), bits(wide * other),
      bits(wide << (c & 63)), bits(wide >> (c & 63)), bits((u64)((long)wide >> (c & 63))),
      a == b, a != b, a < b, a <= b, a > 9, a >= c, i < j, i <= k, i > -9, i >= j,
      wide < other, (long)wide > (long)other, wide == other,
      x < y, x >= z, x != y, !(x > y), p < q, (double)x * 1.1 > y,
      bits(x + y), bits(x - y), bits(x * -y), bits(__builtin_fabsf(x) + z),
      bits(__builtin_fmaf(x, y, z)), bits(__builtin_fmaf(x, 1.7f, z)), bits(__builtin_fmaf(x, y, 1.7f)),
      bits(__builtin_fminf(x, y)), bits(__builtin_fmaxf(x, z)), bits(__builtin_truncf(x)),
      bits((float)a), bits((float)i), (u32)(int)x, (u32)__builtin_fabsf(y),
      bits((_Float16)(p + q)), bits((_Float16)(p * q)), bits(__builtin_fmaf(p, q, z)),
      bits((double)a * 0.3), bits(__builtin_fma(a, 0.1, y)), bits((float)(1e-3 + a)),
  };
  _Pragma("unroll") for (u32 n = 0; n < sizeof results / 4; n++) out[n] = results[n];
}

enum { STRIDE = 128 };

// Values that differ between lanes go to the vector unit, and those that do not to the scalar unit.
KERNEL by_lane(const u32 *in, u32 *out) {
  const u32 n = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() + ITEM;
  evaluate(in[3 * n], in[3 * n + 1], in[3 * n + 2], out + STRIDE * n);
}

KERNEL by_group(const u32 *__restrict in, u32 *__restrict out) {
  const u32 n = __builtin_amdgcn_workgroup_id_x();
  evaluate(in[3 * n], in[3 * n + 1], in[3 * n + 2], out + STRIDE * n);
}

// The values pass through each lane's stack, and then through LDS to a lane of another wave.
KERNEL reverse(const u32 *in, u32 *out) {
  __attribute__((shared)) u32 shared[100];
  u32 stack[300];
  for (u32 n = 0; n < 300; n++) stack[n] = n + ITEM;
  shared[ITEM] = stack[in[ITEM]] - ITEM;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
  out[ITEM] = shared[99 - ITEM];
}

extern "C" void on_host(u32 count, const u32 *in, u32 *out) {
  for (u32 n = 0; n < count; n++) evaluate(in[3 * n], in[3 * n + 1], in[3 * n + 2], out + STRIDE * n);
}

#define LAUNCHER(kernel)                                                             \
  extern "C" void launch_##kernel(u32 groups, u32 items, const u32 *in, u32 *out) { \
    kernel<<<dim3{groups}, dim3{items}>>>(in, out);                                  \
  }
LAUNCHER(by_lane)
LAUNCHER(by_group)
LAUNCHER(reverse)
