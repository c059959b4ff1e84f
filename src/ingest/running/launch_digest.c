#include "ingest/running/launch_digest.h"

#include <stdlib.h>

#include "base/dictionary.h"

/* A call, an operation, or both. */
struct kept_launch {
    uint64_t scope, id;
    struct launch_end call, operation;
    bool has_call, has_operation;
    bool call_is_shown; /* to missing_work_see_call */
    bool is_straggler;
};

/* An ordinary one, which is kept if something odd comes before a better one does. */
struct candidate {
    struct kept_launch launch;
    bool is_due;
    bool is_of_stretch;
};

struct launch_digest {
    struct sorter *kept;
    struct kept_launch group; /* its call, so far */
    enum group_arrival arrival;
    bool awaits_work;
    bool keeps_next_call, keeps_next_operation;
    struct candidate last;
    ARRAY(struct candidate) latest_ends; /* by track */
    ARRAY(uint32_t) tracks;              /* those with an operation since the last break */
};

struct launch_digest *launch_digest_new(size_t budget_bytes, struct error *failure)
{
    struct launch_digest *digest = xmalloc(sizeof *digest);
    *digest = (struct launch_digest){
        .kept = sorter_new(budget_bytes, failure), .keeps_next_call = true, .keeps_next_operation = true};
    return digest;
}

void launch_digest_free(struct launch_digest *digest)
{
    sorter_free(digest->kept);
    free(digest->latest_ends.items);
    free(digest->tracks.items);
    free(digest);
}

static void keep(struct launch_digest *digest, const struct kept_launch *launch)
{
    uint64_t order = launch->has_operation ? 1 + (uint64_t)launch->operation.track : 0;
    sorter_push(digest->kept, (struct sort_key){launch->scope, launch->id, order}, KEY_OF(*launch));
}

static void keep_neighbours(struct launch_digest *digest)
{
    for (size_t i = 0; i < digest->tracks.count; i++) {
        struct candidate *latest = &digest->latest_ends.items[digest->tracks.items[i]];
        if (latest->is_due)
            keep(digest, &latest->launch);
        latest->is_due = latest->is_of_stretch = false;
    }
    if (digest->last.is_due)
        keep(digest, &digest->last.launch);
    digest->tracks.count = 0;
    digest->last.is_due = false;
    digest->keeps_next_call = digest->keeps_next_operation = true;
}

static void end_group(struct launch_digest *digest)
{
    if (!digest->awaits_work)
        return;
    digest->awaits_work = false;
    keep_neighbours(digest);
    keep(digest, &digest->group);
}

void launch_digest_begin_group(struct launch_digest *digest, struct sort_key key, enum group_arrival arrival)
{
    end_group(digest);
    digest->group =
        (struct kept_launch){.scope = key.major, .id = key.middle, .is_straggler = arrival != GROUP_IN_TURN};
    digest->arrival = arrival;
}

void launch_digest_break(struct launch_digest *digest)
{
    end_group(digest);
    keep_neighbours(digest);
}

void launch_digest_see_call(struct launch_digest *digest, const struct launch_end *call)
{
    struct kept_launch *group = &digest->group;
    group->call = *call;
    group->has_call = group->call_is_shown = true;
    if (digest->arrival == GROUP_RESUMES)
        return;
    /* A launch is kept with its first operation, or else as an odd one. */
    digest->awaits_work = call->role == CALL_LAUNCH;
    if (digest->awaits_work)
        digest->keeps_next_operation |= digest->keeps_next_call;
    else if (digest->keeps_next_call || group->is_straggler)
        keep(digest, group);
    digest->keeps_next_call &= group->is_straggler;
}

void launch_digest_see_operation(struct launch_digest *digest, const struct launch_end *call,
                                 const struct launch_end *operation)
{
    struct kept_launch launch = digest->group;
    launch.call = call ? *call : launch.call;
    launch.has_call = call;
    launch.operation = *operation;
    launch.has_operation = true;
    digest->awaits_work = false;
    if (!call)
        keep_neighbours(digest);
    if (!call || launch.is_straggler) {
        keep(digest, &launch);
        return;
    }
    while (digest->latest_ends.count <= operation->track)
        *ARRAY_PUSH(digest->latest_ends) = (struct candidate){0};
    struct candidate *latest = &digest->latest_ends.items[operation->track];
    struct candidate seen = {.launch = launch,
                             .is_due = latest->is_of_stretch && !digest->keeps_next_operation,
                             .is_of_stretch = true};
    if (!seen.is_due)
        keep(digest, &launch);
    if (!latest->is_of_stretch)
        *ARRAY_PUSH(digest->tracks) = operation->track;
    if (!latest->is_of_stretch || operation->time.to_ns > latest->launch.operation.time.to_ns)
        *latest = seen;
    digest->last = seen;
    digest->keeps_next_operation = false;
}

bool launch_digest_replay(struct launch_digest *digest, struct missing_work *missing)
{
    launch_digest_break(digest);
    struct kept_launch launch = {0};
    bool is_first = true, straggler_lacks_work = false;
    for (struct sorted_record record; sorter_next(digest->kept, &record); is_first = false) {
        bool is_new_scope = is_first || record.key.major != launch.scope;
        bool is_new_group = is_new_scope || record.key.middle != launch.id;
        if (is_new_group && straggler_lacks_work)
            return false;
        memcpy(&launch, record.payload.data, sizeof launch);
        if (is_new_scope)
            missing_work_end_scope(missing);
        if (is_new_group && launch.call_is_shown)
            missing_work_see_call(missing, &launch.call);
        if (launch.has_operation)
            missing_work_see_operation(missing, launch.has_call ? &launch.call : NULL, &launch.operation);
        straggler_lacks_work = launch.is_straggler && !launch.has_operation && launch.call.role == CALL_LAUNCH;
    }
    return !straggler_lacks_work;
}
