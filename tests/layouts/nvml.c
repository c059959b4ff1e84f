/* Compiles only if recorder/counters/nvml_abi.h agrees with the nvml.h on the include path. */
#include <limits.h>
#include <nvml.h>

#include "counters/nvml_abi.h"
#include "same.h"

#define SAME_SIZE(own, real) _Static_assert(sizeof(own) == sizeof(real), #real)

SAME_SIZE(struct ml_pci, nvmlPciInfo_t);
SAME_FIELD(struct ml_pci, domain, nvmlPciInfo_t, domain);
SAME_FIELD(struct ml_pci, bus, nvmlPciInfo_t, bus);
SAME_FIELD(struct ml_pci, device, nvmlPciInfo_t, device);
SAME_SIZE(struct ml_memory, nvmlMemory_t);
SAME_FIELD(struct ml_memory, used, nvmlMemory_t, used);
SAME_SIZE(struct ml_utilization, nvmlUtilization_t);
SAME_FIELD(struct ml_utilization, gpu, nvmlUtilization_t, gpu);
SAME_SIZE(struct ml_field, nvmlFieldValue_t);
SAME_FIELD(struct ml_field, id, nvmlFieldValue_t, fieldId);
SAME_FIELD(struct ml_field, scope, nvmlFieldValue_t, scopeId);
SAME_FIELD(struct ml_field, type, nvmlFieldValue_t, valueType);
SAME_FIELD(struct ml_field, status, nvmlFieldValue_t, nvmlReturn);
SAME_FIELD(struct ml_field, value, nvmlFieldValue_t, value.ullVal);

SAME_VALUE(ML_OK, NVML_SUCCESS);
SAME_VALUE(ML_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
SAME_VALUE(ML_NOT_FOUND, NVML_ERROR_NOT_FOUND);
SAME_VALUE(ML_GPU_IS_LOST, NVML_ERROR_GPU_IS_LOST);
SAME_VALUE(ML_CLOCK_GRAPHICS, NVML_CLOCK_GRAPHICS);
SAME_VALUE(ML_CLOCK_MEMORY, NVML_CLOCK_MEM);
SAME_VALUE(ML_TEMPERATURE_GPU, NVML_TEMPERATURE_GPU);
SAME_VALUE(ML_PCIE_SENT, NVML_PCIE_UTIL_TX_BYTES);
SAME_VALUE(ML_PCIE_RECEIVED, NVML_PCIE_UTIL_RX_BYTES);
SAME_VALUE(ML_FIELD_NVLINK_SENT_KIB, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX);
SAME_VALUE(ML_FIELD_NVLINK_RECEIVED_KIB, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX);
SAME_VALUE(ML_VALUE_UINT64, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG);
SAME_VALUE(ML_REASON_POWER_CAP, nvmlClocksThrottleReasonSwPowerCap);
SAME_VALUE(ML_REASON_HARDWARE, nvmlClocksThrottleReasonHwSlowdown);
SAME_VALUE(ML_REASON_SOFTWARE_THERMAL, nvmlClocksThrottleReasonSwThermalSlowdown);
SAME_VALUE(ML_REASON_HARDWARE_THERMAL, nvmlClocksThrottleReasonHwThermalSlowdown);
SAME_VALUE(ML_REASON_POWER_BRAKE, nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
SAME_VALUE(ML_TEXT_BYTES, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
SAME_VALUE(ML_TEXT_BYTES, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
SAME_VALUE(ML_ALL_LINKS, UINT_MAX);

/* Each function has that name there. The stand-in, which is built on this header, checks their parameters. */
#ifndef nvmlClocksEventReasonNone
#define nvmlDeviceGetCurrentClocksEventReasons nvmlDeviceGetCurrentClocksThrottleReasons
#endif
#define IS_DECLARED(name, parameters) _Static_assert(sizeof(&nvml##name) > 0, #name);
FOR_EACH_ML_FUNCTION(IS_DECLARED)
