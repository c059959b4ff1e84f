/* The CUDA recorder, on CUPTI's activity API.
 *   loading.c    finds a CUPTI that will have us
 *   injection.c  the driver's way in: sets CUPTI up, answers its callbacks and flushes it
 *   buffers.c    hands CUPTI its buffers and walks them when they come back
 *   activity.c   turns each record into a span
 *   calls.c      the names of API functions, and those that are left out
 *   places.c     contexts, streams and their names
 *   waits.c      events, and the waits for them
 *   windows.c    keeps what was launched while capture was on
 *   rivals.c     notices when another profiler in the program wants CUPTI
 * No lock of ours is held across a call into CUPTI, which calls back with its own held. */
#pragma once
#include "core/draft.h"
#include "core/streams.h"
#include "cuda/cupti_abi.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

extern struct cupti cupti;
extern uint32_t cupti_version;
extern struct stream_table cuda_streams;

/* Fills in `cupti` and subscribes; NULL, after a note that says why, if there is no CUPTI to use. */
void *cuda_load_and_subscribe(cupti_callback *callback);
const char *cuda_status_text(int status);

/* False in a forked child, where CUDA no longer works, and wherever recording never began. */
bool cuda_is_recording(void);

/* Collects what CUPTI has, for another profiler is about to take it, and calls it no more. */
void cuda_give_way(void);

cupti_buffer_request cuda_buffer_request;
cupti_buffer_complete cuda_buffer_complete;

#define RECENT_SLOTS 64

/* What one buffer's records have in common, so that most need no lock and no hashing. */
struct cuda_batch {
    struct {
        const char *text; /* CUPTI keeps one string for all launches of a kernel, while its module is loaded */
        uint32_t id;
    } kernels[RECENT_SLOTS];
    struct {
        uint32_t context, stream, id;
    } streams[RECENT_SLOTS];
    uint64_t first_end, last_end; /* of its device operations; 0 if it has none */
    bool has_calls;
};

/* `size` is what the buffer has from the record on. False if the record was not understood. */
bool cuda_take_activity(struct cuda_batch *batch, const void *record, size_t size);

/* CUPTI's ids are 32 bits and wrap; ours go on counting. */
uint64_t cuda_correlation(uint32_t id);

struct cuda_function {
    uint32_t name;
    bool is_query;      /* programs call it all the time, and it does no work */
    bool records_event; /* so others may wait for it */
};

struct cuda_function cuda_function(int domain, uint32_t id);

/* Asks for a callback at each call that is worth its stack. */
void cuda_watch_for_stacks(void *subscriber);

/* Asks for callbacks around the calls that wait, and at no launch. cuda_follow_wait takes them, and shows each
 * wait while it lasts. */
void cuda_watch_waits(void *subscriber);
void cuda_follow_wait(int domain, uint32_t id, const struct cupti_call_site *call);

/* Asks CUPTI not to make records of queries. Call it after enabling the kinds for calls, which undoes it. */
void cuda_mute_queries(void);

uint32_t cuda_stream(struct cuda_batch *batch, uint32_t device, uint32_t context, uint32_t stream);
uint32_t cuda_context_device(uint32_t context);
void cuda_take_device(const struct cupti_device *record);
void cuda_take_context(const struct cupti_context *record);
void cuda_take_stream(const struct cupti_stream *record);

/* From its callback, since its record can be held back in one thread's buffer while others use it. */
void cuda_take_new_context(void *context);

/* For NVTX. */
void cuda_name_stream(void *stream, const char *name);

void cuda_take_event(const struct cupti_event *record);
void cuda_take_sync(struct cuda_batch *batch, const struct cupti_sync *record);

/* Times here are on CUPTI's clock. Call the first when capture may have gone on or off; `now` is 0 at the
 * start. */
void cuda_mark_capture(bool is_on, uint64_t now);
bool cuda_was_capturing(uint64_t time);

/* Whether the call is wanted, which then holds for its work too. */
bool cuda_admit_call(uint64_t correlation, uint64_t start);

/* Writes the record if its call was wanted, now or once that is known. If the call never comes, `time` decides.
 */
void cuda_write_with_call(const struct record_head *record, uint64_t correlation, uint64_t time);

/* Call after each flush; with `last`, nothing is held back for calls still to come. */
void cuda_release_held(bool last);

/* Watches the calls to CUPTI of the libraries that are loaded. */
void cuda_watch_rivals(void);

/* For any other cause: a call that has ended must have a record, so if none comes, the records have stopped. */
void cuda_witness_call(bool is_entering);
void cuda_witness_records(void);
void cuda_flush_and_check_witness(void);
