// Starts with or without a GPU. The kernel needs the device libraries.
#include <hip/hip_runtime.h>
#include <rocblas/rocblas.h>

#include <cstdio>

__global__ void sines(float *values) { values[threadIdx.x] = sinf(values[threadIdx.x]); }

int main() {
  char version[256];
  if (rocblas_get_version_string(version, sizeof version) != rocblas_status_success)
    return 1;
  std::printf("rocBLAS %s\n", version);
}
