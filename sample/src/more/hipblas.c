/* Stands in for hipBLAS, which passes each call on to rocBLAS. */
#include "sample.h"

int rocblas_create_handle(void **handle);
int rocblas_sgemm(void *handle, int op_a, int op_b, int m, int n, int k, const float *alpha,
                  float *a, int lda, float *b, int ldb, const float *beta, float *c, int ldc);

EXPORT int hipblasCreate(void **handle) { return rocblas_create_handle(handle); }

EXPORT int hipblasDestroy(void *handle) { return 0; }

EXPORT int hipblasSgemm(void *handle, int op_a, int op_b, int m, int n, int k, const float *alpha,
                        float *a, int lda, float *b, int ldb, const float *beta, float *c,
                        int ldc) {
    return inject_fault(__func__) ||
           rocblas_sgemm(handle, op_a, op_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}
