/* Where AMD's clang puts device code, so that it cannot push .bss out of the host code's reach. */
SECTIONS {
  .hipFatBinSegment : { *(.hipFatBinSegment) }
  .hip_fatbin : { *(.hip_fatbin) }
} INSERT AFTER .bss;
