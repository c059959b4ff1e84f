/* A libnvidia-ml, built on the real header. The file that STANDIN_NVML names has a line for each GPU, such as
 * "gpu bus=3 uuid=1 clock=1900", and is read at each call. These fields make a GPU unkind:
 *
 *   hidden   a container was not given it       (absent) a field that is left out is not supported
 *   lost     it has fallen off the bus          hangs    its calls never return
 *   crashes  the library does                   nvlink   is the total so far, which a test can lower
 *
 * Getting a GPU's handle wakes it, which leaves a file beside the first. A failed call scribbles on its result.
 */
#include <limits.h>
#include <nvml.h>
#include <unistd.h>

#include "script.h"

#define LINE_BYTES 256

static bool has_started;

static bool read_line(uintptr_t index, char line[LINE_BYTES])
{
    FILE *file = fopen(getenv("STANDIN_NVML"), "r");
    bool is_read = file != NULL;
    for (uintptr_t i = 0; is_read && i <= index; i++)
        is_read = fgets(line, LINE_BYTES, file);
    if (file)
        fclose(file);
    return is_read;
}

static nvmlReturn_t reach(nvmlDevice_t device, char line[LINE_BYTES])
{
    REQUIRE(has_started && read_line((uintptr_t)device - 1, line));
    REQUIRE(!number_of(line, "crashes"));
    while (number_of(line, "hangs"))
        pause();
    return number_of(line, "lost") ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

/* A field that the line lacks is not supported. */
static nvmlReturn_t give(nvmlDevice_t device, const char *key, unsigned *value)
{
    char line[LINE_BYTES];
    nvmlReturn_t status = reach(device, line);
    *value = status == NVML_SUCCESS ? (unsigned)number_or(line, key, 0xdead) : 0xdead;
    return status != NVML_SUCCESS || text_of(line, key) ? status : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlInit_v2(void)
{
    has_started = read_line(0, (char[LINE_BYTES]){0});
    return has_started ? NVML_SUCCESS : NVML_ERROR_DRIVER_NOT_LOADED;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return result == NVML_ERROR_GPU_IS_LOST         ? "GPU is lost"
           : result == NVML_ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded"
                                                    : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    for (*deviceCount = 0; read_line(*deviceCount, (char[LINE_BYTES]){0});)
        ++*deviceCount;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    char line[LINE_BYTES], path[PATH_MAX];
    REQUIRE(has_started && read_line(index, line));
    if (number_of(line, "hidden"))
        return NVML_ERROR_NO_PERMISSION;
    snprintf(path, sizeof path, "%s.woke-%u", getenv("STANDIN_NVML"), (unsigned)number_of(line, "bus"));
    fclose(fopen(path, "w"));
    *device = (nvmlDevice_t)((uintptr_t)index + 1); /* NOLINT(performance-no-int-to-ptr) */
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *pciBusId, nvmlDevice_t *device)
{
    char line[LINE_BYTES];
    REQUIRE(strchr(pciBusId, ':'));
    for (unsigned index = 0; read_line(index, line); index++)
        if (number_of(line, "bus") == strtoul(strchr(pciBusId, ':') + 1, NULL, 16))
            return nvmlDeviceGetHandleByIndex_v2(index, device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){0};
    return give(device, "bus", &pci->bus);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    unsigned number; /* as the stand-in for CUPTI has it */
    nvmlReturn_t status = give(device, "uuid", &number);
    snprintf(uuid, length, "GPU-01%02x0000-0000-0000-0000-000000000000", number);
    return status;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    snprintf(name, length, "Stand-in GPU");
    return reach(device, (char[LINE_BYTES]){0});
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    return give(device,
                type == NVML_CLOCK_GRAPHICS ? "clock"
                : type == NVML_CLOCK_MEM    ? "memory_clock"
                                            : "other",
                clock);
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    return give(device, "power", power);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *limit)
{
    return give(device, "limit", limit);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType, unsigned *temp)
{
    return give(device, sensorType == NVML_TEMPERATURE_GPU ? "temperature" : "other", temp);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    unsigned gibibytes;
    nvmlReturn_t status = give(device, "used", &gibibytes);
    *memory = (nvmlMemory_t){.total = 1, .free = 2, .used = (unsigned long long)gibibytes << 30};
    return status;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    utilization->memory = 1;
    return give(device, "busy", &utilization->gpu);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter, unsigned *value)
{
    usleep(20000);
    return give(device, counter == NVML_PCIE_UTIL_TX_BYTES ? "sent" : "received", value);
}

/* The call succeeds even if no field does. */
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount, nvmlFieldValue_t *values)
{
    for (nvmlFieldValue_t *field = values; field < values + valuesCount; field++) {
        unsigned total;
        bool is_known = field->fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX && field->scopeId == UINT_MAX;
        field->nvmlReturn = give(device, is_known ? "nvlink" : "other", &total);
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->value.ullVal = total;
    }
    return NVML_SUCCESS;
}

/* Each version of the library has only one of the two names here. */
#ifdef nvmlClocksEventReasonNone
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long *reasons)
#else
nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device, unsigned long long *reasons)
#endif
{
    unsigned bits;
    nvmlReturn_t status = give(device, "reasons", &bits);
    *reasons = bits;
    return status;
}
