/* Puts the bundle that FAT_BINARY names into a library, as the HIP compiler would. */
#pragma once
#include "hip.h"

#ifdef _WIN32
#define FAT_BINARY_SECTION ".hip_fat,\"dr\""
#define WRAPPER_SECTION ".hipFatB"
#else
#define FAT_BINARY_SECTION ".hip_fatbin,\"a\""
#define WRAPPER_SECTION ".hipFatBinSegment"
#endif

__asm__(".section " FAT_BINARY_SECTION "\n.balign 4096\n"
        "fat_binary: .incbin \"" FAT_BINARY "\"\n.text");
extern const char fat_binary[];

static struct {
    uint32_t magic, version;
    const char *bundle;
    uint64_t reserved;
} wrapper __attribute__((section(WRAPPER_SECTION), aligned(8))) = {0x48495046, 1, fat_binary, 0};

void *__hipRegisterFatBinary(const void *wrapper);

__attribute__((constructor)) static void register_code(void) { __hipRegisterFatBinary(&wrapper); }

/* Whether it has code for the current device. */
static bool has_embedded_code(void) {
    char gpu[256];
    current_target(gpu);
    uint64_t count, entry[3];
    /* With no zstd here, a compressed bundle is taken on trust. */
    if (!memcmp(wrapper.bundle, "CCOB", 4))
        return true;
    const char *next = wrapper.bundle + 32;
    for (memcpy(&count, wrapper.bundle + 24, 8); count--; next += sizeof entry + entry[2]) {
        memcpy(entry, next, sizeof entry);
        const char *ending = next + sizeof entry + entry[2] - strlen(gpu);
        if (!memcmp(ending, gpu, strlen(gpu)))
            return entry[1] && !memcmp(wrapper.bundle + entry[0], "\177ELF", 4);
    }
    return false;
}
