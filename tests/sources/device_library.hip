// What a kernel gets from ROCm's device libraries: mathematics, held against the host's, and the
// hostcalls behind printf and assert.

#include <hip/hip_runtime.h>

#include <cassert>
#include <cmath>
#include <cstdio>
#include <limits>

#define FUNCTIONS(F)                                                                               \
  F(sin) F(cos) F(tan) F(atan) F(exp) F(expm1) F(log) F(log1p) F(sqrt) F(cbrt) F(tanh) F(erf)

constexpr int COUNT = 4096;

template <class T, class F> __global__ void apply(T *values, F function) {
  T &value = values[blockIdx.x * blockDim.x + threadIdx.x];
  value = function(value);
}

// Inputs run through every exponent, so that large angles need the long reduction.
template <class T> T input(int index) {
  using Limits = std::numeric_limits<T>;
  int exponent = index % 2 ? index % 9 - 4 : index / 2 % (2 * Limits::max_exponent) - Limits::max_exponent;
  return std::ldexp(T(index % 3 ? 1 : -1) * (1 + T(index) / 4099), exponent);
}

template <class T, class F> int count_wrong(const char *name, F function, long double (*exact)(long double)) {
  T *values;
  (void)hipMallocManaged(&values, COUNT * sizeof(T));
  for (int index = 0; index < COUNT; index++)
    values[index] = input<T>(index);
  apply<<<COUNT / 256, 256>>>(values, function);
  (void)hipDeviceSynchronize();
  for (int index = 0; index < COUNT; index++) {
    T got = values[index], wanted = exact(input<T>(index));
    T slack = 4 * (std::fabs(wanted) * std::numeric_limits<T>::epsilon() + std::numeric_limits<T>::denorm_min());
    if (got != wanted && !(std::fabs(got - wanted) <= slack) && !(got != got && wanted != wanted))
      return printf("%s(%a) is %a, not %a\n", name, input<T>(index), got, wanted), 1;
  }
  return 0;
}

__global__ void greet(int last) {
  if (threadIdx.x % 50 == 0)
    printf("item %d of %s: %.2f\n", threadIdx.x, "a kernel", 1.0 / (threadIdx.x + 4));
  assert(threadIdx.x <= last);
}

// With an argument, the kernel's assertion fails.
int main(int count, char **) {
  greet<<<1, 64>>>(count > 1 ? 62 : 63);
  int wrong = hipDeviceSynchronize();
#define CHECK(name)                                                                                \
  wrong += count_wrong<float>(#name "f", [] __device__(float x) { return name##f(x); }, name##l);  \
  wrong += count_wrong<double>(#name, [] __device__(double x) { return name(x); }, name##l);
  FUNCTIONS(CHECK)
  return wrong;
}
