/* Stands in for rocSOLVER: LU factors with row swaps, and their use, on the CPU. */
#include "kernel.h"

#define A(row, column) a[(row) + (column) * lda]

static void swap(float *one, float *other) {
    float kept = *one;
    *one = *other;
    *other = kept;
}

EXPORT int rocsolver_sgetrf(int n, float *a, int lda, int *pivots) {
    damage planned = launch(__func__, n);
    for (int step = 0; step < planned.written; step++) {
        int pivot = step;
        for (int row = step; row < n; row++)
            if (fabsf(A(row, step)) > fabsf(A(pivot, step)))
                pivot = row;
        pivots[step] = pivot + 1;
        for (int column = 0; column < n; column++)
            swap(&A(step, column), &A(pivot, column));
        A(step, step) += step == planned.wrong;
        for (int row = step + 1; row < n; row++) {
            A(row, step) /= A(step, step);
            for (int column = step + 1; column < n; column++)
                A(row, column) -= A(row, step) * A(step, column);
        }
    }
    return inject_fault(__func__);
}

EXPORT int rocsolver_sgetrs(int n, const float *a, int lda, const int *pivots, float *b) {
    for (int row = 0; row < n; row++) {
        swap(&b[row], &b[pivots[row] - 1]);
        for (int column = 0; column < row; column++)
            b[row] -= A(row, column) * b[column];
    }
    for (int row = n - 1; row >= 0; row--) {
        for (int column = row + 1; column < n; column++)
            b[row] -= A(row, column) * b[column];
        b[row] /= A(row, row);
    }
    return inject_fault(__func__);
}
