/* Calls of MPI belong together by their communicator and number. Kernels were matched on import, and their
 * links form a star around the last to come, whose place in the trace is their key. */
#include "analysis/collectives/members.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/why/thresholds.h"
#include "base/decimal.h"
#include "query/links.h"
#include "vendors/mpi.h"
#include "vendors/vendors.h"

/* How far out from a launch the regions that describe it can lie. */
#define LEVELS_SEARCHED 6
#define THREADS_SEARCHED 256
#define TEXTS_MAX 65536

enum key_space {
    KEYED_BY_HUB,
    KEYED_BY_ITSELF,
};

struct gathering {
    struct trace_reader *reader;
    struct sorter *sorter;
    struct member_texts *texts;
    struct dictionary jobs_by_process, jobs_by_rank;
    struct buffer storage, text;
    uint64_t posted, completed;
    uint64_t shared_lane, shared_end; /* the marks before this place are of one call... */
    uint32_t sharing;                 /* ...and so many of them are collectives */
    int64_t polled_from_ns;           /* where the tests before that call began */
};

static uint32_t text_number(struct member_texts *texts, struct slice text)
{
    uint32_t number = dictionary_get(&texts->numbers, text);
    if (number != DICTIONARY_ABSENT || texts->all.count == TEXTS_MAX)
        return number == DICTIONARY_ABSENT ? 0 : number;
    *ARRAY_PUSH(texts->all) = slice_dup(text);
    return *dictionary_at(&texts->numbers, text) = (uint32_t)texts->all.count - 1;
}

void member_texts_free(struct member_texts *texts)
{
    for (size_t i = 0; i < texts->all.count; i++)
        free(texts->all.items[i]);
    free((void *)texts->all.items);
    dictionary_free(&texts->numbers);
}

static uint32_t group_named(struct gathering *gathering, struct arg arg)
{
    if (arg_is_string(arg))
        return text_number(gathering->texts, reader_string(gathering->reader, (uint32_t)arg.value));
    gathering->text.size = 0;
    integer_write(&gathering->text, arg.value);
    return text_number(gathering->texts, buffer_slice(&gathering->text));
}

static struct rank_part member_of(const struct found_span *found, enum collective_form form, uint32_t party)
{
    const struct span *span = &found->span;
    return (struct rank_part){.ref = found->ref,
                              .came_ns = span->start_ns,
                              .time = {span->start_ns, span->end_ns},
                              .bytes = NO_SIZE,
                              .ranks = NO_SIZE,
                              .sharing = 1,
                              .party = party,
                              .form = (uint8_t)form};
}

/* Fills in what the member still lacks from a kernel's or a region's arguments. */
static void read_description(struct gathering *gathering, const struct found_span *found,
                             struct rank_part *member)
{
    struct trace_reader *reader = gathering->reader;
    int64_t elements = NO_SIZE, element_bytes = 0, bytes = NO_SIZE;
    struct cursor args = query_args(reader, found->ref, &gathering->storage);
    for (struct arg arg; args_next(&args, &arg);) {
        struct slice key = reader_string(reader, arg.key);
        struct slice text = arg.type == ARG_TEXT ? reader_string(reader, (uint32_t)arg.value) : NO_SLICE;
        int64_t number = arg.type == ARG_NUMBER && !arg.places && arg.value >= 0 ? arg.value : NO_SIZE;
        if (slice_is(key, VENDOR_KEY_COLLECTIVE) && !member->operation)
            member->operation = vendors_operation(text);
        else if (slice_is(key, VENDOR_KEY_ELEMENTS) || slice_is(key, VENDOR_KEY_OUT_ELEMENTS))
            elements = MAX_OF(elements, number);
        else if (slice_is(key, VENDOR_KEY_ELEMENT_TYPE))
            element_bytes = vendors_collective_element_bytes(text);
        else if (slice_is(key, VENDOR_KEY_MESSAGE_BYTES))
            bytes = number;
        else if (slice_is(key, VENDOR_KEY_GROUP_SIZE) && member->ranks == NO_SIZE && number > 0)
            member->ranks = number;
        else if ((slice_is(key, VENDOR_KEY_GROUP) || slice_is(key, VENDOR_KEY_COMMUNICATOR)) && !member->group)
            member->group = group_named(gathering, arg);
    }
    struct slice name = reader_string(reader, found->span.name);
    enum collective_operation named =
        found->span.kind == KIND_KERNEL ? OPERATION_UNKNOWN : vendors_launching_operation(name);
    member->operation = member->operation ? member->operation : named;
    if (member->bytes != NO_SIZE)
        return;
    if (elements != NO_SIZE && element_bytes) {
        member->bytes = scale_by(elements, element_bytes, 1);
    } else if (bytes != NO_SIZE && named) {
        member->bytes = bytes;
        member->size_meaning = vendors_size_is_part(name, named) ? SIZE_OF_PART : SIZE_OF_WHOLE;
    }
}

/* The call of a group that has only one. Of several, nothing says which of them a kernel carries out. */
static bool find_grouped_call(struct trace_reader *reader, struct span_ref end, struct found_span *call)
{
    struct span start;
    *call = (struct found_span){.ref = {end.lane, end.index - 1}};
    return end.index >= 2 && reader_span(reader, call->ref, &call->span) &&
           reader_span(reader, (struct span_ref){end.lane, end.index - 2}, &start) &&
           vendors_starts_group(reader_string(reader, start.name));
}

static void describe_kernel(struct gathering *gathering, const struct found_span *kernel,
                            struct rank_part *member)
{
    struct trace_reader *reader = gathering->reader;
    struct found_span around, call;
    read_description(gathering, kernel, member);
    bool more =
        (!member->operation || member->bytes == NO_SIZE) && query_launcher(reader, kernel->ref, &around);
    for (int level = 0; more && level < LEVELS_SEARCHED && query_parent(reader, &around, &around); level++) {
        if (vendors_ends_group(reader_string(reader, around.span.name)) &&
            find_grouped_call(reader, around.ref, &call))
            read_description(gathering, &call, member);
        read_description(gathering, &around, member);
    }
    /* Its name comes last, as one kernel serves several operations. */
    struct slice name = reader_string(reader, kernel->span.name);
    member->operation = member->operation ? member->operation : vendors_operation(name);
    member->name = member->operation ? 0 : text_number(gathering->texts, name);
}

/* How many messages link a span, up to two, and the other end of the last of those. */
static int count_links(struct trace_reader *reader, struct span_ref ref, struct span_ref *other)
{
    int count = 0;
    for (int side = LINK_FROM; side <= LINK_TO; side++) {
        struct link_cursor links = reader_links(reader, ref, (enum link_side)side);
        for (struct link link; count < 2 && reader_next_link(&links, &link);) {
            if (link.type == LINK_MESSAGE) {
                *other = link.ends[!side];
                count++;
            }
        }
    }
    return count;
}

static void push(struct gathering *gathering, uint64_t major, uint64_t middle, const struct rank_part *member)
{
    sorter_push(gathering->sorter, (struct sort_key){major, middle, key_from_signed(member->came_ns)},
                (struct slice){(const char *)member, sizeof *member});
}

static void add_kernel(struct gathering *gathering, const struct found_span *kernel, uint32_t device)
{
    struct trace_reader *reader = gathering->reader;
    struct rank_part member = member_of(kernel, FORM_KERNEL, device);
    describe_kernel(gathering, kernel, &member);
    struct span_ref other;
    int links = count_links(reader, kernel->ref, &other);
    uint64_t hub = reader_span_number(reader, kernel->ref);
    if (links == 1) {
        uint64_t neighbour = reader_span_number(reader, other);
        hub = count_links(reader, other, &other) == 2 ? neighbour : MIN_OF(hub, neighbour);
    }
    member.has_links = links > 0;
    push(gathering, KEYED_BY_HUB, hub, &member);
}

/* A script may run several jobs. The second process with a rank belongs to the second of them. */
static uint32_t job_of(struct gathering *gathering, uint32_t process)
{
    int32_t rank = reader_catalog(gathering->reader)->processes.items[process].rank;
    uint32_t *job = dictionary_at(&gathering->jobs_by_process, KEY_OF(process));
    if (*job == DICTIONARY_ABSENT) {
        uint32_t *count = dictionary_at(&gathering->jobs_by_rank, KEY_OF(rank));
        *job = *count = *count == DICTIONARY_ABSENT ? 1 : *count + 1;
    }
    return *job;
}

/* `numbered` has the communicator, the number and the size. It is `call` itself, or the mark of its completion.
 */
static void add_call(struct gathering *gathering, const struct found_span *call,
                     const struct found_span *numbered, struct rank_part *member)
{
    struct trace_reader *reader = gathering->reader;
    const struct catalog *catalog = reader_catalog(reader);
    const struct process *process = &catalog->processes.items[member->party];
    struct slice name = call ? reader_string(reader, call->span.name) : NO_SLICE;
    struct arg comm, number, arg;
    member->operation = vendors_operation(name);
    member->bytes = numbered->span.flags & SPAN_HAS_BYTES ? MAX_OF(numbered->span.amount, NO_SIZE) : NO_SIZE;
    if (call && query_arg(reader, call->ref, RECORDED_KEY_RANKS, &gathering->storage, &arg) &&
        arg.type == ARG_NUMBER && arg.value > 0) {
        member->ranks = arg.value;
        member->size_meaning = vendors_size_is_part(name, member->operation) ? SIZE_OF_PART : SIZE_OF_WHOLE;
    } else if (!vendors_size_is_of_buffer(catalog->sources.items[process->source].format, member->operation)) {
        member->size_meaning = SIZE_AS_GIVEN;
    }
    if (member->operation == OPERATION_BARRIER)
        member->bytes = 0;
    member->has_links = count_links(reader, numbered->ref, &(struct span_ref){0}) > 0;
    member->must_have_links = query_known_arg(reader, numbered->ref, KNOWN_RANKS_AWAITED, &arg);
    bool has_comm = query_known_arg(reader, numbered->ref, KNOWN_COMM, &comm);
    member->group = has_comm ? group_named(gathering, comm) : 0;
    if (!has_comm || process->rank == NO_RANK ||
        !query_known_arg(reader, numbered->ref, KNOWN_NUMBER, &number)) {
        push(gathering, KEYED_BY_ITSELF, reader_span_number(reader, numbered->ref), member);
        return;
    }
    const int64_t channel[] = {job_of(gathering, member->party), comm.value};
    push(gathering, hash_bytes(KEY_OF(channel), 0) | UINT64_C(1) << 63, (uint64_t)number.value, member);
}

/* The call with this role that a track is in at that time, give or take the rounding of a clock. */
static bool find_call(struct trace_reader *reader, uint32_t track, enum span_role role, int64_t time_ns,
                      struct found_span *call)
{
    size_t count;
    const struct lane *lanes = reader_track_lanes(reader, track, &count);
    bool found = false;
    for (size_t i = count; !found && i-- > 0;) {
        struct found_span each = {.ref = {lanes[i].key, reader_lane_seek(reader, &lanes[i], time_ns - 1)}};
        /* Where two calls touch, a posting is in the later one and a completion in the earlier. */
        for (int tries = 0; tries < 2 && reader_span(reader, each.ref, &each.span); tries++, each.ref.index++) {
            if (each.span.start_ns > time_ns + 1 || (found && role == CALL_COMPLETE))
                break;
            if (each.span.kind == KIND_MPI && each.span.role == role) {
                *call = each;
                found = true;
            }
        }
    }
    return found;
}

/* Mostly the thread that completes a request has posted it. A process's tracks lie close together. */
static bool find_posting(struct trace_reader *reader, uint32_t track, int64_t time_ns, struct found_span *call)
{
    const struct catalog *catalog = reader_catalog(reader);
    if (find_call(reader, track, CALL_COLLECTIVE, time_ns, call))
        return true;
    for (uint32_t i = track - MIN_OF(track, THREADS_SEARCHED);
         i < MIN_OF(catalog->tracks.count, (size_t)track + THREADS_SEARCHED); i++)
        if (i != track && catalog->tracks.items[i].process == catalog->tracks.items[track].process &&
            find_call(reader, i, CALL_COLLECTIVE, time_ns, call))
            return true;
    return false;
}

/* A thread that tests again and again, with nothing between, waits from the first test on. A test that has a
 * mark completed something else, and ends the run. */
static int64_t start_of_polling(struct trace_reader *reader, const struct found_span *call,
                                struct span_ref mark)
{
    int64_t from_ns = call->span.start_ns, completed_ns = INT64_MIN;
    struct span span;
    while (mark.index-- > 0 && reader_span(reader, mark, &span) && span.kind == KIND_MARK) {
        if (span.start_ns <= from_ns) {
            completed_ns = span.start_ns;
            break;
        }
    }
    for (struct span_ref ref = call->ref; ref.index-- > 0 && reader_span(reader, ref, &span);) {
        if (span.start_ns < completed_ns || from_ns - span.end_ns > LAUNCHING_MAX_NS ||
            !mpi_is_test(reader_string(reader, span.name)))
            break;
        from_ns = span.start_ns;
    }
    return from_ns;
}

/* Once for all the marks of a call. */
static void study_completing(struct gathering *gathering, const struct found_span *mark,
                             const struct found_span *call)
{
    struct span_ref ref = mark->ref;
    if (ref.lane == gathering->shared_lane && ref.index < gathering->shared_end)
        return;
    gathering->polled_from_ns = start_of_polling(gathering->reader, call, ref);
    gathering->sharing = 0;
    for (struct span next; reader_span(gathering->reader, ref, &next) && next.kind == KIND_MARK &&
                           next.start_ns <= call->span.end_ns;
         ref.index++)
        gathering->sharing += span_exchange(&next) == SPAN_COLLECTIVE;
    gathering->shared_lane = ref.lane;
    gathering->shared_end = ref.index;
    gathering->sharing = MAX_OF(gathering->sharing, 1);
}

static void add_completion(struct gathering *gathering, const struct found_span *mark, uint32_t process)
{
    struct trace_reader *reader = gathering->reader;
    struct rank_part member = member_of(mark, FORM_NON_BLOCKING, process);
    struct found_span posting, completing;
    struct arg posted;
    if (query_known_arg(reader, mark->ref, KNOWN_POSTED, &posted))
        member.came_ns = MAX_OF(saturating_add(member.came_ns, MIN_OF(posted.value, 0)), 0);
    if (find_call(reader, mark->span.track, CALL_COMPLETE, mark->span.start_ns, &completing)) {
        study_completing(gathering, mark, &completing);
        /* Another thread may have posted it during the tests. */
        int64_t earliest_ns = MIN_OF(member.came_ns, completing.span.start_ns);
        member.time =
            (struct time_range){MAX_OF(gathering->polled_from_ns, earliest_ns), completing.span.end_ns};
        member.sharing = gathering->sharing;
        member.ref = completing.ref;
    }
    bool has_posting = find_posting(reader, mark->span.track, member.came_ns, &posting);
    if (has_posting)
        member.posting = (struct time_range){posting.span.start_ns, posting.span.end_ns};
    add_call(gathering, has_posting ? &posting : NULL, mark, &member);
    gathering->completed++;
}

static void take_span(struct gathering *gathering, const struct found_span *found, const struct track *track)
{
    const struct span *span = &found->span;
    bool is_collective = span_exchange(span) == SPAN_COLLECTIVE;
    if (span->kind == KIND_KERNEL) {
        if (is_collective)
            add_kernel(gathering, found, track->device);
    } else if (span->kind == KIND_MARK) {
        if (is_collective)
            add_completion(gathering, found, track->process);
    } else if (span->role == CALL_COLLECTIVE) {
        struct rank_part member = member_of(found, FORM_BLOCKING, track->process);
        if (!is_collective && mpi_collective_is_non_blocking(reader_string(gathering->reader, span->name)))
            gathering->posted++;
        else
            add_call(gathering, found, found, &member);
    }
}

uint64_t members_gather(struct trace_reader *reader, struct sorter *sorter, struct member_texts *texts)
{
    struct gathering gathering = {.reader = reader, .sorter = sorter, .texts = texts};
    text_number(texts, NO_SLICE);
    for (size_t i = 0; i < reader_lanes(reader).count; i++) {
        const struct lane *lane = &reader_lanes(reader).items[i];
        const struct track *track = &reader_catalog(reader)->tracks.items[lane_track(lane->key)];
        if (track->type != TRACK_STREAM && track->type != TRACK_THREAD)
            continue;
        struct span_cursor *spans =
            span_cursor_new(reader, ALL_TIME, KIND_BIT(KIND_KERNEL) | KIND_BIT(KIND_MPI) | KIND_BIT(KIND_MARK));
        span_cursor_add_lane(spans, lane);
        for (const struct found_span *found; (found = span_cursor_next(spans));)
            take_span(&gathering, found, track);
        span_cursor_free(spans);
    }
    dictionary_free(&gathering.jobs_by_process);
    dictionary_free(&gathering.jobs_by_rank);
    buffer_free(&gathering.storage);
    buffer_free(&gathering.text);
    return gathering.posted - MIN_OF(gathering.posted, gathering.completed);
}
