/* Work lies between two timestamp queries. They are read later, after a flush and only when they are ready, so
 * the program never waits for them. Elapsed-time queries would not do: they cannot nest with the program's.
 *
 * The device's clock is read a few times a second between two readings of ours. The offset between the clocks
 * moves only as far as a reading forces it to, and both ends of a span get the same one, so durations are
 * exact. A counter may have as few as 30 bits, so a timestamp is taken as the one nearest to when it was
 * issued.
 *
 * llvmpipe needs more. It copies and dispatches within the call, which is then the time of the work. Draws it
 * collects into a scene, which it renders tile by tile after a flush, and a timestamp is that of the last tile.
 * A pass that shares a scene with its first timestamp thus gets the time of one tile. A timestamp also keeps
 * its scene off a quicker path, which rounds otherwise. So where passes are few and the program has no timers
 * that this would change, each is flushed alone, and lasts from that flush to a timestamp in the next scene. */
#include "opengl/opengl.h"

#include <stdlib.h>
#include <time.h>

#define CALIBRATION_INTERVAL_NS 250000000
#define FIRST_READINGS 4
#define DRAIN_NS 2000000000
#define DRAIN_PAUSE_NS 50000
#define FEW_PASSES 16

static uint64_t on_our_clock(const struct context *context, uint64_t timestamp, uint64_t offset_ns,
                             uint64_t near_ns)
{
    unsigned unused_bits = 64 - context->timer_bits;
    return near_ns + (uint64_t)((int64_t)((timestamp + offset_ns - near_ns) << unused_bits) >> unused_bits);
}

static bool read_clocks(struct context *context)
{
    glGetInteger64v_function *get = context->has_core_int64 ? REAL(glGetInteger64v) : REAL(glGetInteger64vEXT);
    int64_t timestamp = 0;
    uint64_t before_ns = clock_now_ns();
    if (get)
        get(GL_TIMESTAMP, &timestamp);
    uint64_t after_ns = context->calibrated_ns = clock_now_ns();
    if (timestamp == 0)
        return false;
    uint64_t time_ns = on_our_clock(context, (uint64_t)timestamp, context->clock_offset_ns, before_ns);
    if ((int64_t)(time_ns - before_ns) < 0)
        context->clock_offset_ns += before_ns - time_ns;
    else if (time_ns > after_ns)
        context->clock_offset_ns -= time_ns - after_ns;
    return true;
}

static bool calibrate_afresh(struct context *context)
{
    bool has_clock = false;
    for (int i = 0; i < FIRST_READINGS; i++)
        has_clock |= read_clocks(context);
    return has_clock;
}

/* Looking one up later could clear an error of EGL's that the program has yet to ask for. */
static bool find_functions(const struct context *context)
{
    return TIMER_FUNCTION(context, glGetQueryiv) && TIMER_FUNCTION(context, glGenQueries) &&
           TIMER_FUNCTION(context, glQueryCounter) && TIMER_FUNCTION(context, glGetQueryObjectuiv) &&
           TIMER_FUNCTION(context, glGetQueryObjectui64v) &&
           (!context->is_software || (REAL(glFenceSync) && REAL(glDeleteSync)));
}

bool timers_prepare(struct context *context)
{
    int bits = 0;
    if (find_functions(context))
        TIMER_FUNCTION(context, glGetQueryiv)(GL_TIMESTAMP, GL_QUERY_COUNTER_BITS, &bits);
    context->timer_bits = bits > 0 && bits <= 64 ? (unsigned)bits : 0;
    if (context->timer_bits && context->is_es)
        queries_check_disjoint(context);
    if (!context->timer_bits || !calibrate_afresh(context) ||
        !(context->ring = malloc(TIMED_WORK_MAX * sizeof *context->ring)))
        context->timer_bits = 0;
    return context->timer_bits;
}

static struct moment now_on_host(void)
{
    return (struct moment){.issued_ns = clock_now_ns()};
}

static struct moment now_on_device(struct context *context, struct work *work)
{
    struct moment moment = now_on_host();
    moment.query = queries_stamp(context);
    work->is_spoiled |= moment.query == 0;
    return moment;
}

static void choose_for_software(struct context *context, struct work *work)
{
    work->is_in_call = work->shape == WORK_QUEUED || work->shape == WORK_BLOCKING;
    if (work->is_in_call)
        return;
    work->is_alone = ++context->batch_passes <= FEW_PASSES && context->last_batch_passes <= FEW_PASSES &&
                     !context->has_own_timers;
    context->tiled.count += !work->is_alone && context->framebuffer == context->last_framebuffer;
    context->last_framebuffer = context->framebuffer;
}

struct work *timers_begin(struct context *context, enum work_shape shape)
{
    if (context->started - context->collected >= TIMED_WORK_MAX / 2)
        timers_collect(context);
    if (context->started - context->collected == TIMED_WORK_MAX) {
        context->untimed.count++;
        return NULL;
    }
    if (clock_now_ns() - context->calibrated_ns > CALIBRATION_INTERVAL_NS)
        read_clocks(context);
    struct work *work = context->open = &context->ring[context->started % TIMED_WORK_MAX];
    *work = (struct work){.shape = shape, .clock_offset_ns = context->clock_offset_ns};
    if (context->is_software)
        choose_for_software(context, work);
    work->start = work->is_in_call || work->is_alone ? now_on_host() : now_on_device(context, work);
    return work;
}

/* A fence makes llvmpipe flush. Unlike glFlush, it shows nothing in a window that has a single buffer. */
static void end_scene(void)
{
    REAL(glDeleteSync)(REAL(glFenceSync)(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
}

void timers_end(struct context *context)
{
    struct work *work = context->open;
    if (work->is_alone) {
        work->start = work->shape == WORK_DRAWS ? now_on_host() : work->start;
        end_scene();
    }
    /* A timestamp after a blocking call would not reach the device until the next flush. */
    work->end = work->is_in_call || work->shape == WORK_BLOCKING ? now_on_host() : now_on_device(context, work);
    if (work->is_alone)
        end_scene();
    context->open = NULL;
    context->started++;
}

void timers_note_flush(struct context *context)
{
    for (uint64_t now_ns = clock_now_ns(); context->flushed < context->started; context->flushed++)
        context->ring[context->flushed % TIMED_WORK_MAX].flushed_ns = now_ns;
}

/* 0 if there is no result, as after a reset of the device. */
static uint64_t time_of(struct context *context, const struct work *work, struct moment moment)
{
    if (!moment.query)
        return moment.issued_ns;
    uint64_t timestamp = queries_take(context, moment.query);
    return timestamp ? on_our_clock(context, timestamp, work->clock_offset_ns, moment.issued_ns) : 0;
}

static uint32_t stream_of(struct context *context, const struct work *work)
{
    if (work->is_in_call && !context->call_stream) {
        context->call_stream = recorder_new_id();
        recorder_define_stream(context->call_stream, context->device, "context %u, in calls", context->number);
    }
    return work->is_in_call ? context->call_stream : context->stream;
}

static void write_work(struct context *context, const struct work *work, uint64_t start_ns, uint64_t end_ns)
{
    struct draft draft;
    draft_span(&draft, work->kind, work->name, start_ns, end_ns);
    draft.span.roles = SPAN_ON_STREAM | SPAN_LAUNCHED | SPAN_DELIVERS_WORK | SPAN_AWAITABLE;
    draft.span.place = stream_of(context, work);
    draft.span.correlation = work->correlation;
    draft.span.direction = work->direction;
    draft.span.memory = work->memory;
    if (work->bytes >= 0)
        draft_bytes(&draft, (uint64_t)work->bytes);
    if (work->shape == WORK_DRAWS)
        DRAFT_INTEGER(&draft, "draws", work->draws);
    if (work->shape == WORK_DRAWS && !opengl_is_coarse)
        DRAFT_INTEGER(&draft, "framebuffer", work->framebuffer);
    /* Work that starts before a flush was handed over by the driver itself, and so by then. */
    if (!work->is_in_call && work->shape != WORK_BLOCKING)
        draft_value(&draft, LITERAL(ARG_KEY_SUBMITTED), RECORD_ARG_TIME,
                    work->flushed_ns < start_ns ? work->flushed_ns : start_ns);
    if (work->awaited)
        draft_value(&draft, LITERAL(ARG_KEY_AWAITED), RECORD_ARG_WAITS, work->awaited);
    draft_write(&draft);
}

static uint64_t later_of(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

static void record_work(struct context *context, const struct work *work)
{
    uint64_t start_ns = time_of(context, work, work->start), end_ns = time_of(context, work, work->end);
    if (work->is_spoiled || !start_ns || !end_ns) {
        context->spoiled.count += work->is_spoiled;
        write_work(context, work, 0, 0);
        return;
    }
    if (!work->is_in_call) {
        /* Work on a stream runs in order. With two timestamps, only a step of the offset makes it seem not to.
         */
        uint64_t early_ns = later_of(context->last_end_ns, start_ns) - start_ns;
        start_ns += early_ns;
        end_ns = later_of(start_ns, end_ns + (work->start.query && work->end.query ? early_ns : 0));
        context->last_end_ns = end_ns;
    } else if (work->direction != DIRECTION_TO_DEVICE && context->last_end_ns <= end_ns) {
        start_ns = later_of(start_ns, context->last_end_ns); /* until then it waited for what it reads */
    }
    write_work(context, work, start_ns, end_ns);
}

static bool has_ended(const struct context *context, const struct work *work)
{
    unsigned last = work->end.query ? work->end.query : work->start.query;
    return !last || queries_is_ready(context, last);
}

void timers_collect(struct context *context)
{
    unsigned buffer;
    if (context->batch_passes)
        context->last_batch_passes = context->batch_passes;
    context->batch_passes = 0;
    timers_write_notes(context, false);
    timers_note_flush(context); /* asking for a result flushes */
    if (context->collected == context->started || !queries_unbind_buffer(context, &buffer))
        return;
    /* A result that is ready implies all before it, so mostly one question does. */
    const struct work *newest = &context->ring[(context->started - 1) % TIMED_WORK_MAX];
    uint64_t ended = newest->end.query && has_ended(context, newest) ? context->started : context->collected;
    while (ended < context->started && has_ended(context, &context->ring[ended % TIMED_WORK_MAX]))
        ended++;
    if (context->is_es && ended > context->collected)
        queries_check_disjoint(context);
    for (; context->collected < ended; context->collected++)
        record_work(context, &context->ring[context->collected % TIMED_WORK_MAX]);
    queries_rebind_buffer(buffer);
}

/* Not for ever: the work may wait for something that the program has yet to do. */
void timers_drain(struct context *context)
{
    uint64_t start_ns = clock_now_ns();
    for (timers_collect(context); context->collected < context->started && clock_now_ns() - start_ns < DRAIN_NS;
         timers_collect(context))
        nanosleep(&(struct timespec){.tv_nsec = DRAIN_PAUSE_NS}, NULL);
    timers_write_notes(context, true);
}

void timers_spoil(struct context *context)
{
    for (uint64_t i = context->collected; i < context->started + (context->open != NULL); i++)
        context->ring[i % TIMED_WORK_MAX].is_spoiled = true;
    if (context->started)
        calibrate_afresh(context);
}

/* A note is slow and stays for good, so until the end it is written only when the count has doubled. */
static uint64_t take_news(struct tally *tally, bool all)
{
    uint64_t news = tally->count - tally->noted;
    if (!all && news < tally->noted)
        return 0;
    tally->noted = tally->count;
    return news;
}

void timers_write_notes(struct context *context, bool all)
{
    recorder_note("untimed-pass", take_news(&context->untimed, all),
                  "over %d passes and copies were under way in an OpenGL context; a draw or copy beyond those "
                  "has no GPU time",
                  TIMED_WORK_MAX);
    recorder_note(
        "disjoint-timer", take_news(&context->spoiled, all),
        "the driver declared its timestamps void, as when the GPU changes its clock; that work has no "
        "GPU time");
    recorder_note("small-uploads", take_news(&context->small_uploads, all),
                  "an update of a buffer under 16 KiB is a call with its bytes, and not among the copies");
    recorder_note(
        "tiled-timestamps", take_news(&context->tiled, all),
        "llvmpipe takes timestamps tile by tile, so a pass that keeps the framebuffer of the one before "
        "has only its last tile's time, as in the program's own queries");
}
