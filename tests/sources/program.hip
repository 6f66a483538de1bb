// A HIP program for the simulated GPU. Each argument names a function below to run.
// It needs HIP's headers, but no device libraries.

#include <hip/hip_runtime_api.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KERNEL extern "C" __attribute__((global)) void
#define ITEM __builtin_amdgcn_workitem_id_x()

#define EXPECT(condition)                                             \
  if (!(condition)) {                                                 \
    fprintf(stderr, "line %d: %s is false\n", __LINE__, #condition); \
    exit(9);                                                          \
  }
#define HIP(call) EXPECT((call) == hipSuccess)

enum { COUNT = 100, BYTES = 4 * COUNT };

__attribute__((device)) int offset = 5;

KERNEL twice(int *values) { values[ITEM] *= 2; }
KERNEL add_offset(int *values) { values[ITEM] += offset; }
KERNEL store(char *bytes, long at) { bytes[at] = 1; }
KERNEL load(char *bytes, long at) { bytes[0] = bytes[at]; }
KERNEL endless(volatile int *values) {
  while (values[0] == 0) continue;
}
// No GPU's interpreter draws triangles: this is an export to a render target.
KERNEL exotic(int *values) {
#ifdef __GFX11__
  asm volatile("exp mrt0 off, off, off, off");
#endif
  values[0] = 1;
}

// Each value is its index.
static int *counting() {
  int host[COUNT], *device;
  for (int n = 0; n < COUNT; n++) host[n] = n;
  HIP(hipMalloc(&device, BYTES));
  HIP(hipMemcpy(device, host, BYTES, hipMemcpyHostToDevice));
  return device;
}

static void expect(const int *values, int factor, int added = 0) {
  int host[COUNT];
  HIP(hipMemcpy(host, values, BYTES, hipMemcpyDefault));
  for (int n = 0; n < COUNT; n++) EXPECT(host[n] == factor * n + added);
}

static void describe() {
  int count;
  hipDeviceProp_t gpu;
  HIP(hipGetDeviceCount(&count));
  HIP(hipGetDeviceProperties(&gpu, 0));
  printf("%d: %s, %s, integrated %d\n", count, gpu.name, gpu.gcnArchName, gpu.integrated);
}

static void kernel() {
  int *values = counting();
  twice<<<1, COUNT>>>(values);
  expect(values, 2);
}

static void streams_and_events() {
  int *values = counting();
  hipStream_t first, second;
  hipEvent_t start, doubled;
  float milliseconds;
  HIP(hipStreamCreateWithFlags(&first, hipStreamNonBlocking));
  HIP(hipStreamCreateWithFlags(&second, hipStreamNonBlocking));
  HIP(hipEventCreate(&start));
  HIP(hipEventCreate(&doubled));
  // The first stream is held up, so the second goes ahead unless it really waits.
  HIP(hipEventRecord(start, first));
  HIP(hipStreamAddCallback(first, [](hipStream_t, hipError_t, void *) { usleep(50000); }, 0, 0));
  twice<<<1, COUNT, 0, first>>>(values);
  HIP(hipEventRecord(doubled, first));
  HIP(hipStreamWaitEvent(second, doubled, 0));
  add_offset<<<1, COUNT, 0, second>>>(values);
  HIP(hipStreamSynchronize(second));
  expect(values, 2, 5);
  HIP(hipEventElapsedTime(&milliseconds, start, doubled));
  EXPECT(milliseconds > 40 && milliseconds < 60000);
  HIP(hipStreamDestroy(first));
  HIP(hipStreamDestroy(second));
}

static void graph() {
  int *values = counting();
  hipStream_t stream;
  hipGraph_t captured;
  hipGraphExec_t ready;
  HIP(hipStreamCreate(&stream));
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  twice<<<1, COUNT, 0, stream>>>(values);
  add_offset<<<1, COUNT, 0, stream>>>(values);
  HIP(hipStreamEndCapture(stream, &captured));
  HIP(hipGraphInstantiate(&ready, captured, nullptr, nullptr, 0));
  expect(values, 1);
  HIP(hipGraphLaunch(ready, stream));
  HIP(hipGraphLaunch(ready, stream));
  HIP(hipStreamSynchronize(stream));
  expect(values, 4, 15);
}

static void copies() {
  enum { SIZE = (3 << 20) + 7 };
  unsigned char *sent = (unsigned char *)malloc(SIZE), *got = (unsigned char *)calloc(SIZE, 1);
  unsigned char *first, *second;
  for (int n = 0; n < SIZE; n++) sent[n] = n % 251;
  HIP(hipMalloc(&first, SIZE));
  HIP(hipMalloc(&second, SIZE));
  HIP(hipMemcpy(first, sent, SIZE, hipMemcpyHostToDevice));
  HIP(hipMemset(second, 0xab, 9001));
  HIP(hipMemcpy(second + 3, first + 1, 8001, hipMemcpyDeviceToDevice));
  HIP(hipMemcpy(got, second, 9001, hipMemcpyDeviceToHost));
  for (int n = 0; n < 9001; n++) EXPECT(got[n] == (n < 3 || n >= 8004 ? 0xab : sent[n - 2]));
  HIP(hipMemcpy(got + 1, first, SIZE - 1, hipMemcpyDeviceToHost));
  EXPECT(memcmp(got + 1, sent, SIZE - 1) == 0);
  EXPECT(hipMemcpy(got, first + 1, SIZE, hipMemcpyDeviceToHost) == hipErrorInvalidValue);
}

static void copies_2d() {
  unsigned char sent[7][40], got[7][40], *first, *second;
  size_t pitch;
  for (int n = 0; n < 280; n++) sent[n / 40][n % 40] = n % 251;
  HIP(hipMallocPitch((void **)&first, &pitch, 40, 7));
  HIP(hipMalloc(&second, 7 * 48));
  HIP(hipMemcpy2D(first, pitch, sent, 40, 40, 7, hipMemcpyHostToDevice));
  for (int width = 32; width <= 33; width++) {
    memset(got, 0, sizeof got);
    HIP(hipMemcpy2D(second, 48, first + pitch, pitch, width, 6, hipMemcpyDeviceToDevice));
    HIP(hipMemcpy2D(got, 40, second, 48, width, 6, hipMemcpyDeviceToHost));
    for (int y = 0; y < 6; y++)
      for (int x = 0; x < 40; x++) EXPECT(got[y][x] == (x < width ? sent[y + 1][x] : 0));
  }
}

static void shared_memory() {
  static int registered[COUNT + 1];
  int *places[3], *seen[3];
  HIP(hipMallocManaged(&places[0], BYTES));
  HIP(hipHostMalloc(&places[1], BYTES));
  HIP(hipHostRegister(places[2] = registered + 1, BYTES, 0));
  memcpy(seen, places, sizeof seen);
  HIP(hipHostGetDevicePointer((void **)&seen[2], places[2], 0));
  for (int kind = 0; kind < 3; kind++) {
    for (int n = 0; n < COUNT; n++) places[kind][n] = n;
    twice<<<1, COUNT>>>(seen[kind]);
    HIP(hipDeviceSynchronize());
    for (int n = 0; n < COUNT; n++) EXPECT(places[kind][n] == 2 * n);
  }
}

static void pool() {
  int *values;
  HIP(hipMallocAsync(&values, BYTES, 0));
  HIP(hipMemcpyAsync(values, counting(), BYTES, hipMemcpyDeviceToDevice, 0));
  twice<<<1, COUNT>>>(values);
  expect(values, 2);
  HIP(hipFreeAsync(values, 0));
}

static void globals() {
  int *values = counting(), seven = 7, five = 5, was;
  HIP(hipMemcpyFromSymbol(&was, offset, 4));
  EXPECT(was == 5);
  HIP(hipMemcpyToSymbol(offset, &seven, 4));
  add_offset<<<1, COUNT>>>(values);
  expect(values, 1, 7);
  HIP(hipMemcpyToSymbol(offset, &five, 4));
}

static void proc_address() {
  hipError_t (*get_count)(int *);
  hipDriverProcAddressQueryResult found;
  int count = 0;
  HIP(hipGetProcAddress("hipGetDeviceCount", (void **)&get_count, 600, 0, &found));
  HIP(get_count(&count));
  EXPECT(count == 1);
}

// As Python's multiprocessing does, before the runtime has started.
static void forks() {
  int child = fork(), status;
  kernel();
  if (child == 0) exit(0);
  EXPECT(wait(&status) == child && status == 0);
}

// The rest ignore every error, as a careless program would.

static void touch(void (*how)(char *, long), long at, bool is_freed = false) {
  char *bytes, *neighbour;
  HIP(hipMalloc(&bytes, 101));
  HIP(hipMalloc(&neighbour, 8));
  // The pages after an allocation may belong to the next one.
  if (at >= 4096 && neighbour > bytes) bytes = neighbour;
  if (is_freed) {
    // The first launch allocates, and could be given the freed address.
    how<<<1, 1>>>(bytes, at);
    HIP(hipFree(bytes));
  }
  how<<<1, 1>>>(bytes, at);
  (void)hipDeviceSynchronize();
}

static void store_last_byte() { touch(store, 100); }
static void store_past_end() { touch(store, 101); }
static void load_in_page() { touch(load, 4095); }
static void load_past_page() { touch(load, 4096); }
static void store_after_free() { touch(store, 0, true); }

static void store_past_page() {
  char *first, *second;
  HIP(hipMalloc(&first, 4096));
  HIP(hipMalloc(&second, 4096));
  store<<<1, 1>>>(first < second ? first : second, 4096);
  (void)hipDeviceSynchronize();
}

static void abandon() {
  endless<<<1, 1>>>(counting());
  usleep(500000);
  _exit(0);
}

static void unknown() {
  exotic<<<1, 1>>>(counting());
  (void)hipDeviceSynchronize();
}

static void unknown_at_exit() { exotic<<<1, 1>>>(counting()); }

static void hang() {
  endless<<<1, 1>>>(counting());
  usleep(500000);
  puts("launched");
  fflush(stdout);
  (void)hipDeviceSynchronize();
}

// As in Python, which acts on a signal only once the call has returned.
static void hang_deaf() {
  signal(SIGINT, [](int) {});
  hang();
}

static void read_from_host() { printf("%d\n", *counting()); }

int main(int count, char **names) {
#define RUN(function) \
  if (strcmp(names[n], #function) == 0) function(); else
  for (int n = 1; n < count; n++) {
    RUN(describe) RUN(kernel) RUN(streams_and_events) RUN(graph) RUN(copies) RUN(copies_2d)
    RUN(shared_memory) RUN(pool) RUN(globals) RUN(proc_address) RUN(forks) RUN(store_last_byte)
    RUN(store_past_end) RUN(load_in_page) RUN(load_past_page) RUN(store_after_free) RUN(unknown)
    RUN(store_past_page) RUN(abandon)
    RUN(unknown_at_exit) RUN(hang) RUN(hang_deaf) RUN(read_from_host) EXPECT(!"a known name");
  }
}
