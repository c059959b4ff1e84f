/* count_rows FILE...: prints the number of spans. */
#include <gpuline/reader.h>
#include <stdio.h>

int main(int count, char **words)
{
    struct gpuline_trace *trace = gpuline_trace_open((const char *const *)words + 1, (size_t)count - 1, 0);
    struct ArrowArrayStream stream;
    if (!trace || gpuline_trace_spans(trace, 0, INT64_MAX, NULL, NULL, NULL, 0, &stream) != 0) {
        fprintf(stderr, "%s\n", gpuline_trace_error());
        return 1;
    }
    long long rows = 0;
    for (struct ArrowArray batch; stream.get_next(&stream, &batch) == 0 && batch.release; batch.release(&batch))
        rows += batch.length;
    stream.release(&stream);
    gpuline_trace_close(trace);
    return printf("%lld\n", rows) < 0;
}
