#include "analysis/compare/name_samples.h"

#include <assert.h>
#include <ctype.h>
#include <stdlib.h>

#include "analysis/frames/labels.h"
#include "base/decimal.h"
#include "base/symbol.h"
#include "vendors/own_code.h"
#include "vendors/steps.h"
#include "vendors/vendors.h"

#define MEMO_SIZE 8192
/* Stands for a label's kind, at the start of a key. */
#define LABEL_KEY 0x7f

struct name_memo {
    struct buffer text;
    struct remembered {
        const struct trace_reader *reader;
        uint8_t kind, direction;
        bool is_label;
        uint32_t name, place;
    } all[MEMO_SIZE];
};

void sample_add(struct sample *sample, int64_t ns)
{
    sample->count++;
    sample->total_ns = saturating_add(sample->total_ns, ns);
    sample->squares += (double)ns * (double)ns;
}

/* "epoch#3", and for a region also "epoch 3". */
static struct slice without_counter(struct slice name, bool is_region)
{
    size_t size = name.size;
    while (size && isdigit((unsigned char)name.data[size - 1]))
        size--;
    bool counts = size > 1 && size < name.size &&
                  (name.data[size - 1] == '#' || (is_region && name.data[size - 1] == ' '));
    return counts ? (struct slice){name.data, size - 1} : name;
}

/* Without its parameters and its template arguments, unless nothing else is left. */
static void put_common_kernel(struct buffer *out, struct slice name)
{
    size_t kept = out->size, start = out->size, depth = 0;
    symbol_shorten(out, vendors_plain_kernel_name(name), SIZE_MAX);
    for (size_t i = start; i < out->size; i++) {
        depth += out->data[i] == '<';
        if (depth == 0)
            out->data[kept++] = out->data[i];
        else
            depth -= out->data[i] == '>';
    }
    out->size = kept > start ? kept : out->size;
}

void put_common_name(struct buffer *out, struct slice name, const struct span *span)
{
    struct python_place place;
    if (span->kind == KIND_COPY && span->direction)
        buffer_printf(out, "copy %s", direction_descriptions[span->direction]);
    else if (span->kind == KIND_MEMSET)
        buffer_put_string(out, "memset");
    else if (span->kind == KIND_KERNEL)
        put_common_kernel(out, name);
    else if (span->kind == KIND_API)
        vendors_put_common_call(out, name);
    else if (span->role == REGION_PYTHON_FRAME && vendors_split_python_frame(name, &place))
        buffer_printf(out, "%.*s: %.*s", SLICE_ARGS(place.file), SLICE_ARGS(place.function));
    else if (span->role == REGION_STEP && vendors_step_name(name).promise == PROMISE_PHASED)
        buffer_printf(out, "step (%s)", step_phase_names[vendors_step_name(name).phase]);
    else
        buffer_put_slice(out, without_counter(name, span->kind == KIND_REGION));
}

static uint32_t look_up(struct common_names *names, struct trace_reader *reader, const struct span *span,
                        bool is_label)
{
    struct buffer *text = &names->memo->text;
    text->size = 0;
    buffer_put_char(text, (char)(is_label ? LABEL_KEY : span->kind));
    put_common_name(text, reader_string(reader, span->name),
                    is_label ? &(struct span){.kind = KIND_KERNEL} : span);
    if (names->all.count >= COMMON_NAMES_MAX &&
        dictionary_get(&names->by_text, buffer_slice(text)) == DICTIONARY_ABSENT) {
        text->size = 1;
        buffer_put_string(text, "(other names)");
    }
    uint32_t *place = dictionary_at(&names->by_text, buffer_slice(text));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)names->all.count;
        *ARRAY_PUSH(names->all) = (struct common_name){
            .name = slice_dup(slice_from(buffer_slice(text), 1)), .kind = span->kind, .is_label = is_label};
    }
    return *place;
}

uint32_t common_names_place(struct common_names *names, struct trace_reader *reader, const struct span *span)
{
    if (!names->memo)
        names->memo = xcalloc(1, sizeof *names->memo);
    bool is_label = span_is_gpu_label(reader, span);
    struct remembered *memo = &names->memo->all[(span->name * 4U + span->kind) % MEMO_SIZE];
    if (memo->reader != reader || memo->name != span->name || memo->kind != span->kind ||
        memo->direction != span->direction || memo->is_label != is_label)
        *memo = (struct remembered){.reader = reader,
                                    .kind = span->kind,
                                    .direction = span->direction,
                                    .name = span->name,
                                    .is_label = is_label,
                                    .place = look_up(names, reader, span, is_label)};
    return memo->place;
}

static void add_lane(struct common_names *names, size_t run, struct trace_reader *reader,
                     const struct lane *lane, struct time_range range)
{
    bool only_labels = reader_catalog(reader)->tracks.items[lane_track(lane->key)].type == TRACK_DEVICE_SIDE;
    struct span_cursor *cursor = span_cursor_new(
        reader, range, only_labels ? KIND_BIT(KIND_REGION) : KINDS_SPANS & ~KIND_BIT(KIND_MARK));
    span_cursor_add_lane(cursor, lane);
    for (const struct found_span *found; (found = span_cursor_next(cursor));)
        if (found->span.start_ns >= range.from_ns &&
            (!only_labels || span_is_gpu_label(reader, &found->span))) {
            uint32_t place = common_names_place(names, reader, &found->span);
            sample_add(&names->all.items[place].runs[run], span_duration(&found->span));
        }
    span_cursor_free(cursor);
}

/* Sums need no order, so it reads one lane at a time, and takes no more memory however many spans are open. */
void common_names_add(struct common_names *names, size_t run, struct trace_reader *reader,
                      struct time_range on_gpu, struct time_range on_host)
{
    assert(run < COUNT_OF(names->all.items->runs));
    struct lane_list lanes = reader_lanes(reader);
    for (size_t i = 0; i < lanes.count; i++) {
        uint32_t type = reader_catalog(reader)->tracks.items[lane_track(lanes.items[i].key)].type;
        if (type == TRACK_STREAM || type == TRACK_RING || type == TRACK_DEVICE_SIDE)
            add_lane(names, run, reader, &lanes.items[i], on_gpu);
        else if (type == TRACK_THREAD || type == TRACK_ASYNC)
            add_lane(names, run, reader, &lanes.items[i], on_host);
    }
}

bool common_name_repeats_kernel(const struct common_names *names, const struct common_name *name)
{
    if (!name->is_label)
        return false;
    struct buffer key = {0};
    buffer_printf(&key, "%c%s", KIND_KERNEL, name->name);
    uint32_t place = dictionary_get(&names->by_text, buffer_slice(&key));
    buffer_free(&key);
    bool repeats = place != DICTIONARY_ABSENT;
    for (size_t run = 0; repeats && run < COUNT_OF(name->runs); run++)
        repeats = !label_tells_more(name->runs[run].total_ns, names->all.items[place].runs[run].total_ns);
    return repeats;
}

void common_names_free(struct common_names *names)
{
    for (size_t i = 0; i < names->all.count; i++)
        free(names->all.items[i].name);
    free(names->all.items);
    dictionary_free(&names->by_text);
    if (names->memo)
        buffer_free(&names->memo->text);
    free(names->memo);
}
