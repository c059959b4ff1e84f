/* AMD's and Intel's GPUs, from the files of their kernel drivers. Which files exist depends on the chip and the
 * kernel, and one that exists can fail to be read, as during a reset. */
#include "counters/gpu.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

#define TEMPERATURES_MAX 3

/* amdgpu's gpu_metrics starts with its size and two numbers of its version. Some versions have the reasons for
 * throttling in a form that is the same for all chips: the SMU_THROTTLER bits, or all ones if the chip has
 * none.
 */
#define METRICS_FORMAT_AT 2
#define METRICS_CONTENT_AT 3
#define METRICS_1_3_REASONS_AT 112
#define METRICS_2_2_REASONS_AT 120                  /* also in 2.3 and 2.4 */
#define AMD_POWER_BITS UINT64_C(0x00000000ffffffff) /* power, and current */
#define AMD_HEAT_BITS UINT64_C(0x0000ffff00000000)

static bool read_number(const char *folder, const char *file, double *value)
{
    char text[32], *end;
    if (!folder[0] || file_read_small(text, sizeof text, "%s/%s", folder, file) <= 0)
        return false;
    *value = (double)strtoll(text, &end, 10);
    return end != text && (*end == '\n' || !*end);
}

/* `divisor` takes the file's unit to ours. */
static bool report_file(struct gpu *gpu, const char *folder, const char *file, const char *name,
                        const char *unit, double divisor)
{
    double value;
    bool is_read = read_number(folder, file, &value);
    if (is_read)
        gpu_report(gpu, name, unit, value / divisor);
    return is_read;
}

/* The first folder that matches and, with `name`, has that in its file "name". Empty if there is none. */
static void find_folder(const struct gpu *gpu, const char *pattern, const char *name, char path[PATH_MAX])
{
    glob_t found = {0};
    snprintf(path, PATH_MAX, "%s/%s", gpu->folder, pattern);
    glob(path, 0, NULL, &found);
    path[0] = '\0';
    for (size_t i = 0; i < found.gl_pathc && !path[0]; i++) {
        char text[GPU_NAME_BYTES] = "";
        if (name)
            file_read_small(text, sizeof text, "%s/name", found.gl_pathv[i]);
        text[strcspn(text, "\n")] = '\0';
        if (!name || strcmp(text, name) == 0)
            snprintf(path, PATH_MAX, "%s", found.gl_pathv[i]);
    }
    globfree(&found);
}

/* i915 has further ones, for parts of the chip. */
static void find_hwmon(const struct gpu *gpu, char path[PATH_MAX])
{
    find_folder(gpu, "hwmon/hwmon*", gpu->driver->name, path);
}

static void read_temperatures(struct gpu *gpu, const char *hwmon)
{
    for (int number = 1; hwmon[0] && number <= TEMPERATURES_MAX; number++) {
        char file[32], label[24], name[GPU_NAME_BYTES];
        file_read_small(label, sizeof label, "%s/temp%d_label", hwmon, number);
        label[strcspn(label, "\n")] = '\0';
        if (label[0])
            snprintf(name, sizeof name, "temperature (%s)", label);
        else
            snprintf(name, sizeof name, number == 1 ? "temperature" : "temperature %d", number);
        snprintf(file, sizeof file, "temp%d_input", number);
        report_file(gpu, hwmon, file, name, "°C", 1e3);
    }
}

static void read_amd_throttling(struct gpu *gpu)
{
    char metrics[4096];
    long size = file_read_small(metrics, sizeof metrics, "%s/gpu_metrics", gpu->folder);
    if (size <= METRICS_CONTENT_AT)
        return;
    int format = (unsigned char)metrics[METRICS_FORMAT_AT],
        content = (unsigned char)metrics[METRICS_CONTENT_AT];
    size_t at = format == 1 && content == 3                   ? METRICS_1_3_REASONS_AT
                : format == 2 && content >= 2 && content <= 4 ? METRICS_2_2_REASONS_AT
                                                              : 0;
    uint64_t bits = UINT64_MAX;
    if (at && at + sizeof bits <= (size_t)size)
        memcpy(&bits, metrics + at, sizeof bits);
    if (bits != UINT64_MAX)
        gpu_report_throttling(gpu, (unsigned)((bits & AMD_POWER_BITS) != 0) << THROTTLE_POWER |
                                       (unsigned)((bits & AMD_HEAT_BITS) != 0) << THROTTLE_HEAT |
                                       (unsigned)((bits & ~(AMD_POWER_BITS | AMD_HEAT_BITS)) != 0)
                                           << THROTTLE_HARDWARE);
}

enum gpu_state sysfs_read_amdgpu(struct gpu *gpu)
{
    char hwmon[PATH_MAX];
    double percent = 0;
    find_hwmon(gpu, hwmon);
    report_file(gpu, hwmon, "freq1_input", COUNTER_CLOCK, "MHz", 1e6);
    read_amd_throttling(gpu);
    report_file(gpu, hwmon, "freq2_input", "memory clock", "MHz", 1e6);
    if (!report_file(gpu, hwmon, "power1_input", "power", "W", 1e6))
        report_file(gpu, hwmon, "power1_average", "power", "W", 1e6);
    report_file(gpu, hwmon, "power1_cap", "power limit", "W", 1e6);
    read_temperatures(gpu, hwmon);
    report_file(gpu, gpu->folder, "mem_info_vram_used", "memory used", "bytes", 1);
    if (read_number(gpu->folder, "gpu_busy_percent", &percent))
        gpu_report(gpu, "utilization", "%", percent);
    gpu->is_busy = percent > 0;
    return GPU_READ;
}

/* The two drivers have the same reasons, in files with different prefixes. */
static void read_intel_throttling(struct gpu *gpu, const char *folder, const char *prefix)
{
    static const struct {
        const char *name;
        enum throttle_reason reason;
    } files[] = {{"pl1", THROTTLE_POWER},    {"pl2", THROTTLE_POWER},         {"pl4", THROTTLE_POWER},
                 {"vr_tdc", THROTTLE_POWER}, {"thermal", THROTTLE_HEAT},      {"ratl", THROTTLE_HEAT},
                 {"prochot", THROTTLE_HEAT}, {"vr_thermalert", THROTTLE_HEAT}};
    unsigned reasons = 0;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        char file[64];
        double is_set;
        snprintf(file, sizeof file, "%s%s", prefix, files[i].name);
        if (!read_number(folder, file, &is_set))
            return;
        reasons |= (unsigned)(is_set != 0) << files[i].reason;
    }
    gpu_report_throttling(gpu, reasons);
}

/* Only a discrete GPU has these. Under xe, channel 1 is the card and 2 the package, and a chip may have one. */
static void read_intel_hwmon(struct gpu *gpu)
{
    char hwmon[PATH_MAX];
    double microjoules, microwatts;
    find_hwmon(gpu, hwmon);
    if (read_number(hwmon, "energy1_input", &microjoules))
        gpu_report_rate(gpu, "power", "W", (uint64_t)microjoules, 1e-6);
    if (read_number(hwmon, "energy2_input", &microjoules))
        gpu_report_rate(gpu, "power (package)", "W", (uint64_t)microjoules, 1e-6);
    /* 0 means that there is no limit. */
    if (read_number(hwmon, "power1_max", &microwatts) && microwatts > 0)
        gpu_report(gpu, "power limit", "W", microwatts / 1e6);
    if (read_number(hwmon, "power2_max", &microwatts) && microwatts > 0)
        gpu_report(gpu, "power limit (package)", "W", microwatts / 1e6);
    read_temperatures(gpu, hwmon);
}

/* An idle GPU's clock reads as 0. */
static bool read_intel_clock(struct gpu *gpu, const char *folder, const char *file)
{
    double megahertz = 0;
    bool is_read = read_number(folder, file, &megahertz);
    if (is_read)
        gpu_report(gpu, COUNTER_CLOCK, "MHz", megahertz);
    gpu->is_busy = megahertz > 0;
    return is_read;
}

enum gpu_state sysfs_read_i915(struct gpu *gpu)
{
    char card[PATH_MAX];
    find_folder(gpu, "drm/card*", NULL, card);
    if (!read_intel_clock(gpu, card, "gt/gt0/rps_act_freq_mhz"))
        read_intel_clock(gpu, card, "gt_act_freq_mhz");
    read_intel_throttling(gpu, card, "gt/gt0/throttle_reason_");
    read_intel_hwmon(gpu);
    return GPU_READ;
}

enum gpu_state sysfs_read_xe(struct gpu *gpu)
{
    read_intel_clock(gpu, gpu->folder, "tile0/gt0/freq0/act_freq");
    read_intel_throttling(gpu, gpu->folder, "tile0/gt0/freq0/throttle/reason_");
    read_intel_hwmon(gpu);
    return GPU_READ;
}
