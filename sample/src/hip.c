/* Stands in for the HIP runtime. Its devices are the CPU, and device memory is the heap. */
#include "hip.h"

#ifndef HIP_VERSION
#define HIP_VERSION 60400000
#endif

enum { SUCCESS = 0, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_DEVICE = 101, UNKNOWN = 999 };
enum { MAX_DEVICES = 16 };

const char *hsa_sample_agents(void);

static struct device {
    char target[64];
} devices[MAX_DEVICES];
static int count = -1, current;

/* Keeps and orders the devices as a list of indices says, up to its first bad one. */
static void apply_mask(const char *mask) {
    struct device kept[MAX_DEVICES];
    int kept_count = 0, index, length;
    while (kept_count < count && sscanf(mask, "%d%n", &index, &length) == 1) {
        if (index < 0 || index >= count)
            break;
        kept[kept_count++] = devices[index];
        mask += length + (mask[length] == ',');
    }
    memcpy(devices, kept, kept_count * sizeof *kept);
    count = kept_count;
}

static void find_devices(void) {
    count = 0;
    if (!open_comgr()) {
        fputs("Failed to load comgr library\n", stderr);
        return;
    }
    const char *agents = hsa_sample_agents(), *override = getenv("HSA_OVERRIDE_GFX_VERSION");
    unsigned major, minor, step;
    int length;
    while (count < MAX_DEVICES &&
           sscanf(agents, "%63[^,]%n", devices[count].target, &length) == 1) {
        if (override && sscanf(override, "%u.%u.%u", &major, &minor, &step) == 3)
            sprintf(devices[count].target, "gfx%u%x%x", major, minor, step);
        agents += length + (agents[length] == ',');
        count++;
    }
    const char *rocr = getenv("ROCR_VISIBLE_DEVICES"), *hip = getenv("HIP_VISIBLE_DEVICES");
    if (!hip)
        hip = getenv("CUDA_VISIBLE_DEVICES");
    if (rocr)
        apply_mask(rocr);
    if (hip)
        apply_mask(hip);
}

/* `rocm-sdk test` looks for this symbol, and then never calls its results a GPU's. */
EXPORT const char rocwheel_stand_in[] = "This library computes on the CPU.";

EXPORT int hipGetDeviceCount(int *result) {
    if (count < 0)
        find_devices();
    *result = count;
    return inject_fault(__func__) ? UNKNOWN : count ? SUCCESS : NO_DEVICE;
}

EXPORT int hipGetDevice(int *device) {
    *device = current;
    return device_count() ? SUCCESS : NO_DEVICE;
}

EXPORT int hipSetDevice(int device) {
    if (device < 0 || device >= device_count())
        return INVALID_DEVICE;
    current = device;
    return SUCCESS;
}

EXPORT int hipGetDevicePropertiesR0600(hipDeviceProp_t *properties, int device) {
    if (device < 0 || device >= device_count())
        return INVALID_DEVICE;
    *properties = (hipDeviceProp_t){
        .name = "CPU stand-in",
        .totalGlobalMem = 4ull << 30,
        .multiProcessorCount = 48,
    };
    strcpy(properties->gcnArchName, devices[device].target);
    return SUCCESS;
}

EXPORT int hipRuntimeGetVersion(int *version) {
    *version = HIP_VERSION;
    return SUCCESS;
}

EXPORT int hipMalloc(void **pointer, size_t size) {
    *pointer = inject_fault(__func__) ? NULL : calloc(1, size);
    return *pointer ? SUCCESS : OUT_OF_MEMORY;
}

EXPORT int hipFree(void *pointer) {
    free(pointer);
    return SUCCESS;
}

EXPORT int hipMemcpy(void *to, const void *from, size_t size, int kind) {
    memcpy(to, from, size);
    return inject_fault(__func__) ? UNKNOWN : SUCCESS;
}

EXPORT int hipDeviceSynchronize(void) { return inject_fault(__func__) ? UNKNOWN : SUCCESS; }

EXPORT void *__hipRegisterFatBinary(const void *wrapper) { return (void *)wrapper; }

/* What `--compress-kernels` looks for in a HIP. */
EXPORT const char hip_sample_signs[] = "amd_comgr_action_info_set_bundle_entry_ids";
