/* Finding a kernel database by the rules that rocBLAS and hipBLASLt share. */
#pragma once
#include "compute.h"
#include "hip.h"

#include <stdarg.h>

#define CONTRACTION "Contraction_l_Ailk_Bljk_Cijk_Dijk"

static const char *const type_names[] = {"HH_HPA", "BB_HPA", "SS", "DD"};

/* Formats a path into PATH_SIZE bytes, and says whether anything is there. */
static inline bool exists(char *path, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, PATH_SIZE, format, arguments);
    va_end(arguments);
    struct stat status;
    return stat(path, &status) == 0;
}

/* The first of the folders that exists beside this library, else the last; then its subfolder
   for the GPU if it has one. */
static inline void find_database(char *folder, const char *const *candidates, const char *gpu) {
    char own[PATH_SIZE], flat[PATH_SIZE];
    own_folder(own);
    while (*candidates && !exists(flat, "%s/%s", own, *candidates))
        candidates++;
    if (!exists(folder, "%s/%s", flat, gpu))
        strcpy(folder, flat);
}

/* On failure, `path` is the last name that was tried. */
static inline bool find_index(char *path, const char *folder, const char *gpu) {
    return exists(path, "%s/TensileLibrary_lazy_%s.dat", folder, gpu) ||
           exists(path, "%s/TensileLibrary_%s.dat", folder, gpu) ||
           exists(path, "%s/TensileLibrary.dat", folder);
}
