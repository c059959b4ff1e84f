#include "analysis/compare/frame_changes.h"

#include <math.h>

/* The slowest few frames differ more from run to run than their spread within one run would let one think. */
#define TAIL_CHANGE_MIN 0.25
/* Jitter that moved by less than this share of a frame is not seen. */
#define JITTER_CHANGE_MIN 0.05

static struct sample sample_of(const struct frame_rate *rate)
{
    return (struct sample){.count = rate->count, .total_ns = rate->total_ns, .squares = rate->squares};
}

/* Each is 0 or less if the run cannot give it. */
static void read_times(const struct frame_figures *figures, int64_t ns[FIGURE_COUNT])
{
    const struct typical_frames *typical = &figures->typical;
    ns[FIGURE_RATE] = llround(frame_rate_mean_ns(&figures->made));
    ns[FIGURE_LOW_1] = figures->made.low_1_ns;
    ns[FIGURE_LOW_01] = figures->made.low_01_ns;
    ns[FIGURE_JITTER] = frame_rate_jitter_ns(&figures->made);
    ns[FIGURE_HOST] = typical->gpu_busy_ns ? typical_host_ns(typical) / typical->count : -1;
    ns[FIGURE_GPU] = typical->gpu_busy_ns ? typical->gpu_busy_ns / typical->count : -1;
}

static bool tails_differ(const struct change *change)
{
    return fabs((double)change_ns(change)) > TAIL_CHANGE_MIN * (double)MIN_OF(change->ns[0], change->ns[1]);
}

static void judge(struct frame_changes *all, const struct frame_figures figures[2])
{
    static const char *const names[FIGURE_COUNT] = {"rate", "1% low", "0.1% low", "jitter", "CPU", "GPU"};
    int64_t ns[2][FIGURE_COUNT];
    read_times(&figures[0], ns[0]);
    read_times(&figures[1], ns[1]);
    const struct change *rate = &all->changes[FIGURE_RATE];
    for (enum frame_figure figure = 0; figure < FIGURE_COUNT; figure++) {
        if (MIN_OF(ns[0][figure], ns[1][figure]) < (figure_is_a_rate(figure) ? 1 : 0))
            continue;
        struct change *change = &all->changes[figure];
        *change =
            (struct change){.name = names[figure], .kind = "frames", .ns = {ns[0][figure], ns[1][figure]}};
        if (figure == FIGURE_RATE) {
            const struct sample samples[] = {sample_of(&figures[0].made), sample_of(&figures[1].made)};
            change->verdict = judge_means(&samples[0], &samples[1]);
        } else if (figure_is_a_rate(figure)) {
            change->verdict = !tails_differ(change)   ? VERDICT_NOISE
                              : change_ns(change) > 0 ? VERDICT_SLOWER
                                                      : VERDICT_FASTER;
        } else {
            judge_total(change, rate);
        }
    }
    struct change *jitter = &all->changes[FIGURE_JITTER];
    if (change_counts(jitter) && !tails_differ(jitter))
        jitter->verdict = VERDICT_NOISE;
    else if (change_counts(jitter) && fabs((double)change_ns(jitter)) < JITTER_CHANGE_MIN * (double)rate->ns[0])
        jitter->verdict = VERDICT_SMALL;
}

/* Loading would be all of the lows, and its spread would let any change of the rate pass for noise. */
static bool measure(struct trace_reader *reader, struct time_range range, struct frame_figures *figures,
                    struct error *error)
{
    if (!frame_figures_of_main_series(reader, range, figures, error))
        return false;
    if (figures->loading.to_ns == 0)
        return true;
    range.from_ns = figures->loading.to_ns;
    frame_figures_free(figures);
    return frame_figures_of_main_series(reader, range, figures, error);
}

bool frame_changes_compute(struct trace_reader *readers[2], const struct time_range ranges[2],
                           struct frame_changes *changes, struct error *error)
{
    struct frame_figures figures[2] = {0};
    bool ok = measure(readers[0], ranges[0], &figures[0], error) &&
              (figures[0].made.count == 0 || measure(readers[1], ranges[1], &figures[1], error));
    *changes = (struct frame_changes){.is_known = ok && figures[0].made.count && figures[1].made.count};
    if (changes->is_known)
        judge(changes, figures);
    for (size_t side = 0; side < 2; side++) {
        changes->frames[side] = figures[side].made.count;
        changes->stutters[side] = figures[side].made.stutters;
        changes->limits[side] = figures[side].limit;
        frame_figures_free(&figures[side]);
    }
    return ok;
}
