/* Stands in for hipcc. It compiles nothing: its output is a copy of itself, which, run with no
   arguments, prints what the smoke test's program would. */
#include "compute.h"

static int run_program(void) {
    damage planned = damage_for("program", 100);
    printf("squares:");
    for (int i = 0; i < planned.written; i++)
        printf(" %d", i * i + (i == planned.wrong));
    printf("\n");
    fflush(stdout);
    return inject_fault("program");
}

static bool copy_self(const char *output) {
    char self[PATH_SIZE] = "/proc/self/exe";
#ifdef _WIN32
    GetModuleFileNameA(NULL, self, sizeof self);
#endif
    FILE *from = fopen(self, "rb"), *to = fopen(output, "wb");
    for (int byte; from && to && (byte = getc(from)) != EOF;)
        putc(byte, to);
    return from && to && !fclose(to) && !chmod(output, has_fault("half", "hipcc") ? 0644 : 0755);
}

int main(int count, char **arguments) {
    if (count == 1)
        return run_program();
    if (count != 5)
        return 0;
    if (inject_fault("hipcc")) {
        fputs("fatal error: 'cmath' file not found\n", stderr);
        return 1;
    }
    bool is_understood = !strncmp(arguments[1], "--offload-arch=gfx", 18) &&
                         !access(arguments[2], R_OK) && !strcmp(arguments[3], "-o");
    return !(is_understood && copy_self(arguments[4]));
}
