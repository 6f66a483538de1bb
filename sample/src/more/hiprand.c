/* Stands in for hipRAND, which passes each call on to rocRAND. A generator is its seed. */
#include "sample.h"

enum { SUCCESS = 0, TYPE_ERROR = 103, PHILOX = 405 };

int rocrand_generate(uint64_t seed, uint32_t *output, size_t count);

EXPORT int hiprandCreateGenerator(uint64_t **result, int type) {
    *result = calloc(1, sizeof **result);
    return type == PHILOX ? SUCCESS : TYPE_ERROR;
}

EXPORT int hiprandSetPseudoRandomGeneratorSeed(uint64_t *self, uint64_t seed) {
    *self = seed;
    return SUCCESS;
}

EXPORT int hiprandGenerate(uint64_t *self, uint32_t *output, size_t count) {
    return rocrand_generate(*self, output, count);
}

EXPORT int hiprandDestroyGenerator(uint64_t *self) {
    free(self);
    return SUCCESS;
}
