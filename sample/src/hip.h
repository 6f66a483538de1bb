/* The part of the HIP runtime that the other stand-ins call. */
#pragma once
#include "sample.h"

typedef struct {
    char name[256];
    char unused_1[32];
    uint64_t totalGlobalMem;
    char unused_2[92];
    int multiProcessorCount;
    int unused_3;
    int integrated;
    char unused_4[760];
    char gcnArchName[256];
    char unused_5[56];
} hipDeviceProp_t;

int hipGetDeviceCount(int *count);
int hipGetDevice(int *device);
int hipGetDevicePropertiesR0600(hipDeviceProp_t *properties, int device);

static inline int device_count(void) {
    int count = 0;
    hipGetDeviceCount(&count);
    return count;
}

/* Writes a device's target, less its features, to 256 bytes. */
static inline void target_of(int device, char *gpu) {
    hipDeviceProp_t properties;
    hipGetDevicePropertiesR0600(&properties, device);
    properties.gcnArchName[strcspn(properties.gcnArchName, ":")] = 0;
    strcpy(gpu, properties.gcnArchName);
}

static inline void current_target(char *gpu) {
    int device;
    hipGetDevice(&device);
    target_of(device, gpu);
}
