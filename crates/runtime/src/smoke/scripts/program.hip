// Prints the squares of 0 to 99, as a GPU computes them.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#ifdef SIMULATED
#include <dlfcn.h>
#endif

constexpr int COUNT = 100;

// The square root comes from the device libraries, which must therefore be linked too.
__global__ void square(int *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < COUNT)
        out[i] = rint(sqrt(double(i) * i * i * i));
}

static void require(hipError_t status, const char *function) {
    if (status != hipSuccess) {
        std::fprintf(stderr, "error: %s: %s\n", function, hipGetErrorString(status));
        std::exit(1);
    }
}

int main() {
    int squares[COUNT], *out;
    require(hipMalloc(&out, sizeof squares), "hipMalloc");
    require(hipMemset(out, 0xff, sizeof squares), "hipMemset");
    square<<<2, 64>>>(out);
    require(hipGetLastError(), "the launch");
    require(hipMemcpy(squares, out, sizeof squares, hipMemcpyDeviceToHost), "hipMemcpy");
    std::printf("squares:");
    for (int each : squares)
        std::printf(" %d", each);
    std::printf("\n");
#ifdef SIMULATED
    auto take = (const char *(*)())dlsym(RTLD_DEFAULT, "rocwheel_simulator_take_events");
    std::printf("events: %s\n", take());
#endif
}
