/* For a stand-in whose one kernel is embedded in it. */
#pragma once
#define FAT_BINARY "kernel.hipfb"
#include "compute.h"
#include "embedded.h"

/* Without code for the device nothing is written, and nobody checks the launch. */
static inline damage launch(const char *function, int64_t results) {
    return has_embedded_code() ? damage_for(function, results) : (damage){0, -1};
}
