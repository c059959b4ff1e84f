/* The little of nvml.h that is used. tests/layouts/nvml.c holds it against the real one. */
#pragma once
#include <stdint.h>

enum {
    ML_OK = 0,
    ML_NO_PERMISSION = 4,
    ML_NOT_FOUND = 6,
    ML_GPU_IS_LOST = 15,

    ML_CLOCK_GRAPHICS = 0,
    ML_CLOCK_MEMORY = 2,
    ML_TEMPERATURE_GPU = 0,
    ML_PCIE_SENT = 0,
    ML_PCIE_RECEIVED = 1,

    ML_FIELD_NVLINK_SENT_KIB = 138,
    ML_FIELD_NVLINK_RECEIVED_KIB = 139,
    ML_VALUE_UINT64 = 3,

    ML_REASON_POWER_CAP = 0x4,
    ML_REASON_HARDWARE = 0x8,
    ML_REASON_SOFTWARE_THERMAL = 0x20,
    ML_REASON_HARDWARE_THERMAL = 0x40,
    ML_REASON_POWER_BRAKE = 0x80,

    ML_TEXT_BYTES = 96, /* of a name or a UUID */
};

#define ML_ALL_LINKS UINT32_MAX

struct ml_pci {
    char old_address[16];
    unsigned domain, bus, device, unused[2];
    char address[32];
};

struct ml_memory {
    unsigned long long total, free, used;
};

struct ml_utilization {
    unsigned gpu, memory;
};

struct ml_field {
    unsigned id, scope;
    long long unused[2];
    int type, status;
    unsigned long long value;
};

/* Each is "nvml" and this name there, and returns a status. A device is a pointer. */
// clang-format off
#define FOR_EACH_ML_FUNCTION(X) \
    X(Init_v2, (void)) \
    X(DeviceGetCount_v2, (unsigned *count)) \
    X(DeviceGetHandleByIndex_v2, (unsigned index, void **device)) \
    X(DeviceGetHandleByPciBusId_v2, (const char *address, void **device)) \
    X(DeviceGetPciInfo_v3, (void *device, struct ml_pci *pci)) \
    X(DeviceGetUUID, (void *device, char *text, unsigned capacity)) \
    X(DeviceGetName, (void *device, char *text, unsigned capacity)) \
    X(DeviceGetClockInfo, (void *device, int clock, unsigned *megahertz)) \
    X(DeviceGetPowerUsage, (void *device, unsigned *milliwatts)) \
    X(DeviceGetEnforcedPowerLimit, (void *device, unsigned *milliwatts)) \
    X(DeviceGetTemperature, (void *device, int sensor, unsigned *celsius)) \
    X(DeviceGetMemoryInfo, (void *device, struct ml_memory *memory)) \
    X(DeviceGetUtilizationRates, (void *device, struct ml_utilization *percent)) \
    X(DeviceGetPcieThroughput, (void *device, int direction, unsigned *kilobytes_a_second)) \
    X(DeviceGetFieldValues, (void *device, int count, struct ml_field *fields)) \
    X(DeviceGetCurrentClocksThrottleReasons, (void *device, unsigned long long *reasons)) \
    X(DeviceGetCurrentClocksEventReasons, (void *device, unsigned long long *reasons))
// clang-format on
