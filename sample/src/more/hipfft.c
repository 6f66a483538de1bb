/* Stands in for hipFFT, which passes each call on to rocFFT. */
#include "sample.h"

enum { SUCCESS = 0, NOT_IMPLEMENTED = 14, COMPLEX_TO_COMPLEX = 0x29 };

int rocfft_execute(int length, int batch, int sign, const float *from, float *to);

typedef struct {
    int length, batch;
} plan;

EXPORT int hipfftPlan1d(plan **result, int length, int type, int batch) {
    *result = malloc(sizeof **result);
    **result = (plan){length, batch};
    return type == COMPLEX_TO_COMPLEX ? SUCCESS : NOT_IMPLEMENTED;
}

EXPORT int hipfftExecC2C(plan *self, float *from, float *to, int direction) {
    return rocfft_execute(self->length, self->batch, direction, from, to);
}

EXPORT int hipfftDestroy(plan *self) {
    free(self);
    return SUCCESS;
}
