#include "capture/sources.h"

#include <stdlib.h>

#include "capture/libraries.h"
#include "capture/source_table.h"
#include "core/config.h"

/* Times go by each host's clock, so that thousands of ranks need not watch a file for them. */
static void put_schedule(struct buffer *text, const struct launch_options *options)
{
    if (options->control_path) {
        buffer_printf(text, ",control=\"%s\"", options->control_path);
        return;
    }
    if (options->delay_ns)
        buffer_printf(text, ",delay=%lldns", (long long)options->delay_ns);
    if (options->duration_ns)
        buffer_printf(text, ",duration=%lldns", (long long)options->duration_ns);
    if (options->delay_ns || options->duration_ns)
        buffer_printf(text, ",epoch=%lld", (long long)clock_now_ns() + system_epoch_offset_ns());
}

/* A rank that cannot reach the pool falls back on a file of its own, with the same choices. */
static void prepare_remote_ranks(struct preparation *preparation)
{
    const struct launch_options *options = preparation->options;
    const struct recording_choices *choices = &options->choices;
    struct buffer text = {0};
    buffer_printf(&text, CONFIG_NAME ",outdir=\"%s\"%s", options->remote_folder,
                  choices->waits_when_full ? ",no_drop" : "");
    for (size_t i = 0; i < config_option_count; i++)
        if (config_options[i].sources & choices->sources)
            buffer_printf(&text, ",%s", config_options[i].name);
    if (choices->included[0])
        buffer_printf(&text, ",include_regions=\"%s\"", choices->included);
    if (choices->excluded[0])
        buffer_printf(&text, ",exclude_regions=\"%s\"", choices->excluded);
    if (choices->trigger != CAPTURE_ALWAYS)
        buffer_printf(&text, ",capture_range=\"%s\"", choices->capture_name);
    put_schedule(&text, options);
    if (choices->window_ns)
        buffer_printf(&text, ",last=%lldns", (long long)choices->window_ns);
    if (choices->slow_ns)
        buffer_printf(&text, ",snapshot_when=\"%s:%lldns\"", choices->slow_name, (long long)choices->slow_ns);
    preparation_set(preparation, CONFIG_VARIABLE, buffer_string(&text));
    buffer_free(&text);
}

static void prepare_stacks(struct preparation *preparation)
{
    char *rate = xprintf("%zu", preparation->options->sample_rate);
    preparation_set(preparation, STACKS_VARIABLE, rate);
    free(rate);
    *ARRAY_PUSH(preparation->preloads) = STACKS_PRELOAD_LIBRARY;
    preparation->needs_hooks = true;
}

static bool add_preloads(struct preparation *preparation, struct error *error)
{
    struct buffer list = {0};
    if (preparation->needs_hooks)
        *ARRAY_PUSH(preparation->preloads) = ANNOTATION_LIBRARY;
    for (size_t i = 0; i < preparation->preloads.count && !error_is_set(error); i++) {
        char *path = library_of_ours(preparation->preloads.items[i], error);
        if (path && strchr(path, ' '))
            error_set(error, ERROR_INPUT, "%s cannot be preloaded, as its path has a space; move gpuline",
                      path);
        buffer_printf(&list, "%s%s", i ? ":" : "", path ? path : "");
        free(path);
    }
    if (preparation->options->use_libomp && !preparation->findings.libomp)
        error_set(
            error, ERROR_USAGE,
            "--libomp needs LLVM's libomp.so.5: apt install libomp5, or add its folder to LD_LIBRARY_PATH");
    else if (preparation->options->use_libomp)
        buffer_printf(&list, "%s%s", list.size ? ":" : "", preparation->findings.libomp);
    if (list.size) {
        preparation_append(preparation, "LD_PRELOAD", ":", buffer_string(&list));
        /* AddressSanitizer would otherwise stop a program that has anything preloaded before it. */
        preparation_append(preparation, "ASAN_OPTIONS", ":", "verify_asan_link_order=0");
    }
    buffer_free(&list);
    return !error_is_set(error);
}

/* That a machine lacks some vendor's software is news only if the user or the program wanted it. */
static void explain_absence(const struct preparation *preparation, enum source_id id, struct drain *drain)
{
    const struct source_row *source = &source_table[id];
    struct diagnosis diagnosis = source_diagnose(id, &preparation->findings);
    enum absence_report absence = source->absence ? source->absence(preparation) : ABSENCE_NOTE;
    if (!diagnosis.can_record && absence != ABSENCE_UNSAID) {
        char *message =
            xprintf("%s cannot be recorded: %s. To fix it: %s", source->name, diagnosis.detail, diagnosis.fix);
        if (absence == ABSENCE_NOTE || preparation->options->sources_named)
            drain_note(drain, source->unavailable_code, 1, message);
        else
            drain_hint(drain, source->unavailable_code, message);
        free(message);
    }
    diagnosis_free(&diagnosis);
}

bool sources_prepare(const struct launch_options *options, struct drain *drain, environment *variables,
                     struct error *error)
{
    char *recorder = library_of_ours(RECORDER_LIBRARY, error);
    if (!recorder)
        return false;
    struct preparation preparation = {.options = options, .variables = variables, .recorder = recorder};
    findings_gather(&preparation.findings, options->argv[0]);
    /* Only the ranks can tell which runtime they use; of any other program, we have. */
    drain->pool->choices.expects_openmp =
        preparation.findings.starts_ranks && options->choices.sources >> SOURCE_OPENMP & 1;
    if (preparation.findings.starts_ranks)
        prepare_remote_ranks(&preparation);
    for (int source = 0; source < SOURCE_COUNT; source++) {
        if (options->choices.sources >> source & 1) {
            source_table[source].prepare(&preparation);
            explain_absence(&preparation, (enum source_id)source, drain);
        }
    }
    if (options->is_coarse)
        preparation_set(&preparation, COARSE_VARIABLE, "1");
    if (options->has_stacks)
        prepare_stacks(&preparation);
    drain_note(drain, "caliper-unrecorded",
               preparation.findings.has_static_caliper && options->choices.sources >> SOURCE_CALIPER & 1,
               "the program has Caliper linked in statically, so its annotations are not recorded");
    /* The importer drops it once a process tells of its PyTorch. */
    if (options->choices.sources >> SOURCE_PYTORCH & 1 && !preparation.findings.starts_ranks)
        drain_note(drain, "pytorch-not-seen", 1,
                   "no process was seen to import PyTorch, so no operator is recorded");
    bool ok = add_preloads(&preparation, error);
    findings_free(&preparation.findings);
    free(preparation.preloads.items);
    free(recorder);
    return ok;
}
