/* Turns a script and its timestamps into spans: operations on the queue's stream, and labels as regions beside
 * it. Labels are kept by the queue, since they may end in a later submit. The first operation of a batch waits
 * for its semaphores, and the last is what others wait for, so each is written only when the next begins. */
#include "vulkan/queues.h"

struct player {
    struct queue *queue;
    const struct submission *submission;
    uint64_t now_ns; /* 0 where that is unknown */
    bool is_merging;
    struct work_set awaited;

    /* The latest operation: */
    bool has_operation, is_running;
    struct operation operation;
    uint64_t start_ns, end_ns;
    uint32_t label;        /* that is around it */
    uint32_t inner_label;  /* the last of... */
    uint32_t inner_labels; /* ...the outermost within it */
    uint32_t label_depth;  /* as it began */
    uint32_t merged_count;
};

static uint64_t time_of(const struct player *player, stamp time)
{
    if (time == NO_STAMP || player->is_merging)
        return 0;
    const struct readout *readout = player->submission->readouts.items[(time - 1) / BLOCK_QUERIES];
    if (readout->is_lost)
        return 0;
    uint64_t ns = clock_to_ns(&player->queue->device->clock, readout->timestamps[(time - 1) % BLOCK_QUERIES]);
    return ns > player->queue->played_ns ? ns : player->queue->played_ns;
}

static uint32_t label_at(const struct player *player, uint32_t depth)
{
    depth = depth < COMMAND_LABELS_MAX ? depth : COMMAND_LABELS_MAX;
    const struct open_label *label = depth ? &player->queue->open_labels[depth - 1] : NULL;
    return label && !label->is_frame ? label->name : 0;
}

static uint32_t name_of(const struct player *player)
{
    const struct operation *operation = &player->operation;
    const uint32_t choices[] = {player->label,
                                player->inner_labels == 1 ? player->inner_label : 0,
                                player->submission->queue_label,
                                operation->name,
                                operation->pipeline,
                                operation->command};
    for (size_t i = 0; i < sizeof choices / sizeof *choices; i++)
        if (choices[i])
            return choices[i];
    return LITERAL("submit");
}

/* `signal` is the batch's id, if this ends one. */
static void write_operation(struct player *player, uint64_t signal, uint32_t roles)
{
    const struct operation *operation = &player->operation;
    if (!player->has_operation)
        return;
    struct draft draft;
    draft_span(&draft, operation->kind, name_of(player), player->start_ns, player->end_ns);
    draft.span.roles = SPAN_ON_STREAM | SPAN_LAUNCHED | roles;
    draft.span.place = player->queue->stream;
    draft.span.correlation = player->submission->correlation;
    draft.span.direction = operation->direction;
    draft.span.memory = operation->memory;
    if (operation->has_bytes)
        draft_bytes(&draft, operation->bytes);
    if (operation->command)
        DRAFT_STRING(&draft, "command", operation->command);
    if (operation->pipeline)
        DRAFT_STRING(&draft, "pipeline", operation->pipeline);
    if (operation->grid[0])
        draft_triple(&draft, LITERAL("grid"), operation->grid[0], operation->grid[1], operation->grid[2]);
    if (player->merged_count > 1)
        DRAFT_INTEGER(&draft, "operations", player->merged_count);
    draft_awaited(&draft, &player->awaited);
    if (signal)
        draft_value(&draft, LITERAL("signals"), RECORD_ARG_SIGNALS, signal);
    draft_write(&draft);
    player->awaited.count = 0;
    player->has_operation = false;
}

/* The labels that have begun since the last time start now. */
static void set_time(struct player *player, uint64_t ns)
{
    struct queue *queue = player->queue;
    player->now_ns = ns;
    for (uint32_t i = queue->open_label_count < COMMAND_LABELS_MAX ? queue->open_label_count
                                                                   : COMMAND_LABELS_MAX;
         i-- > 0 && !queue->open_labels[i].has_started;) {
        queue->open_labels[i].has_started = true;
        queue->open_labels[i].start_ns = ns;
    }
}

static void begin_operation(struct player *player, struct operation operation, uint64_t ns)
{
    write_operation(player, 0, 0);
    set_time(player, ns);
    player->has_operation = player->is_running = true;
    player->operation = operation;
    player->start_ns = ns;
    player->end_ns = 0;
    player->label_depth = player->queue->open_label_count;
    player->label = label_at(player, player->label_depth);
    player->inner_labels = player->merged_count = 0;
}

static void end_operation(struct player *player, uint64_t ns)
{
    player->now_ns = player->end_ns = ns && ns < player->start_ns ? player->start_ns : ns;
    player->is_running = false;
    if (ns)
        player->queue->played_ns = player->end_ns;
}

static void write_label(const struct player *player, enum span_kind kind, uint32_t name, uint64_t start_ns)
{
    if (!start_ns || !player->now_ns) {
        player->queue->device->shortfalls[SHORTFALL_UNTIMED_LABEL] += !player->queue->device->is_coarse;
        return;
    }
    struct draft draft;
    draft_span(&draft, kind, name, start_ns, player->now_ns > start_ns ? player->now_ns : start_ns);
    draft.span.roles = SPAN_ON_STREAM;
    draft.span.place = player->queue->stream;
    draft.span.category = LITERAL("label");
    if (!(capture_rules_of(name) & NAME_EXCLUDED))
        draft_write(&draft);
}

static void begin_label(struct player *player, const struct step *step)
{
    struct queue *queue = player->queue;
    if (player->is_running && queue->open_label_count == player->label_depth) {
        player->inner_label = step->is_frame ? 0 : step->name;
        player->inner_labels++;
    }
    if (queue->open_label_count++ < COMMAND_LABELS_MAX)
        queue->open_labels[queue->open_label_count - 1] = (struct open_label){step->name, step->is_frame};
    else
        recorder_count_loss(LOSS_TOO_DEEP);
}

static void end_label(struct player *player)
{
    struct queue *queue = player->queue;
    if (queue->open_label_count == 0 || --queue->open_label_count >= COMMAND_LABELS_MAX)
        return;
    const struct open_label *label = &queue->open_labels[queue->open_label_count];
    write_label(player, KIND_REGION, label->name, label->has_started ? label->start_ns : player->now_ns);
}

static void play_within_operation(struct player *player, const struct step *step)
{
    switch (step->type) {
    case STEP_TIME: set_time(player, time_of(player, step->time)); break;
    case STEP_BEGIN_LABEL: begin_label(player, step); break;
    case STEP_END_LABEL: end_label(player); break;
    case STEP_INSERT_LABEL: write_label(player, KIND_MARK, step->name, player->now_ns); break;
    case STEP_PIPELINE:
        if (player->is_running && !player->operation.pipeline && player->merged_count <= 1)
            player->operation.pipeline = step->name;
        break;
    default: break;
    }
}

/* Transfers that are alike stay a transfer, with all their bytes. Any other mixture is a kernel. */
static void merge(struct player *player, const struct operation *next)
{
    struct operation *all = &player->operation;
    if (player->merged_count++ == 0)
        *all = *next;
    else if (all->kind != next->kind || all->direction != next->direction)
        *all = (struct operation){KIND_KERNEL};
    else
        *all = (struct operation){
            .kind = all->kind,
            .direction = all->direction,
            .memory = all->memory == next->memory ? all->memory : MEMORY_UNKNOWN,
            .has_bytes = all->has_bytes && next->has_bytes,
            .command = all->kind != KIND_KERNEL && all->command == next->command ? all->command : 0,
            .bytes = all->bytes + next->bytes};
}

/* The steps from the first operation to the last. With none, it is the empty stretch in the innermost label. */
static const struct step *find_merged(const struct step *begin, const struct step **first,
                                      const struct step **end)
{
    const struct step *step = begin + 1;
    *first = *end = NULL;
    for (int depth = 1; (depth += (step->type == STEP_BEGIN_MERGED) - (step->type == STEP_END_MERGED));
         step++) {
        *first = !*first && step->type == STEP_BEGIN ? step : *first;
        *end = step->type == STEP_END ? step + 1 : *end;
    }
    if (!*first || *end <= *first)
        for (*first = *end = begin + 1; (*first)->type == STEP_BEGIN_LABEL;)
            *end = ++*first;
    return step;
}

/* It is named by the innermost label that is around all of it. Gives its last step. */
static const struct step *play_merged(struct player *player, const struct step *begin)
{
    const struct step *first, *end, *last = find_merged(begin, &first, &end), *step = begin + 1;
    player->now_ns = time_of(player, begin->time);
    for (; step < first; step++)
        play_within_operation(player, step);
    begin_operation(player, (struct operation){KIND_KERNEL}, player->now_ns);
    uint32_t depth = player->label_depth;
    player->is_merging = true;
    for (; step < end; step++) {
        if (step->type == STEP_BEGIN || step->type == STEP_END)
            set_time(player, 0);
        if (step->type == STEP_BEGIN)
            merge(player, &step->operation);
        play_within_operation(player, step);
        depth = player->queue->open_label_count < depth ? player->queue->open_label_count : depth;
    }
    player->is_merging = false;
    if (player->merged_count > 1) {
        player->label = label_at(player, depth);
        player->inner_labels = 0;
        player->queue->device->shortfalls[SHORTFALL_MERGED] += !player->queue->device->is_coarse;
    }
    end_operation(player, time_of(player, last->time));
    for (; step < last; step++)
        play_within_operation(player, step);
    return last;
}

static void play_batch(struct player *player, const struct step *step, const struct step *end)
{
    /* A label with nothing in it, before the first operation, is where that starts. */
    const struct step *timed = step;
    while (timed < end && timed->time == NO_STAMP)
        timed++;
    player->now_ns = timed < end ? time_of(player, timed->time) : 0;
    /* With no calibration, all that is known is that it ran between its call and now. */
    const struct device *device = player->queue->device;
    if (!device->clock.is_calibrated && player->now_ns)
        clock_write_reading(device, player->now_ns, player->submission->call_start);
    for (; step < end; step++) {
        if (step->type == STEP_BEGIN)
            begin_operation(player, step->operation, time_of(player, step->time));
        else if (step->type == STEP_END)
            end_operation(player, time_of(player, step->time));
        else if (step->type == STEP_BEGIN_MERGED)
            step = play_merged(player, step);
        else
            play_within_operation(player, step);
    }
    if (!device->clock.is_calibrated && player->now_ns)
        clock_write_reading(device, player->now_ns, player->submission->call_start);
}

void playback(struct queue *queue, struct submission *submission)
{
    struct player player = {queue, submission};
    const struct step *steps = submission->script.steps.items;
    if (submission->follows_gap)
        queue->open_label_count = 0;
    size_t work_end = submission->batches.count;
    while (work_end && !submission->batches.items[work_end - 1].id)
        work_end--;
    for (size_t i = 0, step = 0, wait = 0; i < submission->batches.count; i++) {
        const struct batch *batch = &submission->batches.items[i];
        player.awaited = batch->awaited;
        for (; wait < batch->waits_end; wait++)
            signals_end_wait(submission->waits.items[wait], &player.awaited);
        play_batch(&player, steps + step, steps + batch->steps_end);
        player.has_operation &= batch->id != 0; /* else it was timed only for its labels */
        write_operation(&player, batch->id, i + 1 == work_end ? SPAN_DELIVERS_WORK : 0);
        step = batch->steps_end;
    }
    submission->waits.count = 0;
}
