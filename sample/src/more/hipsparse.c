/* Stands in for hipSPARSE, which passes each call on to rocSPARSE. A vector is its address. */
#include "sample.h"

enum { SUCCESS = 0, NOT_SUPPORTED = 10, INDEX_32 = 2 };

int rocsparse_scsrmv(int rows, const int *starts, const int *columns, const float *values,
                     float alpha, const float *x, float beta, float *y);

typedef struct {
    int rows, *starts, *columns;
    float *values;
} sparse;

EXPORT int hipsparseCreate(void **handle) {
    *handle = malloc(1);
    return SUCCESS;
}

EXPORT int hipsparseCreateCsr(sparse **result, int64_t rows, int64_t width, int64_t count,
                              int *starts, int *columns, float *values, int start_type,
                              int index_type, int base, int type) {
    *result = malloc(sizeof **result);
    **result = (sparse){rows, starts, columns, values};
    bool is_plain = start_type == INDEX_32 && index_type == INDEX_32 && !base && !type;
    return is_plain ? SUCCESS : NOT_SUPPORTED;
}

EXPORT int hipsparseCreateDnVec(float **result, int64_t length, float *values, int type) {
    *result = values;
    return type ? NOT_SUPPORTED : SUCCESS;
}

EXPORT int hipsparseSpMV_bufferSize(void *handle, int op, const float *alpha, sparse *a, float *x,
                                    const float *beta, float *y, int type, int algorithm,
                                    size_t *size) {
    *size = 4;
    return SUCCESS;
}

EXPORT int hipsparseSpMV(void *handle, int op, const float *alpha, sparse *a, float *x,
                         const float *beta, float *y, int type, int algorithm, void *workspace) {
    if (op || !workspace)
        return NOT_SUPPORTED;
    return rocsparse_scsrmv(a->rows, a->starts, a->columns, a->values, *alpha, x, *beta, y);
}

EXPORT int hipsparseDestroyDnVec(float *self) { return SUCCESS; }

EXPORT int hipsparseDestroySpMat(sparse *self) {
    free(self);
    return SUCCESS;
}

EXPORT int hipsparseDestroy(void *handle) {
    free(handle);
    return SUCCESS;
}
