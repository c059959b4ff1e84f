/* NVIDIA's GPUs. Any function may be missing from the library, and any GPU may refuse any of them. */
#include "counters/gpu.h"

#include <ctype.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "counters/nvml_abi.h"

#define LIBRARY "libnvidia-ml.so.1"
#define NO_FUNCTION (-1)
#define UUID_PREFIX "GPU-"

static struct {
#define DECLARE(name, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    FOR_EACH_ML_FUNCTION(DECLARE)
    const char *(*ErrorString)(int status);
} ml;

static char load_problem[GPU_TEXT_BYTES];

#define CALL(name, ...) (ml.name ? ml.name(__VA_ARGS__) : NO_FUNCTION)

static const char *status_text(int status)
{
    return status == NO_FUNCTION ? "a function is missing"
           : ml.ErrorString      ? ml.ErrorString(status)
                                 : "an error";
}

static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    if (!library) {
        snprintf(load_problem, sizeof load_problem, "there is no " LIBRARY);
        return;
    }
#define FIND(name, parameters) ml.name = (__typeof__(ml.name))dlsym(library, "nvml" #name);
    FOR_EACH_ML_FUNCTION(FIND)
    FIND(ErrorString, ())
    /* Drivers before 535 have only the older name. */
    if (!ml.DeviceGetCurrentClocksEventReasons)
        ml.DeviceGetCurrentClocksEventReasons = ml.DeviceGetCurrentClocksThrottleReasons;
    int status = ml.Init_v2 ? ml.Init_v2() : NO_FUNCTION;
    if (status != ML_OK)
        snprintf(load_problem, sizeof load_problem, "NVML does not start: %s", status_text(status));
}

static bool is_loaded(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return !load_problem[0];
}

void nvml_list(void (*take)(const char *address))
{
    unsigned count = 0;
    if (!is_loaded() || CALL(DeviceGetCount_v2, &count) != ML_OK)
        return;
    for (unsigned index = 0; index < count; index++) {
        void *device;
        struct ml_pci pci;
        char address[GPU_NAME_BYTES];
        if (CALL(DeviceGetHandleByIndex_v2, index, &device) != ML_OK ||
            CALL(DeviceGetPciInfo_v3, device, &pci) != ML_OK)
            continue;
        snprintf(address, sizeof address, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
        take(address);
    }
}

static enum gpu_state fail(struct gpu *gpu, const char *why)
{
    snprintf(gpu->problem, sizeof gpu->problem, "%s", why);
    return GPU_FAILED;
}

/* "GPU-5d5ba0d6-d33d-2b2c-524d-9e3d8d2b8a77" has the bytes in the order that CUDA, OpenCL and Vulkan give. */
static void read_uuid(struct gpu *gpu)
{
    char text[ML_TEXT_BYTES] = "";
    size_t size = 0;
    if (CALL(DeviceGetUUID, gpu->nvml, text, sizeof text) != ML_OK ||
        strncmp(text, UUID_PREFIX, strlen(UUID_PREFIX)) != 0)
        return;
    for (const char *at = text + strlen(UUID_PREFIX); *at && size + 1 < sizeof gpu->uuid; at++)
        if (*at != '-')
            gpu->uuid[size++] = (char)tolower((unsigned char)*at);
}

static enum gpu_state open_device(struct gpu *gpu)
{
    if (!is_loaded())
        return fail(gpu, load_problem);
    int status = CALL(DeviceGetHandleByPciBusId_v2, gpu->address, &gpu->nvml);
    if (status == ML_NO_PERMISSION || status == ML_NOT_FOUND)
        return GPU_NOT_OURS;
    if (status != ML_OK)
        return fail(gpu, status_text(status));
    char name[ML_TEXT_BYTES] = "";
    if (CALL(DeviceGetName, gpu->nvml, name, sizeof name) == ML_OK)
        snprintf(gpu->model, sizeof gpu->model, "%.95s", name);
    read_uuid(gpu);
    return GPU_READ;
}

/* Idleness and clocks that the user set are reasons there too, but no throttling. */
static unsigned reasons_of(unsigned long long bits)
{
    bool is_power = bits & (ML_REASON_POWER_CAP | ML_REASON_POWER_BRAKE);
    bool is_heat = bits & (ML_REASON_SOFTWARE_THERMAL | ML_REASON_HARDWARE_THERMAL);
    bool is_untold =
        bits & ML_REASON_HARDWARE && !(bits & (ML_REASON_POWER_BRAKE | ML_REASON_HARDWARE_THERMAL));
    return (unsigned)is_power << THROTTLE_POWER | (unsigned)is_heat << THROTTLE_HEAT |
           (unsigned)is_untold << THROTTLE_HARDWARE;
}

/* Each call for PCIe takes 20 ms, since that is when it counts. */
static void read_links(struct gpu *gpu)
{
    static const char *const names[] = {"NVLink sent", "NVLink received"};
    struct ml_field fields[] = {{.id = ML_FIELD_NVLINK_SENT_KIB, .scope = ML_ALL_LINKS},
                                {.id = ML_FIELD_NVLINK_RECEIVED_KIB, .scope = ML_ALL_LINKS}};
    bool has_fields = CALL(DeviceGetFieldValues, gpu->nvml, COUNT_OF(fields), fields) == ML_OK;
    for (size_t i = 0; has_fields && i < COUNT_OF(fields); i++)
        if (fields[i].status == ML_OK && fields[i].type == ML_VALUE_UINT64)
            gpu_report_rate(gpu, names[i], "KiB/s", fields[i].value, 1);
    unsigned value;
    if (CALL(DeviceGetPcieThroughput, gpu->nvml, ML_PCIE_SENT, &value) == ML_OK)
        gpu_report(gpu, "PCIe sent", "KB/s", value);
    if (CALL(DeviceGetPcieThroughput, gpu->nvml, ML_PCIE_RECEIVED, &value) == ML_OK)
        gpu_report(gpu, "PCIe received", "KB/s", value);
}

enum gpu_state nvml_read(struct gpu *gpu)
{
    enum gpu_state state = gpu->nvml ? GPU_READ : open_device(gpu);
    if (state != GPU_READ)
        return state;
    unsigned value;
    unsigned long long bits;
    struct ml_memory memory;
    struct ml_utilization percent;
    int status = CALL(DeviceGetClockInfo, gpu->nvml, ML_CLOCK_GRAPHICS, &value);
    if (status == ML_GPU_IS_LOST)
        return fail(gpu, status_text(status));
    if (status == ML_OK)
        gpu_report(gpu, COUNTER_CLOCK, "MHz", value);
    if (CALL(DeviceGetCurrentClocksEventReasons, gpu->nvml, &bits) == ML_OK)
        gpu_report_throttling(gpu, reasons_of(bits));
    if (CALL(DeviceGetClockInfo, gpu->nvml, ML_CLOCK_MEMORY, &value) == ML_OK)
        gpu_report(gpu, "memory clock", "MHz", value);
    if (CALL(DeviceGetPowerUsage, gpu->nvml, &value) == ML_OK)
        gpu_report(gpu, "power", "W", value / 1e3);
    if (CALL(DeviceGetEnforcedPowerLimit, gpu->nvml, &value) == ML_OK)
        gpu_report(gpu, "power limit", "W", value / 1e3);
    if (CALL(DeviceGetTemperature, gpu->nvml, ML_TEMPERATURE_GPU, &value) == ML_OK)
        gpu_report(gpu, "temperature", "°C", value);
    if (CALL(DeviceGetMemoryInfo, gpu->nvml, &memory) == ML_OK)
        gpu_report(gpu, "memory used", "bytes", (double)memory.used);
    if (CALL(DeviceGetUtilizationRates, gpu->nvml, &percent) == ML_OK)
        gpu_report(gpu, "utilization", "%", percent.gpu);
    read_links(gpu);
    return GPU_READ;
}
