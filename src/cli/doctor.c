#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/features.h"
#include "base/text.h"
#include "capture/counters.h"
#include "capture/kernel.h"
#include "capture/libraries.h"
#include "capture/source_table.h"
#include "cli/command.h"
#include "cli/reading.h"
#include "codec/json_writer.h"

#define PROBE_LIMIT_SECONDS 20
/* The report has a row for each source, and then one each for the kernel's events and the GPUs' counters. */
#define SYSTEM_ROW SOURCE_COUNT
#define COUNTERS_ROW (SOURCE_COUNT + 1)
#define ROW_COUNT (SOURCE_COUNT + 2)

enum probe_result {
    PROBE_FINE,
    PROBE_NO_DEVICE,
    PROBE_NO_CUPTI_WORKS
};

static bool cupti_accepts(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY), *subscriber;
    int (*subscribe)(void **, void (*)(void), void *) =
        library ? (__typeof__(subscribe))dlsym(library, "cuptiSubscribe") : NULL;
    return subscribe && subscribe(&subscriber, abort, NULL) == 0;
}

static enum probe_result try_cuda(const struct findings *findings)
{
    void *driver = dlopen(findings->cuda_driver, RTLD_LAZY);
    int (*initialise)(unsigned) = driver ? (__typeof__(initialise))dlsym(driver, "cuInit") : NULL;
    if (!initialise || initialise(0) != 0)
        return PROBE_NO_DEVICE;
    for (size_t i = 0; i < findings->cuptis.count; i++)
        if (cupti_accepts(findings->cuptis.items[i]))
            return PROBE_FINE;
    return PROBE_NO_CUPTI_WORKS;
}

static void overrule(struct diagnosis *diagnosis, const char *why, const char *fix)
{
    diagnosis_free(diagnosis);
    *diagnosis = (struct diagnosis){false, xstrdup(why), xstrdup(fix)};
}

/* Having the libraries is not enough. They are tried in a child, as a broken driver can crash or hang. */
static void probe_cuda(const struct findings *findings, struct diagnosis *diagnosis)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        alarm(PROBE_LIMIT_SECONDS);
        _exit((int)try_cuda(findings));
    }
    if (child < 0 || waitpid(child, &status, 0) < 0 || status == 0)
        return;
    if (WIFEXITED(status) && WEXITSTATUS(status) == PROBE_NO_CUPTI_WORKS)
        overrule(diagnosis, "no libcupti here works with this driver",
                 "install the CUPTI of the CUDA version that nvidia-smi shows, and export "
                 "GPULINE_CUPTI=/path/to/it");
    else
        overrule(diagnosis, "the NVIDIA driver finds no GPU that it can use",
                 "nvidia-smi says why; check CUDA_VISIBLE_DEVICES too");
}

static struct diagnosis diagnose(const struct findings *findings, enum source_id source)
{
    struct diagnosis diagnosis = source_diagnose(source, findings);
    /* The static build for gpu-check has no dynamic linker to load a driver with. */
    if (diagnosis.can_record && source == SOURCE_CUDA && getauxval(AT_BASE))
        probe_cuda(findings, &diagnosis);
    if (diagnosis.can_record && source == SOURCE_HIP && access("/dev/kfd", R_OK | W_OK) != 0) {
        bool exists = access("/dev/kfd", F_OK) == 0;
        overrule(&diagnosis, exists ? "you may not open /dev/kfd" : "there is no AMD GPU driver (/dev/kfd)",
                 exists ? "sudo usermod -aG render,video $USER, then log in again"
                        : "sudo modprobe amdgpu, or start the container with --device /dev/kfd");
    }
    return diagnosis;
}

/* It only looks: nothing is mounted or made. */
static struct diagnosis diagnose_system(void)
{
    if (!WITH_TRACEFS)
        return (struct diagnosis){false, xstrdup("this gpuline was built without libtracefs"),
                                  xstrdup("record with trace-cmd, whose files gpuline reads")};
    if (access(TRACEFS_PATH "/instances", W_OK) == 0)
        return (struct diagnosis){true, xstrdup("the kernel's events, with --system"), NULL};
    bool is_mounted = errno != ENOENT;
    return (struct diagnosis){
        false,
        xstrdup(is_mounted ? "you may not write to " TRACEFS_PATH "/instances" : "tracefs is not mounted"),
        xstrdup(is_mounted ? TRACEFS_PERMISSION_FIX : TRACEFS_MOUNT_FIX)};
}

static const char *row_name(int row)
{
    return row == SYSTEM_ROW ? "system" : row == COUNTERS_ROW ? "sensors" : source_table[row].name;
}

static void put_text(struct buffer *out, const char *name, const struct diagnosis *diagnosis)
{
    buffer_printf(out, "%-8s%-5s", name, diagnosis->can_record ? "yes" : "no");
    text_put_visible(out, slice_of(diagnosis->detail));
    if (diagnosis->fix)
        buffer_printf(out, "\n%13s%s: %s", "", diagnosis->can_record ? "better" : "fix", diagnosis->fix);
    buffer_put_char(out, '\n');
}

static void write_text(struct buffer *out, const struct diagnosis diagnoses[ROW_COUNT])
{
    for (int row = 0; row < ROW_COUNT; row++)
        put_text(out, row_name(row), &diagnoses[row]);
    for (const struct feature *feature = features; feature < features + feature_count; feature++)
        if (!feature->is_built)
            buffer_printf(out, "Built without %s, so %s is off.\n", feature->library, feature->purpose);
}

static void write_json(struct buffer *out, const struct diagnosis diagnoses[ROW_COUNT])
{
    struct json_writer json = {.out = out};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "sources");
    for (int row = 0; row < ROW_COUNT; row++) {
        json_new_line(&json, 1);
        json_begin_object(&json, NULL);
        json_write_string(&json, "name", row_name(row));
        json_write_boolean(&json, "can_record", diagnoses[row].can_record);
        json_write_string(&json, "detail", diagnoses[row].detail);
        json_write_string(&json, "fix", diagnoses[row].fix);
        json_end(&json);
    }
    json_end(&json);
    json_new_line(&json, 0);
    json_begin_array(&json, "features");
    for (const struct feature *feature = features; feature < features + feature_count; feature++) {
        json_new_line(&json, 1);
        json_begin_object(&json, NULL);
        json_write_string(&json, "name", feature->name);
        json_write_string(&json, "library", feature->library);
        json_write_boolean(&json, "built", feature->is_built);
        json_end(&json);
    }
    json_end(&json);
    json_end_document(&json);
}

static int run(const struct options *options, struct error *error)
{
    if (options->operands.count > 1)
        error_set(error, ERROR_USAGE, "name at most one program");
    char *recorder = error_is_set(error) ? NULL : library_of_ours(RECORDER_LIBRARY, error);
    if (!recorder)
        return EXIT_FINE;
    free(recorder);
    struct findings findings;
    findings_gather(&findings, options->operands.items[0]);
    struct diagnosis diagnoses[ROW_COUNT];
    for (int source = 0; source < SOURCE_COUNT; source++)
        diagnoses[source] = diagnose(&findings, (enum source_id)source);
    diagnoses[SYSTEM_ROW] = diagnose_system();
    diagnoses[COUNTERS_ROW] = counters_diagnose();
    struct writer writer = reading_stdout();
    (options->values[OPTION_JSON] ? write_json : write_text)(&writer.text, diagnoses);
    reading_close_stdout(&writer, error);
    for (int row = 0; row < ROW_COUNT; row++)
        diagnosis_free(&diagnoses[row]);
    findings_free(&findings);
    return EXIT_FINE;
}

const struct command doctor_command = {
    .name = "doctor",
    .usage = "[OPTIONS] [PROGRAM]",
    .summary = "what can be recorded here, and how to fix what cannot",
    .details =
        "Given a program, it goes by the libraries that the program is linked to. The program is not run.\n",
    .examples = "  gpuline doctor\n"
                "  gpuline doctor ./app\n",
    .options = OPTION_BIT(OPTION_JSON),
    .run = run,
};
