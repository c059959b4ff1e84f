#include "view/gap.h"

#include <stdlib.h>

#include "analysis/frames/pace.h"
#include "analysis/totals/focus.h"

/* A gap's cause can lie well before it, so this many events on either side are looked at. */
#define AROUND_GAP_EVENTS 20000
/* Each view asks anew, and more would keep it waiting for seconds. */
#define PICTURE_OPERATIONS_MAX 1000000
#define IDLE_CAUSE_COUNT (CAUSE_UNKNOWN_IDLE + 1)

static void add_to_gap(void *context, const struct site_key *key, struct time_range time)
{
    struct gap *gap = context;
    if (time.from_ns != gap->time.to_ns && time.from_ns > gap->at_ns)
        return;
    if (time.from_ns != gap->time.to_ns) {
        gap->time.from_ns = time.from_ns;
        gap->count = 0;
    }
    gap->time.to_ns = time.to_ns;
    size_t i = 0;
    while (i < gap->count && memcmp(&gap->shares[i].key, key, sizeof *key) != 0)
        i++;
    if (i == gap->count && i < GAP_CAUSES_MAX)
        gap->shares[gap->count++] = (struct gap_share){.key = *key};
    if (i < gap->count)
        gap->shares[i].ns += range_length(time);
}

/* As far from `at_ns` as holds enough events, and an operation of the device. */
static int64_t reach(struct trace_reader *reader, uint32_t device, int64_t at_ns, bool forward)
{
    for (int64_t ns = 1000; ns < TIME_LIMIT_NS / 4; ns *= 2) {
        struct time_range range = {forward ? at_ns : MAX_OF(at_ns - ns, 0), forward ? at_ns + ns : at_ns};
        if (query_event_count(reader, range) < AROUND_GAP_EVENTS)
            continue;
        struct span_cursor *work = span_cursor_new(reader, range, KINDS_OPERATIONS);
        span_cursor_add_streams(work, device);
        bool has_work = span_cursor_next(work);
        span_cursor_free(work);
        if (has_work)
            return forward ? range.to_ns : range.from_ns;
    }
    return forward ? INT64_MAX : 0;
}

typedef void idle_listener(void *context, const struct site_key *key, struct time_range time);

struct idle_pass {
    idle_listener *listener;
    void *context;
    bool is_paced;
};

static void pass_on_idling(void *context, const struct blame *blame, struct time_range time)
{
    const struct idle_pass *pass = context;
    struct site_key paced = {.cause = CAUSE_PACED, .device = blame->key.device};
    if (cause_is_of_idling(blame->key.cause))
        pass->listener(pass->context,
                       pass->is_paced && blame->key.cause != CAUSE_NOT_RECORDED ? &paced : &blame->key, time);
}

/* The listener sees the idle time in and around `time`, in order. Returns whose it is, as `struct gap` has it.
 */
static int64_t explain_around(struct trace_reader *reader, uint32_t device, struct time_range time,
                              idle_listener *listener, void *context, struct error *error)
{
    struct time_range range = range_within((struct time_range){reach(reader, device, time.from_ns, false),
                                                               reach(reader, device, time.to_ns, true)},
                                           focus_whole(reader));
    struct idle_pass pass = {
        .listener = listener, .context = context, .is_paced = pace_find(reader, range).is_paced};
    struct explanation explanation;
    explain(reader,
            &(struct explain_request){.range = range,
                                      .totals_only = true,
                                      .range_is_window = true,
                                      .is_of_one_device = true,
                                      .device = device,
                                      .listener = pass_on_idling,
                                      .context = &pass},
            &explanation, error);
    int64_t pid = explanation.pid == ANY_OWNER ? UNKNOWN : explanation.pid;
    explanation_free(&explanation);
    return pid;
}

static int compare_shares(const void *a, const void *b)
{
    return COMPARE(((const struct gap_share *)b)->ns, ((const struct gap_share *)a)->ns);
}

bool gap_find(struct trace_reader *reader, uint32_t device, int64_t at_ns, struct gap *gap, struct error *error)
{
    *gap = (struct gap){.at_ns = at_ns, .time = {-1, -1}};
    gap->pid = explain_around(reader, device, (struct time_range){at_ns, at_ns}, add_to_gap, gap, error);
    sort_items(gap->shares, gap->count, sizeof *gap->shares, compare_shares);
    return gap->time.to_ns > at_ns;
}

/* Both forms are kept as the pass goes, since only its end tells whether the pieces are few enough. */
struct idle_drawing {
    struct idle_picture picture;
    const struct bin_row *row;
    size_t pieces_max;
    int64_t (*bin_ns)[IDLE_CAUSE_COUNT];
};

static struct time_range bin_time(const struct bin_row *row, size_t bin)
{
    return (struct time_range){bin_row_edge(row, bin), bin_row_edge(row, bin + 1)};
}

static void add_to_drawing(void *context, const struct site_key *key, struct time_range time)
{
    struct idle_drawing *drawing = context;
    struct idle_picture *picture = &drawing->picture;
    time = range_within(time, drawing->row->range);
    if (range_length(time) == 0)
        return;
    for (size_t bin = bin_row_index(drawing->row, time.from_ns);
         bin <= bin_row_index(drawing->row, time.to_ns - 1); bin++)
        drawing->bin_ns[bin][key->cause] += range_length(range_within(time, bin_time(drawing->row, bin)));
    struct idle_piece *last = picture->pieces.count ? &picture->pieces.items[picture->pieces.count - 1] : NULL;
    if (last && last->cause == key->cause && last->time.to_ns == time.from_ns) {
        last->time.to_ns = time.to_ns;
        last->ns = range_length(last->time);
    } else if (picture->pieces.count < drawing->pieces_max) {
        *ARRAY_PUSH(picture->pieces) =
            (struct idle_piece){.time = time, .ns = range_length(time), .cause = key->cause};
    } else {
        picture->is_exact = false;
    }
}

static void take_bins_as_pieces(struct idle_drawing *drawing)
{
    drawing->picture.pieces.count = 0;
    for (size_t bin = 0; bin < drawing->row->count; bin++)
        for (enum cause cause = 0; cause_is_of_idling(cause); cause++)
            if (drawing->bin_ns[bin][cause])
                *ARRAY_PUSH(drawing->picture.pieces) = (struct idle_piece){
                    .time = bin_time(drawing->row, bin), .ns = drawing->bin_ns[bin][cause], .cause = cause};
}

static uint64_t count_operations(struct trace_reader *reader, uint32_t device, struct time_range range)
{
    struct track_set streams = reader_tracks(reader, device, TRACK_STREAM);
    uint64_t count = 0;
    for (size_t i = 0; i < streams.count; i++)
        count += query_track_count(reader, streams.tracks[i], range);
    return count;
}

struct idle_picture gaps_find(struct trace_reader *reader, uint32_t device, const struct bin_row *row,
                              size_t pieces_max, struct error *error)
{
    if (count_operations(reader, device, row->range) > PICTURE_OPERATIONS_MAX)
        return (struct idle_picture){.has_too_many = true, .pid = UNKNOWN};
    struct idle_drawing drawing = {.picture.is_exact = true,
                                   .row = row,
                                   .pieces_max = pieces_max,
                                   .bin_ns = xcalloc(row->count, sizeof *drawing.bin_ns)};
    drawing.picture.pid = explain_around(reader, device, row->range, add_to_drawing, &drawing, error);
    if (!drawing.picture.is_exact)
        take_bins_as_pieces(&drawing);
    free(drawing.bin_ns);
    return drawing.picture;
}
