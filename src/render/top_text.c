#include "render/top_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/why/wording.h"
#include "base/units.h"
#include "query/rows.h"
#include "render/table.h"

#define DEVICES_SHOWN 8
#define BAR_HEIGHTS 8
/* What the other columns of the devices' table need. */
#define FIGURES_WIDTH 50
#define HISTORY_SHOWN_MIN 5

struct screen {
    struct buffer *out;
    const struct terminal *terminal;
    struct trace_reader *reader;
    const struct run_status *status;
    struct buffer text; /* of the paragraph being written */
};

static void put_paragraph(struct screen *screen, const char *lead)
{
    terminal_put_paragraph(screen->terminal, screen->out, lead, buffer_slice(&screen->text));
    screen->text.size = 0;
}

/* A dot stands for a share that is not known. */
static void put_bar(struct buffer *out, const struct terminal *terminal, int64_t part_ns, int64_t whole_ns)
{
    static const char *const blocks[BAR_HEIGHTS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    if (whole_ns == 0)
        buffer_put_char(out, '.');
    else if (terminal->ascii)
        buffer_put_char(out, (char)('0' + MIN_OF(10 * part_ns / whole_ns, 9)));
    else
        buffer_put_string(out, blocks[MIN_OF(BAR_HEIGHTS * part_ns / whole_ns, BAR_HEIGHTS - 1)]);
}

static void put_share(struct text_table *table, int64_t part_ns, int64_t whole_ns)
{
    table_put(table, slice_of(whole_ns ? percent_text(part_ns, whole_ns).text : "-"));
}

static void put_device(struct screen *screen, struct text_table *table, const struct load_history *history,
                       uint32_t device, int64_t seconds)
{
    struct time_range range = screen->status->range;
    struct device_load load = device_load_in(screen->reader, device, range);
    struct buffer label = {0}, busy = {0}, overlap = {0};
    catalog_label_device(reader_catalog(screen->reader), device, &label);
    int64_t last = (range.to_ns - 1) / NS_PER_SECOND;
    for (int64_t second = last - seconds + 1; second <= last; second++) {
        struct device_load then = history_load(history, buffer_slice(&label), second);
        put_bar(&busy, screen->terminal, then.busy_ns, then.recorded_ns);
        put_bar(&overlap, screen->terminal, then.overlap_ns, then.copying_ns);
    }
    put_share(table, load.busy_ns, load.recorded_ns);
    table_put(table, buffer_slice(&busy));
    put_share(table, load.overlap_ns, load.copying_ns);
    table_put(table, buffer_slice(&overlap));
    table_put(table, buffer_slice(&label));
    buffer_free(&label);
    buffer_free(&busy);
    buffer_free(&overlap);
}

static void put_devices(struct screen *screen, const struct load_history *history)
{
    const struct catalog *catalog = reader_catalog(screen->reader);
    int64_t seconds = ((int64_t)screen->terminal->width - FIGURES_WIDTH) / 2;
    seconds = MIN_OF(MAX_OF(seconds, HISTORY_SHOWN_MIN), HISTORY_SECONDS);
    struct text_table table = {.terminal = screen->terminal};
    char *titles = xprintf("busy|<last %" PRId64 " s|overlap|<last %" PRId64 " s|<device", seconds, seconds);
    table_set_columns(&table, titles);
    free(titles);
    uint32_t *order = query_device_order(catalog);
    size_t count = 0;
    for (size_t i = 0; i < catalog->devices.count; i++)
        if (catalog_has_times(catalog) && reader_tracks(screen->reader, order[i], TRACK_STREAM).count &&
            count++ < DEVICES_SHOWN)
            put_device(screen, &table, history, order[i], seconds);
    free(order);
    table_finish(&table, count ? screen->out : &screen->text);
    screen->text.size = 0;
    if (count == 0)
        buffer_put_string(screen->out, "  No GPU work has been recorded in this time.\n");
    if (count > DEVICES_SHOWN)
        buffer_printf(screen->out, "  and %zu more; --json has them\n", count - DEVICES_SHOWN);
}

static void put_pace(struct screen *screen)
{
    const struct frame_figures *frames = &screen->status->frames;
    const struct steps *steps = &screen->status->explanation.steps;
    if (frames->made.count) {
        buffer_printf(&screen->text, "%.1f fps, median %s, %s stutter%s. ",
                      frames_per_second(frame_rate_mean_ns(&frames->made)),
                      duration_text(frames->made.median_ns).text, count_text(frames->made.stutters).text,
                      plural(frames->made.stutters));
        frame_limit_describe(&screen->text, frames);
        put_paragraph(screen, "Frames   ");
    }
    bool are_frames = steps->track != NO_INDEX && frames->made.count && steps->track == frames->pace.track;
    if (steps->all.count && !are_frames) {
        buffer_printf(&screen->text, "%s in this time, of usually %s.",
                      count_text(steps_measured_count(steps)).text, duration_text(steps->median_ns).text);
        put_paragraph(screen, "Steps    ");
    } else if (!frames->made.count) {
        buffer_put_string(
            &screen->text,
            screen->status->standstill.due_ns
                ? "None can be timed until the work that is running has ended."
                : "None was found in this time. --step names them, and --from -60s looks further back.");
        put_paragraph(screen, "Steps    ");
    }
}

static bool describe_standstill(struct screen *screen, enum standstill_part part)
{
    return standstill_describe(&screen->text, screen->reader, &screen->status->standstill, part);
}

static void put_ranks(struct screen *screen)
{
    const struct finding *late = run_status_late_rank(screen->status);
    const char *polling = run_status_polling_call(screen->status);
    bool has_ranks = screen->status->summary.parallel.ranks.count > 1;
    bool some_wait = describe_standstill(screen, STANDSTILL_RANKS);
    if (some_wait && screen->status->standstill.other_ranks == 0)
        buffer_put_string(&screen->text, " gpuline explain looks for a deadlock.");
    if (some_wait && late)
        buffer_put_char(&screen->text, ' ');
    if (late)
        buffer_printf(&screen->text, "Rank %d is the slowest: the others waited %s for it in all.", late->rank,
                      duration_text(late->ns).text);
    else if (has_ranks && !some_wait && polling)
        buffer_printf(&screen->text,
                      "Whether one keeps the others waiting is not known: they poll with %s, and may be "
                      "working in between.",
                      polling);
    else if (has_ranks && !some_wait)
        buffer_put_string(&screen->text, "No rank keeps the others waiting for long.");
    if (screen->text.size)
        put_paragraph(screen, "Ranks    ");
}

static void put_waiting(struct screen *screen)
{
    const struct run_status *status = screen->status;
    const struct standstill *standstill = &status->standstill;
    if (describe_standstill(screen, STANDSTILL_PAUSE))
        put_paragraph(screen, "Paused   ");
    if (describe_standstill(screen, STANDSTILL_DUE_WORK))
        put_paragraph(screen, "Running  ");
    if (describe_standstill(screen, STANDSTILL_GPU_CALLS))
        put_paragraph(screen, "In call  ");
    const struct fix *fix = run_status_first_fix(status);
    if (fix) {
        buffer_printf(&screen->text, "%s", cause_names[fix->finding->cause]);
        if (status->recent_ns)
            buffer_printf(&screen->text, ", in the last %s", duration_text(status->recent_ns).text);
        buffer_put_string(&screen->text, ": ");
        describe_fix(&screen->text, screen->reader, run_status_present(status), fix);
    } else if (standstill->is_paused || standstill->due_ns || standstill->waiting_ranks ||
               (standstill->gpu_calls && status->summary.devices.count == 0)) {
        return; /* the cause is known only when the wait has ended */
    } else if (standstill->idle_devices && standstill->idle_devices >= status->summary.devices.count) {
        describe_standstill(screen, STANDSTILL_IDLE_DEVICES);
    } else {
        buffer_printf(&screen->text, "No cause in %s%s would save much. ",
                      status->recent_ns ? "the last " : "this time",
                      status->recent_ns ? duration_text(status->recent_ns).text : "");
        describe_bound(&screen->text, run_status_present(status));
    }
    put_paragraph(screen, "Waiting  ");
}

/* A program with no kernels has its regions listed instead. */
static void put_names(struct screen *screen)
{
    const struct name_ranking *rankings = screen->status->summary.rankings;
    bool has_kernels = rankings[GROUP_KERNELS].top.count > 0;
    const struct name_ranking *ranking = &rankings[has_kernels ? GROUP_KERNELS : GROUP_REGIONS];
    if (ranking->top.count == 0)
        return;
    struct text_table table = {.terminal = screen->terminal};
    table_set_columns(&table, has_kernels ? "time|share|count|<kernel" : "time|count|<region");
    for (size_t i = 0; i < ranking->top.count; i++) {
        const struct name_total *name = &ranking->top.items[i];
        table_put(&table, slice_of(duration_text(name->total_ns).text));
        if (has_kernels)
            put_share(&table, name->total_ns, ranking->total_ns);
        table_put(&table, slice_of(count_text(name->count).text));
        table_put(&table, slice_of(name->name));
    }
    buffer_put_char(screen->out, '\n');
    table_finish(&table, screen->out);
}

static void put_nothing_yet(struct screen *screen)
{
    terminal_put_heading(screen->terminal, screen->out,
                         slice_of("Nothing has been recorded yet, and the run is still going"));
    buffer_put_char(screen->out, '\n');
    if (describe_standstill(screen, STANDSTILL_PAUSE)) {
        put_paragraph(screen, "Paused   ");
        return;
    }
    buffer_put_string(&screen->text, "A call or region that began before the capture is not seen, even if the "
                                     "program hangs in it. With --last, only snapshots are seen.");
    put_paragraph(screen, "Note     ");
}

void top_write_text(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                    const struct run_status *status, const struct load_history *history)
{
    struct screen screen = {.out = out, .terminal = terminal, .reader = reader, .status = status};
    if (status->is_going && reader_lanes(reader).count == 0) {
        put_nothing_yet(&screen);
        buffer_free(&screen.text);
        return;
    }
    buffer_printf(&screen.text, "The last %s of %s, %s", duration_text(range_length(status->range)).text,
                  duration_text(status->range.to_ns).text,
                  status->is_going ? "and still going" : "of a run that has ended");
    terminal_put_heading(terminal, out, buffer_slice(&screen.text));
    screen.text.size = 0;
    buffer_put_char(out, '\n');
    put_devices(&screen, history);
    buffer_put_char(out, '\n');
    put_pace(&screen);
    put_ranks(&screen);
    put_waiting(&screen);
    put_names(&screen);
    buffer_free(&screen.text);
}
