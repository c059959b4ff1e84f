/* Each end of a message is numbered, so that the two can be paired later. A call that has one end carries it;
 * one that has several gets a mark for each. */
#include "mpi/call.h"

#include <pthread.h>
#include <stdlib.h>

#include "core/handle_map.h"

/* A receive that is pending, or any persistent request. */
struct request {
    struct communicator *comm;
    bool is_send, is_persistent, is_active, may_be_cancelled;
    int peer, tag; /* of a send */
    uint64_t bytes, posted;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handle_map requests;

static void write_end(struct call *call, const struct request *message, bool is_alone)
{
    int peer = communicator_world_rank(message->comm, message->peer);
    if (peer < 0)
        return;
    struct draft mark, *draft = is_alone ? &call->attributes : &mark;
    uint8_t flag = message->is_send ? SPAN_SENDS : SPAN_RECEIVES;
    if (is_alone) {
        draft_region_bytes(draft, message->bytes);
        draft->attributes.flags |= flag;
    } else {
        uint64_t ticks = message->is_send ? call->start : call->end;
        draft_event(draft, KIND_MARK, message->is_send ? LITERAL("send") : LITERAL("receive"), ticks, ticks);
        draft_bytes(draft, message->bytes);
        draft->span.category = LITERAL("mpi");
        draft->span.flags |= flag;
    }
    DRAFT_INTEGER(draft, ARG_KEY_COMM, message->comm->id);
    DRAFT_INTEGER(draft, ARG_KEY_PEER, peer);
    DRAFT_INTEGER(draft, ARG_KEY_TAG, message->tag);
    DRAFT_INTEGER(draft, ARG_KEY_NUMBER,
                  communicator_count_message(message->comm, peer, message->tag, message->is_send));
    if (message->posted)
        draft_value(draft, LITERAL(ARG_KEY_POSTED), RECORD_ARG_TICKS, message->posted);
    if (!is_alone && region_is_recorded(STACK_CALLS))
        draft_write(draft);
}

static void write_arrival(struct call *call, struct request message, word statuses, size_t index, bool is_alone)
{
    struct arrival arrival = mpi_read_status(statuses, index);
    message.peer = message.may_be_cancelled && arrival.was_cancelled ? -1 : arrival.source;
    message.tag = arrival.tag;
    message.bytes = arrival.bytes;
    write_end(call, &message, is_alone);
}

static void remember(const struct call *call, struct request request)
{
    struct request *kept = malloc(sizeof *kept);
    if (!kept)
        return;
    *kept = request;
    communicator_hold(kept->comm);
    pthread_mutex_lock(&lock);
    bool stored =
        handle_map_put(&requests, mpi_handle_at(*call_argument(call, ROLE_NEW_REQUEST), 0), (word)kept);
    pthread_mutex_unlock(&lock);
    if (!stored) {
        communicator_release(kept->comm);
        free(kept);
    }
}

/* Another thread may have been given the handle again by now. */
static void forget(struct watched_request *watched)
{
    pthread_mutex_lock(&lock);
    if (handle_map_pointer(&requests, watched->handle) == watched->request)
        handle_map_take(&requests, watched->handle);
    pthread_mutex_unlock(&lock);
    communicator_release(watched->request->comm);
    free(watched->request);
    watched->request = NULL;
}

static enum role status_role(const struct call *call)
{
    return call_has(call, ROLE_STATUSES) ? ROLE_STATUSES : ROLE_STATUS;
}

/* The call overwrites the handles of the requests that it completes. Returns how many of them are ours. */
static size_t watch_requests(struct call *call)
{
    int count = call_has(call, ROLE_REQUEST_COUNT) ? call_integer(call, ROLE_REQUEST_COUNT) : 1;
    word handles = *call_argument(call, ROLE_REQUESTS);
    if (count > FEW_REQUESTS) {
        call->watched = malloc((size_t)count * sizeof *call->watched);
        call->statuses = malloc((size_t)count * sizeof *call->statuses);
    }
    if (count <= 0 || !handles || !call->watched || !call->statuses)
        return 0;
    size_t ours = 0;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < (size_t)count && requests.count; i++) {
        word handle = mpi_handle_at(handles, i);
        call->watched[i] = (struct watched_request){handle, handle_map_pointer(&requests, handle)};
        ours += call->watched[i].request != NULL;
    }
    pthread_mutex_unlock(&lock);
    call->watched_count = ours ? (size_t)count : 0;
    return ours;
}

void messages_before(struct call *call)
{
    enum behaviour behaviour = call->function->behaviour;
    call->watched_count = 0;
    call->watched = call->few_watched;
    call->statuses = call->few_statuses;
    call->start = behaviour == MESSAGE || behaviour == STARTS ? recorder_ticks() : 0;
    bool needs_status = call_has(call, ROLE_REQUESTS) ? watch_requests(call) > 0 : behaviour == MESSAGE;
    if (needs_status && call_has(call, status_role(call)) &&
        *call_argument(call, status_role(call)) == mpi_abi.no_status)
        *call_argument(call, status_role(call)) = (word)call->statuses;
}

static bool flag_is_set(const struct call *call)
{
    return !call_has(call, ROLE_FLAG) || *call_integers(call, ROLE_FLAG);
}

static void follow_message(struct call *call)
{
    bool sends = call_has(call, ROLE_DESTINATION), receives = call_has(call, ROLE_SOURCE);
    struct request request = {call->comm, sends, call->function->behaviour == PERSISTENT};
    if (sends) {
        request.peer = call_integer(call, ROLE_DESTINATION);
        request.tag = call_integer(call, ROLE_TAG);
        call_bytes(call, &request.bytes);
    }
    if (request.is_persistent) {
        remember(call, request);
        return;
    }
    if (sends)
        write_end(call, &request, !receives);
    request = (struct request){call->comm, .is_active = true,
                               .posted = sends || call_has(call, ROLE_NEW_REQUEST) ? call->start : 0};
    /* A receive from MPI_PROC_NULL shares its request with others, and its status names no rank. */
    if (receives && call_has(call, ROLE_NEW_REQUEST)) {
        if (call_integer(call, ROLE_SOURCE) != mpi_abi.no_rank)
            remember(call, request);
    } else if (receives && flag_is_set(call)) {
        write_arrival(call, request, *call_argument(call, ROLE_STATUS), 0, !sends);
    }
}

static void follow_starts(struct call *call)
{
    for (size_t i = 0; i < call->watched_count; i++) {
        struct request *request = call->watched[i].request;
        if (request && request->is_send) {
            write_end(call, request, !call_has(call, ROLE_REQUEST_COUNT));
        } else if (request) {
            request->is_active = true;
            request->posted = call->start;
        }
    }
}

static void follow_completions(struct call *call)
{
    enum role indexes = call_has(call, ROLE_INDEXES) ? ROLE_INDEXES : ROLE_INDEX;
    int count = !flag_is_set(call)                 ? 0
                : call_has(call, ROLE_INDEX_COUNT) ? *call_integers(call, ROLE_INDEX_COUNT)
                : call_has(call, ROLE_STATUSES)    ? (int)call->watched_count
                                                   : 1;
    for (int i = 0; i < count; i++) {
        size_t index = (size_t)(call_has(call, indexes) ? call_integers(call, indexes)[i] : i);
        struct request *request = index < call->watched_count ? call->watched[index].request : NULL;
        if (!request || !request->is_active)
            continue;
        write_arrival(call, *request, *call_argument(call, status_role(call)), (size_t)i,
                      !call_has(call, ROLE_STATUSES));
        request->is_active = false;
    }
}

void messages_after(struct call *call, bool succeeded)
{
    enum behaviour behaviour = call->function->behaviour;
    if (succeeded && call->comm && (behaviour == MESSAGE || behaviour == PERSISTENT))
        follow_message(call);
    else if (succeeded && behaviour == STARTS)
        follow_starts(call);
    else if (succeeded && behaviour == COMPLETES && call->watched_count)
        follow_completions(call);
    else if (behaviour == CANCELS && call->watched_count)
        call->watched->request->may_be_cancelled = true;

    /* Whatever the outcome, a request whose handle has changed is gone. */
    for (size_t i = 0; i < call->watched_count; i++)
        if (call->watched[i].request &&
            mpi_handle_at(*call_argument(call, ROLE_REQUESTS), i) != call->watched[i].handle)
            forget(&call->watched[i]);
    if (call->watched != call->few_watched) {
        free(call->watched);
        free(call->statuses);
    }
}
