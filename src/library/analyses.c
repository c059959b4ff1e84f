/* The commands that take options of their own. Each gives what its --json prints. */
#include "library/library.h"

#include <stdlib.h>

#include "export/collectives_json.h"
#include "export/diff_json.h"
#include "export/explain_json.h"
#include "export/memory_json.h"
#include "export/tree_json.h"
#include "render/check_report.h"
#include "sql/query.h"

static bool read_questions(const char *const *texts, struct what_if *what_if, struct error *error)
{
    for (; texts && *texts; texts++) {
        if (!what_if_check(*texts, error))
            return false;
        *ARRAY_PUSH(what_if->questions) = (struct question){.text = *texts};
    }
    return true;
}

char *gpuline_trace_explain_with(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns, const char *step,
                                 int64_t pid, const char *const *what_ifs, size_t top, unsigned flags)
{
    struct error *error = library_error();
    struct explain_request request = {.range = {from_ns, to_ns}, .step_names = step, .pid = pid};
    struct explain_report report = {.files = "FILE...", .top_count = top};
    struct what_if what_if = {0};
    struct critical_path path = {0};
    struct buffer out = {0};
    bool ok = library_check_range(&request.range, error) &&
              ((pid >= 0 && pid <= INT32_MAX) || error_set(error, ERROR_USAGE, "there is no such pid")) &&
              read_questions(what_ifs, &what_if, error) &&
              explain(trace->reader, &request, &report.explanation, error);
    report.range = request.range;
    if (ok && what_if.questions.count) {
        report.what_if = &what_if;
        ok = what_if_play(trace->reader, request.range, report.explanation.pid, &what_if, error);
    }
    if (ok && flags & GPULINE_EXPLAIN_CRITICAL_PATH) {
        report.path = &path;
        critical_path_find(trace->reader, request.range, report.explanation.pid, &path, NULL, NULL);
    }
    if (ok)
        explain_write_json(&out, trace->reader, &report);
    explanation_free(&report.explanation);
    critical_path_free(&path);
    free(what_if.questions.items);
    return library_text(&out, ok);
}

char *gpuline_trace_tree(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns, size_t top)
{
    struct error *error = library_error();
    struct tree_request request = {.range = {from_ns, to_ns}, .top_count = top};
    struct tree tree = {0};
    struct buffer out = {0};
    bool ok = library_check_range(&request.range, error) && tree_compute(trace->reader, &request, &tree, error);
    if (ok)
        tree_write_json(&out, trace->reader, &tree);
    tree_free(&tree);
    return library_text(&out, ok);
}

char *gpuline_trace_memory(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns, size_t top)
{
    struct time_range range = {from_ns, to_ns};
    struct buffer out = {0};
    if (!library_check_range(&range, library_error()))
        return NULL;
    memory_uses uses = memory_uses_find(trace->reader, range);
    memory_write_json(&out, trace->reader, &uses, top, false);
    memory_uses_free(&uses);
    return library_text(&out, true);
}

char *gpuline_trace_collectives(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns, size_t top)
{
    struct error *error = library_error();
    struct time_range range = {from_ns, to_ns};
    struct collectives collectives = {0};
    struct buffer out = {0};
    bool ok = library_check_range(&range, error) && collectives_find(trace->reader, range, &collectives, error);
    if (ok)
        collectives_write_json(&out, trace->reader, &collectives, top);
    collectives_free(&collectives);
    return library_text(&out, ok);
}

char *gpuline_trace_diff(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns,
                         struct gpuline_trace *after, const char *step, size_t top)
{
    struct error *error = library_error();
    struct time_range range = {from_ns, to_ns};
    struct trace_reader *readers[] = {trace->reader, after->reader};
    struct diff diff;
    struct buffer out = {0};
    if (!library_check_range(&range, error))
        return NULL;
    bool ok = diff_compute(readers, (struct time_range[]){range, range}, step, &diff, error);
    if (ok)
        diff_write_json(&out, readers, &diff, top);
    diff_free(&diff);
    return library_text(&out, ok);
}

char *gpuline_trace_check(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns,
                          struct gpuline_trace *baseline, const char *const *settings)
{
    struct error *error = library_error();
    struct time_range range = {from_ns, to_ns};
    struct limits limits = limits_none();
    check_list checks = {0};
    struct buffer out = {0};
    bool ok = library_check_range(&range, error);
    for (; ok && settings && settings[0]; settings += 2)
        ok = settings[1] ? limits_set(&limits, settings[0], settings[1], error)
                         : error_set(error, ERROR_USAGE, "%s has no value", settings[0]);
    limits.baseline = baseline ? baseline->reader : NULL;
    limits.baseline_range = range;
    ok = ok &&
         (baseline || !limits_are_none(&limits) ||
          error_set(error, ERROR_USAGE, "give a limit or a baseline")) &&
         checks_run(trace->reader, range, &limits, &checks, error);
    if (ok)
        checks_write(&out, NULL, trace->reader, &checks, CHECKS_AS_JSON);
    checks_free(&checks);
    free(limits.regions.items);
    return library_text(&out, ok);
}

char *gpuline_trace_sql(struct gpuline_trace *trace, int64_t from_ns, int64_t to_ns, const char *query)
{
    struct error *error = library_error();
    struct sql_scope scope = {.reader = trace->reader, .range = {from_ns, to_ns}};
    struct sql_request request = {.text = query, .format = ROWS_AS_JSON, .shares_sqlite = true};
    struct writer writer = writer_open(-1, false);
    bool ok = library_check_range(&scope.range, error) && sql_query(&scope, &request, &writer, error);
    return library_text(&writer.text, ok);
}
