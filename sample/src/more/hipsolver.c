/* Stands in for hipSOLVER, which passes each call on to rocSOLVER. */
#include "sample.h"

enum { SUCCESS = 0, NOT_SUPPORTED = 7, NO_TRANSPOSE = 111 };

int rocsolver_sgetrf(int n, float *a, int lda, int *pivots);
int rocsolver_sgetrs(int n, const float *a, int lda, const int *pivots, float *b);

EXPORT int hipsolverDnCreate(void **handle) {
    *handle = malloc(1);
    return SUCCESS;
}

EXPORT int hipsolverDnDestroy(void *handle) {
    free(handle);
    return SUCCESS;
}

EXPORT int hipsolverDnSgetrf_bufferSize(void *handle, int m, int n, float *a, int lda, int *size) {
    *size = 0;
    return SUCCESS;
}

EXPORT int hipsolverDnSgetrf(void *handle, int m, int n, float *a, int lda, float *workspace,
                             int *pivots, int *info) {
    *info = 0;
    return m == n ? rocsolver_sgetrf(n, a, lda, pivots) : NOT_SUPPORTED;
}

EXPORT int hipsolverDnSgetrs(void *handle, int op, int n, int columns, const float *a, int lda,
                             const int *pivots, float *b, int ldb, int *info) {
    *info = 0;
    bool is_plain = op == NO_TRANSPOSE && columns == 1;
    return is_plain ? rocsolver_sgetrs(n, a, lda, pivots, b) : NOT_SUPPORTED;
}
