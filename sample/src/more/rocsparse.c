/* Stands in for rocSPARSE: a matrix of compressed rows times a vector, on the CPU. */
#include "kernel.h"

EXPORT int rocsparse_scsrmv(int rows, const int *starts, const int *columns, const float *values,
                            float alpha, const float *x, float beta, float *y) {
    damage planned = launch(__func__, rows);
    for (int row = 0; row < planned.written; row++) {
        double sum = 0;
        for (int at = starts[row]; at < starts[row + 1]; at++)
            sum += values[at] * x[columns[at]];
        y[row] = alpha * sum + (beta ? beta * y[row] : 0) + (row == planned.wrong);
    }
    return inject_fault(__func__);
}
