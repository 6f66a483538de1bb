/* Stands in for the code object manager, which HIP and hiprtc open at run time. */
#include "sample.h"

EXPORT void amd_comgr_get_version(size_t *major, size_t *minor) {
    *major = 3;
    *minor = 0;
}

/* What `--compress-kernels` looks for in a comgr. The stand-ins run no GPU code, packed or plain. */
EXPORT const char comgr_sample_signs[] = "amd_comgr_action_info_set_bundle_entry_ids "
                                         "Total file size (from header) ZSTD_decompress";
