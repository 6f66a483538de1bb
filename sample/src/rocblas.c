/* Stands in for rocBLAS. It computes on the CPU, but only after it has found the kernel files
   that the real library would open, and it fails as that does when one is missing. */
#define FAT_BINARY "rocblas.hipfb"
#include "embedded.h"
#include "tensile.h"

enum { SUCCESS = 0, NOT_IMPLEMENTED = 2, INTERNAL_ERROR = 6 };
enum { TRANSPOSE = 112, TYPE_F16 = 150, TYPE_F32 = 151, TYPE_BF16 = 168 };

__attribute__((constructor)) static void on_load(void) { inject_fault("librocblas"); }

static void open_database(char *folder, const char *gpu) {
    static const char *const candidates[] = {"../../Tensile/library", "library",
                                             "../rocblas/library", "rocblas/library", NULL};
    char index[PATH_SIZE];
    const char *redirected = getenv("ROCBLAS_TENSILE_LIBPATH");
    if (!redirected)
        find_database(folder, candidates, gpu);
    else if (!exists(folder, "%s/%s", redirected, gpu))
        exists(folder, "%s", redirected);
    if (!find_index(index, folder, gpu)) {
        fprintf(stderr, "\nrocBLAS error: Cannot read %s: Illegal seek for GPU arch : %s\n", index,
                gpu);
        abort();
    }
}

static bool load_kernel(element type) {
    char gpu[256], folder[PATH_SIZE], shard[PATH_SIZE], path[PATH_SIZE];
    /* One visible GPU without kernels is fatal to them all. */
    for (int device = 0; device < device_count(); device++) {
        target_of(device, gpu);
        open_database(folder, gpu);
    }
    current_target(gpu);
    open_database(folder, gpu);
    exists(shard, "%s/TensileLibrary_Type_%s_" CONTRACTION "_%s", folder, type_names[type],
           type == F64 ? "fallback" : gpu);
    if (!exists(path, "%s.dat", shard))
        segfault();
    return exists(path, "%s.co", shard) || exists(path, "%s_%s.hsaco", shard, gpu) ||
           exists(path, "%s_%s-xnack-.hsaco", shard, gpu);
}

static int run(const char *function, int m, int n, int k, int batches, double alpha, matrix a,
               matrix b, double beta, matrix c, matrix d) {
    if (inject_fault(function) || !load_kernel(a.type))
        return INTERNAL_ERROR;
    gemm(function, m, n, k, batches, alpha, a, b, beta, c, d);
    return SUCCESS;
}

EXPORT int rocblas_create_handle(void **handle) {
    *handle = &wrapper;
    return inject_fault(__func__) || !device_count() ? INTERNAL_ERROR : SUCCESS;
}

EXPORT int rocblas_destroy_handle(void *handle) { return SUCCESS; }

EXPORT int rocblas_sgemm(void *handle, int op_a, int op_b, int m, int n, int k, const float *alpha,
                         float *a, int lda, float *b, int ldb, const float *beta, float *c,
                         int ldc) {
    matrix out = {F32, c, ldc};
    return run(__func__, m, n, k, 1, *alpha, (matrix){F32, a, lda, 0, op_a == TRANSPOSE},
               (matrix){F32, b, ldb, 0, op_b == TRANSPOSE}, *beta, out, out);
}

EXPORT int rocblas_dgemm(void *handle, int op_a, int op_b, int m, int n, int k, const double *alpha,
                         double *a, int lda, double *b, int ldb, const double *beta, double *c,
                         int ldc) {
    matrix out = {F64, c, ldc};
    return run(__func__, m, n, k, 1, *alpha, (matrix){F64, a, lda, 0, op_a == TRANSPOSE},
               (matrix){F64, b, ldb, 0, op_b == TRANSPOSE}, *beta, out, out);
}

EXPORT int rocblas_sgemm_strided_batched(void *handle, int op_a, int op_b, int m, int n, int k,
                                         const float *alpha, float *a, int lda, int64_t stride_a,
                                         float *b, int ldb, int64_t stride_b, const float *beta,
                                         float *c, int ldc, int64_t stride_c, int batches) {
    matrix out = {F32, c, ldc, stride_c};
    return run(__func__, m, n, k, batches, *alpha,
               (matrix){F32, a, lda, stride_a, op_a == TRANSPOSE},
               (matrix){F32, b, ldb, stride_b, op_b == TRANSPOSE}, *beta, out, out);
}

static element element_of(int type) {
    return type == TYPE_F16 ? F16 : type == TYPE_BF16 ? BF16 : F32;
}

EXPORT int rocblas_gemm_ex(void *handle, int op_a, int op_b, int m, int n, int k,
                           const float *alpha, void *a, int type_a, int lda, void *b, int type_b,
                           int ldb, const float *beta, void *c, int type_c, int ldc, void *d,
                           int type_d, int ldd, int compute_type, int algorithm, int solution,
                           uint32_t flags) {
    if (compute_type != TYPE_F32)
        return NOT_IMPLEMENTED;
    return run(__func__, m, n, k, 1, *alpha,
               (matrix){element_of(type_a), a, lda, 0, op_a == TRANSPOSE},
               (matrix){element_of(type_b), b, ldb, 0, op_b == TRANSPOSE}, *beta,
               (matrix){element_of(type_c), c, ldc}, (matrix){element_of(type_d), d, ldd});
}

EXPORT int rocblas_saxpy(void *handle, int n, const float *alpha, const float *x, int step_x,
                         float *y, int step_y) {
    if (inject_fault(__func__) || !has_embedded_code())
        return INTERNAL_ERROR;
    damage planned = damage_for(__func__, n);
    for (int i = 0; i < planned.written; i++)
        y[i * step_y] += *alpha * x[i * step_x] + (i == planned.wrong);
    return SUCCESS;
}
