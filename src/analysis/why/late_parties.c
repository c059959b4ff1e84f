/* One who comes late may only have been kept waiting by another. So when W waits for L, the two are compared
 * since they last met: as far as L has waited more than W in that time, the blame passes on to whatever L
 * waited for. The rest is L's own.
 *
 *   rank 0   [ slow, 40 ms ][send]
 *   rank 1   . . . . . . . . . . .[recv][send]      rank 0's own
 *   rank 2   . . . . . . . . . . . . . . . . .[recv]      rank 1 waited 40 ms more than rank 2: rank 0's too
 *
 * It is one pass over the meetings in order of time. Each party remembers its last few meetings and waits. */
#include "analysis/why/late_parties.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/why/thresholds.h"

#define REMEMBERED 16
#define ALSO_LATE_MAX 3

struct encounter {
    uint64_t channel;
    const struct meeting *meeting;
    int64_t waited_ns; /* the party's, when that was over */
};

struct debt {
    struct site_key root;
    int64_t ns, waited_ns; /* the second is the party's, after it */
};

/* A thread, or a device. Both of its lists have the latest first. */
struct party {
    int64_t waited_ns; /* in all */
    size_t encounter_count, debt_count;
    struct encounter encounters[REMEMBERED];
    struct debt debts[REMEMBERED];
    uint64_t late_instance; /* the last time that it came late, and when it had last come then */
    int64_t late_until_ns;
    uint32_t leader, place; /* of its team: the track that forked it, and the string that says where */
};

struct inquiry {
    const struct graph *graph;
    const struct catalog *catalog;
    struct host *host;
    struct ledger *ledger;
    double weight;
    piece_list *pieces;
    struct party **parties;   /* by track, and after those by device; made when first asked for */
    int64_t *waited_until_ns; /* by track; one call may wait in several meetings */
    struct buffer storage;

    /* Of the meeting at hand: */
    ARRAY(int64_t) lead_ns; /* by member: how much sooner than the last its own work let it come */
    int64_t on_time_lead_ns;
    const struct member *also_late[ALSO_LATE_MAX];
    size_t also_late_count;
};

/* What two parties did since they last met. */
struct since_meeting {
    int64_t time_ns;
    int64_t waiter_waited_ns, late_waited_ns;
};

static struct party *party_of(struct inquiry *inquiry, uint32_t track)
{
    const struct track *about = &inquiry->catalog->tracks.items[track];
    struct party **party =
        &inquiry->parties[about->type == TRACK_STREAM ? inquiry->catalog->tracks.count + about->device : track];
    if (!*party) {
        *party = xcalloc(1, sizeof **party);
        (*party)->leader = track;
    }
    return *party;
}

static struct since_meeting since_they_met(const struct inquiry *inquiry, const struct party *waiter,
                                           const struct party *late)
{
    for (const struct encounter *a = waiter->encounters; a < waiter->encounters + waiter->encounter_count; a++)
        for (const struct encounter *b = late->encounters; b < late->encounters + late->encounter_count; b++)
            if (a->meeting == b->meeting)
                return (struct since_meeting){.time_ns = a->meeting->time_ns,
                                              .waiter_waited_ns = waiter->waited_ns - a->waited_ns,
                                              .late_waited_ns = late->waited_ns - b->waited_ns};
    return (struct since_meeting){.time_ns = inquiry->graph->range.from_ns,
                                  .waiter_waited_ns = waiter->waited_ns,
                                  .late_waited_ns = late->waited_ns};
}

static void remember_meeting(struct party *party, const struct meeting *meeting)
{
    size_t place = 0;
    while (place < party->encounter_count && party->encounters[place].channel != meeting->channel)
        place++;
    place = MIN_OF(place, REMEMBERED - 1);
    party->encounter_count = MAX_OF(party->encounter_count, place + 1);
    memmove(party->encounters + 1, party->encounters, place * sizeof *party->encounters);
    party->encounters[0] =
        (struct encounter){.channel = meeting->channel, .meeting = meeting, .waited_ns = party->waited_ns};
}

static void remember_debt(struct party *party, struct site_key root, int64_t ns)
{
    if (ns <= 0)
        return;
    party->waited_ns += ns;
    party->debt_count = MIN_OF(party->debt_count + 1, REMEMBERED);
    memmove(party->debts + 1, party->debts, (party->debt_count - 1) * sizeof *party->debts);
    party->debts[0] = (struct debt){.root = root, .ns = ns, .waited_ns = party->waited_ns};
}

/* Of the waits that make up a party's last `ns` of waiting. */
static struct site_key largest_root(const struct party *party, int64_t ns)
{
    const struct debt *largest = party->debts;
    for (const struct debt *debt = largest;
         debt < party->debts + party->debt_count && debt->waited_ns > party->waited_ns - ns; debt++)
        largest = debt->ns > largest->ns ? debt : largest;
    return largest->root;
}

static struct site_key site_of_wait(struct inquiry *inquiry, const struct meeting *meeting,
                                    const struct member *waiter, const struct member *late)
{
    struct site_key key = {.cause = CAUSE_LATE_RANK,
                           .device = NO_INDEX,
                           .call = graph_span(inquiry->graph, waiter->span)->name,
                           .late = late_party_of(inquiry->catalog, late->track)};
    if (meeting->type == MEETING_MESSAGE || meeting->type == MEETING_COLLECTIVE)
        return key;
    const struct party *party = party_of(inquiry, waiter->track);
    struct found_span region;
    key.cause = meeting->type == MEETING_LOCK ? CAUSE_LOCK_CONTENTION : CAUSE_THREAD_IMBALANCE;
    key.culprit = party->place;
    key.detail = meeting->has_tasks ? DETAIL_TASKS : DETAIL_NONE;
    /* A lock's place is where it was held. */
    struct time_range held = span_time(graph_span(inquiry->graph, late->span));
    if ((meeting->type == MEETING_LOCK && host_region(inquiry->host, late->track, held, &region)) ||
        host_region(inquiry->host, party->leader,
                    (struct time_range){meeting->time_ns - 1, meeting->time_ns + 1}, &region))
        key.region = place_name(inquiry->graph->reader, &region.span);
    return key;
}

static void add_piece(struct inquiry *inquiry, enum cause cause, enum remedy_scope scope,
                      const struct member *late, int64_t ns)
{
    const struct graph *graph = inquiry->graph;
    struct piece piece = {.remedy = {.cause = cause, .scope = scope},
                          .track = late->track,
                          .time = range_within((struct time_range){late->arrived_ns - ns, late->arrived_ns},
                                               inquiry->ledger->window)};
    if (ns <= 0 || range_length(piece.time) == 0)
        return;
    if (cause == CAUSE_LATE_RANK && scope == REMEDY_WHOLE)
        piece.remedy.late = late_party_of(inquiry->catalog, late->track);
    *ARRAY_PUSH(*inquiry->pieces) = piece;
    /* A device with no rank may have been kept by the thread that feeds it. */
    if (late->span < graph->operations.count && graph->operations.items[late->span].thread != NO_INDEX &&
        late_party_of(inquiry->catalog, late->track).rank == NO_RANK) {
        piece.track = graph->operations.items[late->span].thread;
        *ARRAY_PUSH(*inquiry->pieces) = piece;
    }
}

/* By how much the last to come was later than this member, counting only their own work. */
static int64_t lead_of(struct inquiry *inquiry, const struct member *member, const struct member *last)
{
    struct since_meeting since =
        since_they_met(inquiry, party_of(inquiry, member->track), party_of(inquiry, last->track));
    return MAX_OF(last->arrived_ns - member->arrived_ns - (since.late_waited_ns - since.waiter_waited_ns), 0);
}

static int compare_ns(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* Those with less than half of the usual lead are late too. To be on time is to come when the rest did, on
 * average. */
static void measure_leads(struct inquiry *inquiry, const struct meeting *meeting)
{
    const struct member *members = &inquiry->graph->members.items[meeting->first_member];
    size_t count = meeting->member_count, on_time = 0;
    int64_t *sorted_ns = xcalloc(count, sizeof *sorted_ns);
    inquiry->lead_ns.count = 0;
    for (size_t i = 0; i < count; i++) {
        sorted_ns[i] = lead_of(inquiry, &members[i], &inquiry->graph->members.items[meeting->last_member]);
        *ARRAY_PUSH(inquiry->lead_ns) = sorted_ns[i];
    }
    sort_items(sorted_ns, count, sizeof *sorted_ns, compare_ns);
    int64_t least_ns = sorted_ns[count / 2] > LATENCY_MAX_NS ? sorted_ns[count / 2] / 2 : 0;
    double total_ns = 0;
    free(sorted_ns);
    for (size_t i = 0; i < count; i++) {
        if (meeting->first_member + i == meeting->last_member)
            continue;
        if (inquiry->lead_ns.items[i] >= least_ns) {
            total_ns += (double)inquiry->lead_ns.items[i];
            on_time++;
        } else if (meeting->type == MEETING_COLLECTIVE && inquiry->also_late_count < ALSO_LATE_MAX) {
            inquiry->also_late[inquiry->also_late_count++] = &members[i];
        }
    }
    inquiry->on_time_lead_ns = llround(total_ns / (double)MAX_OF(on_time, 1));
}

/* A rank is late once, however many of its messages and collectives the others were already waiting for. */
static uint64_t instance_of(struct inquiry *inquiry, const struct meeting *meeting, const struct member *waiter,
                            const struct member *late)
{
    if (meeting->type != MEETING_MESSAGE && meeting->type != MEETING_COLLECTIVE)
        return inquiry->ledger->instances;
    struct party *party = party_of(inquiry, late->track);
    if (!party->late_instance || waiter->wait.from_ns >= party->late_until_ns)
        party->late_instance = inquiry->ledger->instances;
    party->late_until_ns = MAX_OF(party->late_until_ns, late->arrived_ns);
    return party->late_instance;
}

static void charge_late(struct inquiry *inquiry, const struct meeting *meeting, const struct member *waiter,
                        const struct member *late, struct time_range time)
{
    const struct found_span *spans = inquiry->graph->spans.items;
    struct party *party = party_of(inquiry, waiter->track);
    int64_t since_ns = since_they_met(inquiry, party, party_of(inquiry, late->track)).time_ns;
    struct blame blame = {.key = site_of_wait(inquiry, meeting, waiter, late),
                          .span = spans[waiter->span].ref,
                          .instance = instance_of(inquiry, meeting, waiter, late),
                          .thread = late->track,
                          .held = spans[late->span].ref,
                          .whole = {MIN_OF(since_ns, time.from_ns), late->arrived_ns},
                          .parties = meeting->member_count};
    ledger_charge_sampled(inquiry->ledger, &blame, time, inquiry->weight);
    remember_debt(party, blame.key, range_length(time));
}

/* Ranks that were late together share the time until each of them came. */
static void charge_own_lateness(struct inquiry *inquiry, const struct meeting *meeting,
                                const struct member *waiter, struct time_range own)
{
    const struct member *last = &inquiry->graph->members.items[meeting->last_member];
    struct time_range rest = own;
    for (size_t i = 0; i < inquiry->also_late_count; i++) {
        const struct member *late = inquiry->also_late[i];
        int64_t until_ns = MIN_OF(MAX_OF(late->arrived_ns, own.from_ns), own.to_ns);
        int64_t share_ns = (until_ns - own.from_ns) / (int64_t)(inquiry->also_late_count + 1);
        charge_late(inquiry, meeting, waiter, late, (struct time_range){rest.from_ns, rest.from_ns + share_ns});
        add_piece(inquiry, CAUSE_LATE_RANK, REMEDY_WHOLE, late, until_ns - own.from_ns);
        rest.from_ns += share_ns;
    }
    charge_late(inquiry, meeting, waiter, last, rest);
    if (meeting->type != MEETING_BARRIER)
        add_piece(inquiry, meeting->type == MEETING_LOCK ? CAUSE_LOCK_CONTENTION : CAUSE_LATE_RANK,
                  REMEDY_WHOLE, last, range_length(own));
}

static void charge_wait(struct inquiry *inquiry, const struct meeting *meeting, const struct member *member)
{
    struct time_range wait =
        range_within(member->wait, (struct time_range){inquiry->waited_until_ns[member->track], INT64_MAX});
    if (range_length(wait) == 0)
        return;
    inquiry->waited_until_ns[member->track] = wait.to_ns;
    struct party *waiter = party_of(inquiry, member->track);
    struct party *late = party_of(inquiry, inquiry->graph->members.items[meeting->last_member].track);
    struct since_meeting since = since_they_met(inquiry, waiter, late);
    int64_t kept_ns =
        meeting->type == MEETING_LOCK ? 0 : MAX_OF(since.late_waited_ns - since.waiter_waited_ns, 0);
    struct time_range passed_on = {wait.from_ns, wait.from_ns + MIN_OF(kept_ns, range_length(wait))};
    if (kept_ns) {
        struct site_key root = largest_root(late, since.late_waited_ns);
        ledger_add(inquiry->ledger, root, passed_on, inquiry->weight);
        remember_debt(waiter, root, range_length(passed_on));
    }
    if (passed_on.to_ns < wait.to_ns)
        charge_own_lateness(inquiry, meeting, member, (struct time_range){passed_on.to_ns, wait.to_ns});
}

static void add_pieces_of_all_late(struct inquiry *inquiry, const struct meeting *meeting)
{
    const struct member *members = &inquiry->graph->members.items[meeting->first_member];
    bool of_threads = meeting->type == MEETING_BARRIER;
    for (size_t i = 0; i < meeting->member_count; i++)
        add_piece(inquiry, of_threads ? CAUSE_THREAD_IMBALANCE : CAUSE_LATE_RANK,
                  of_threads ? REMEDY_WHOLE : REMEDY_ALL_RANKS, &members[i],
                  inquiry->on_time_lead_ns - inquiry->lead_ns.items[i]);
}

static void join_team(struct inquiry *inquiry, const struct member *members, size_t count)
{
    const struct member *leader = members;
    for (size_t i = 0; i < count; i++)
        leader = inquiry->graph->threads[members[i].track].leads_team ? &members[i] : leader;
    struct arg at;
    bool has_place = query_arg(inquiry->graph->reader, inquiry->graph->spans.items[leader->span].ref, "at",
                               &inquiry->storage, &at) &&
                     at.type == ARG_TEXT;
    for (size_t i = 0; i < count; i++) {
        party_of(inquiry, members[i].track)->leader = leader->track;
        party_of(inquiry, members[i].track)->place = has_place ? (uint32_t)at.value : 0;
    }
}

static void hold_meeting(struct inquiry *inquiry, const struct meeting *meeting)
{
    const struct member *members = &inquiry->graph->members.items[meeting->first_member];
    bool had_waiting = false;
    inquiry->ledger->instances++;
    inquiry->also_late_count = 0;
    bool is_of_all = meeting->type == MEETING_COLLECTIVE || meeting->type == MEETING_BARRIER;
    if (is_of_all)
        measure_leads(inquiry, meeting);
    for (size_t i = 0; i < meeting->member_count; i++) {
        charge_wait(inquiry, meeting, &members[i]);
        had_waiting |= range_length(members[i].wait) > 0;
    }
    if (meeting->type == MEETING_FORK)
        join_team(inquiry, members, meeting->member_count);
    else if (had_waiting && is_of_all && !meeting->has_tasks)
        add_pieces_of_all_late(inquiry, meeting);
    /* A message that nobody waited for does not bring two ranks into step. */
    if (meeting->type != MEETING_LOCK && (had_waiting || meeting->type != MEETING_MESSAGE))
        for (size_t i = 0; i < meeting->member_count; i++)
            remember_meeting(party_of(inquiry, members[i].track), meeting);
}

void late_parties_charge(const struct graph *graph, struct host *host, struct ledger *ledger, double weight,
                         piece_list *pieces)
{
    const struct catalog *catalog = reader_catalog(graph->reader);
    size_t party_count = catalog->tracks.count + catalog->devices.count;
    struct inquiry inquiry = {.graph = graph,
                              .catalog = catalog,
                              .host = host,
                              .ledger = ledger,
                              .weight = weight,
                              .pieces = pieces,
                              .parties = xcalloc(party_count, sizeof(struct party *)),
                              .waited_until_ns = xcalloc(catalog->tracks.count, sizeof(int64_t))};
    for (size_t i = 0; i < graph->meetings.count; i++)
        hold_meeting(&inquiry, &graph->meetings.items[i]);
    for (size_t i = 0; i < party_count; i++)
        free(inquiry.parties[i]);
    free(inquiry.parties);
    free(inquiry.waited_until_ns);
    free(inquiry.lead_ns.items);
    buffer_free(&inquiry.storage);
}
