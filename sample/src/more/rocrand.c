/* Stands in for rocRAND: Philox 4x32-10, on the CPU. */
#include "kernel.h"

EXPORT int rocrand_generate(uint64_t seed, uint32_t *output, size_t count) {
    damage planned = launch(__func__, count);
    for (int64_t i = 0; i < planned.written; i++) {
        uint32_t block[4] = {i / 4}, key[2] = {seed, seed >> 32};
        for (int round = 0; round < 10; round++, key[0] += 0x9E3779B9, key[1] += 0xBB67AE85) {
            uint64_t first = 0xD2511F53ull * block[0], second = 0xCD9E8D57ull * block[2];
            uint32_t next[4] = {second >> 32 ^ block[1] ^ key[0], second,
                                first >> 32 ^ block[3] ^ key[1], first};
            memcpy(block, next, sizeof block);
        }
        output[i] = block[i % 4] + (i == planned.wrong);
    }
    return inject_fault(__func__);
}
