#include "import/guess.h"

#include "base/text.h"

const char *guess_file_type(struct slice head)
{
    static const struct {
        const char *start, *type;
    } known[] = {{"\177ELF", "a program (to record it: gpuline record -- PROGRAM)"},
                 {"PERFILE2", "perf's data (perf script prints what gpuline reads)"},
                 {"NVR", "an Nsight Compute report, which has no timeline"},
                 {"PAR1", "a Parquet table"},
                 {"\211PNG", "a PNG picture"},
                 {"%PDF", "a PDF document"},
                 {"BZh", "compressed with bzip2 (unpack it first)"},
                 {"\004\042\115\030", "compressed with LZ4 (unpack it first)"},
                 {"version https://git-lfs", "a Git LFS pointer (git lfs pull fetches the file)"},
                 {"<", "HTML or XML"},
                 {"#!", "a script"}};
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (slice_starts_with(head, known[i].start))
            return known[i].type;
    if (slice_contains(head, "Time(%)") || slice_contains(head, "TotalDurationNs") ||
        slice_contains(head, "Time (%)"))
        return "a profiler's totals, which have no timeline";
    struct slice first_line = slice_split(&head, '\n');
    if (!text_is_clean(first_line))
        return "binary data";
    return slice_contains(first_line, ",") ? "a CSV table" : "text";
}
