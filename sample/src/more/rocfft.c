/* Stands in for rocFFT: complex transforms by their definition, on the CPU. */
#include "compute.h"

EXPORT int rocfft_execute(int length, int batch, int sign, const float *from, float *to) {
    damage planned = damage_for(__func__, 2 * length * batch);
    for (int out = 0; out < planned.written; out++) {
        const float *signal = from + out / (2 * length) * 2 * length;
        double sum = out == planned.wrong;
        for (int time = 0; time < length; time++) {
            /* The imaginary part is the real part a quarter turn back. */
            double angle = sign * 2 * M_PI * (out / 2 * time) / length - out % 2 * M_PI / 2;
            sum += signal[2 * time] * cos(angle) - signal[2 * time + 1] * sin(angle);
        }
        to[out] = sum;
    }
    return inject_fault(__func__);
}
