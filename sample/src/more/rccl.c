/* Stands in for RCCL on one rank. It opens no socket, but fails where the real one would have left
   the loopback interface. A communicator is the factor of its one operation. */
#include "kernel.h"

enum { SUCCESS = 0, SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4 };
enum { FLOAT32 = 7, ON_HOST = 1, SCALED_SUM = 5 };

EXPORT int ncclCommInitAll(float **result, int count, const int *devices) {
    const char *interface = getenv("NCCL_SOCKET_IFNAME");
    bool stays_local = interface && !strcmp(interface, "lo") && !getenv("NCCL_COMM_ID");
    if (inject_fault(__func__) || !stays_local)
        return SYSTEM_ERROR;
    *result = malloc(sizeof **result);
    return count == 1 && devices[0] < device_count() ? SUCCESS : INVALID_ARGUMENT;
}

EXPORT int ncclRedOpCreatePreMulSum(int *op, float *scalar, int type, int residence, float *self) {
    *op = SCALED_SUM;
    *self = *scalar;
    return type == FLOAT32 && residence == ON_HOST ? SUCCESS : INVALID_ARGUMENT;
}

EXPORT int ncclAllReduce(const float *from, float *to, size_t count, int type, int op, float *self,
                         void *stream) {
    if (type != FLOAT32 || op != SCALED_SUM)
        return INVALID_ARGUMENT;
    damage planned = launch(__func__, count);
    for (int64_t i = 0; i < planned.written; i++)
        to[i] = *self * from[i] + (i == planned.wrong);
    return inject_fault(__func__);
}

EXPORT int ncclRedOpDestroy(int op, float *self) { return SUCCESS; }

EXPORT int ncclCommDestroy(float *self) {
    free(self);
    return SUCCESS;
}
