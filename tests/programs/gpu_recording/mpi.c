/* In each step, every rank sends the next in a ring two messages with one tag, and one with another. A receive
 * gets its number when it completes, so those that complete out of order are told apart by when they were
 * posted.
 */
#include "simulation.h"

#define WORLD 0
#define LATENCY_NS (8 * US)
#define HALO_TAG 1
#define TOKEN_TAG 2
#define HALO_BYTES 65536

struct message {
    int peer, tag;
    int64_t bytes, posted_ns, sent_ns;
};

static struct rank {
    int64_t sent[TOKEN_TAG + 1], received[TOKEN_TAG + 1]; /* by tag */
    struct message halos[2], token;                       /* that it receives */
} ranks[PROCESSES_MAX];
static int64_t collectives;

static void begin_call(struct process *process, const char *name)
{
    thread_begin(&process->main, STACK_CALLS,
                 output_intern(&process->definitions, RECORD_LABEL, KIND_MPI, name));
}

static void spend_until(struct process *process, int64_t time_ns)
{
    process_spend(process, US);
    process->now_ns = MAX_OF(process->now_ns, time_ns);
}

static struct record attributes(struct process *process, uint64_t flags, int64_t bytes)
{
    struct record record;
    record.attributes = (struct attributes_record){
        .head = {.type = RECORD_ATTRIBUTES, .words = sizeof record.attributes / 8, .id = STACK_CALLS},
        .flags = flags,
        .bytes = bytes};
    add_integer(process, &record, ARG_KEY_COMM, WORLD);
    return record;
}

static struct record mark(struct process *process, const char *name, uint8_t flags, int64_t bytes)
{
    struct record record = span_record(KIND_MARK, process_string(process, name), ticks_at(process->now_ns),
                                       ticks_at(process->now_ns));
    record.span.roles = SPAN_IN_TICKS;
    record.span.category = process_string(process, "mpi");
    record.span.flags = flags;
    record.span.bytes = bytes;
    add_integer(process, &record, ARG_KEY_COMM, WORLD);
    return record;
}

static void begin_message_call(struct process *process, const char *name, int peer, int tag)
{
    begin_call(process, name);
    struct record record = attributes(process, 0, 0);
    add_integer(process, &record, ARG_KEY_PEER, peer);
    add_integer(process, &record, ARG_KEY_TAG, tag);
    thread_write(&process->main, &record);
}

/* A call that has one end carries it, and one that has several gets a mark for each. */
static void write_end(struct process *process, const struct message *message, bool is_send, bool is_alone)
{
    struct rank *rank = &ranks[process->rank];
    uint8_t flags = SPAN_HAS_BYTES | (is_send ? SPAN_SENDS : SPAN_RECEIVES);
    struct record record = is_alone ? attributes(process, flags, message->bytes)
                                    : mark(process, is_send ? "send" : "receive", flags, message->bytes);
    add_integer(process, &record, ARG_KEY_PEER, message->peer);
    add_integer(process, &record, ARG_KEY_TAG, message->tag);
    add_integer(process, &record, ARG_KEY_NUMBER, (is_send ? rank->sent : rank->received)[message->tag]++);
    if (message->posted_ns)
        add_arg(process, &record, ARG_KEY_POSTED, RECORD_ARG_TICKS, ticks_at(message->posted_ns));
    thread_write(&process->main, &record);
}

static void send_message(struct process *process, const char *name, int tag, int64_t bytes,
                         struct message *arrival)
{
    struct message message = {.peer = (process->rank + 1) % run.process_count, .tag = tag, .bytes = bytes};
    begin_message_call(process, name, message.peer, tag);
    *arrival = (struct message){.peer = process->rank,
                                .tag = tag,
                                .bytes = bytes,
                                .posted_ns = arrival->posted_ns,
                                .sent_ns = process_spend(process, 2 * US)};
    write_end(process, &message, true, true);
    thread_end(&process->main, STACK_CALLS);
}

static void receive_message(struct process *process, const char *name, const struct message *message)
{
    begin_message_call(process, name, message->peer, message->tag);
    spend_until(process, message->sent_ns + LATENCY_NS);
    write_end(process, message, false, true);
    thread_end(&process->main, STACK_CALLS);
}

static void complete_halos(struct process *process)
{
    const struct message *halos = ranks[process->rank].halos;
    if (random_between(0, 1)) {
        bool is_reversed = run.has[UNORDERED] && random_between(0, 1);
        receive_message(process, "MPI_Wait", &halos[is_reversed]);
        receive_message(process, "MPI_Wait", &halos[!is_reversed]);
        return;
    }
    begin_call(process, "MPI_Waitall");
    spend_until(process, halos[1].sent_ns + LATENCY_NS);
    write_end(process, &halos[0], false, false);
    write_end(process, &halos[1], false, false);
    thread_end(&process->main, STACK_CALLS);
}

void mpi_exchange(void)
{
    FOR_EACH_PROCESS (process) {
        struct rank *next = &ranks[(process->rank + 1) % run.process_count];
        for (int i = 0; i < 2; i++) {
            begin_message_call(process, "MPI_Irecv",
                               (process->rank + run.process_count - 1) % run.process_count, HALO_TAG);
            ranks[process->rank].halos[i].posted_ns = process_spend(process, 100);
            process_spend(process, US);
            thread_end(&process->main, STACK_CALLS);
        }
        for (int i = 0; i < 2; i++)
            send_message(process, "MPI_Isend", HALO_TAG, (int64_t)HALO_BYTES << i, &next->halos[i]);
        send_message(process, "MPI_Send", TOKEN_TAG, 8, &next->token);
    }
    FOR_EACH_PROCESS (process) {
        receive_message(process, "MPI_Recv", &ranks[process->rank].token);
        complete_halos(process);
    }
}

/* Returns when the last rank has entered it. */
static int64_t begin_collective(const char *name)
{
    int64_t last_ns = 0;
    FOR_EACH_PROCESS (process) {
        begin_call(process, name);
        struct record record = attributes(process, 0, 0);
        thread_write(&process->main, &record);
        last_ns = MAX_OF(last_ns, process->now_ns);
    }
    return last_ns;
}

static struct record describe_collective(struct process *process, uint64_t flags)
{
    struct record record = attributes(process, SPAN_HAS_BYTES | flags, 8);
    add_integer(process, &record, ARG_KEY_NUMBER, collectives);
    add_integer(process, &record, "ranks", run.process_count);
    return record;
}

static void blocking_collective(bool has_root)
{
    int64_t last_ns = begin_collective(has_root ? "MPI_Bcast" : "MPI_Allreduce"),
            root_ns = run.processes->now_ns;
    FOR_EACH_PROCESS (process) {
        spend_until(process, (has_root ? root_ns : last_ns) + random_between(LATENCY_NS, 2 * LATENCY_NS));
        struct record record = describe_collective(process, SPAN_COLLECTIVE);
        if (has_root)
            add_integer(process, &record, ARG_KEY_ROOT, 0);
        add_arg(process, &record, ARG_KEY_WAITS_FOR, RECORD_ARG_STRING,
                process_string(process, has_root ? WAITS_FOR_ROOT : WAITS_FOR_ALL));
        thread_write(&process->main, &record);
        thread_end(&process->main, STACK_CALLS);
    }
}

/* It is a mark in the call that completes it. */
static void pending_collective(void)
{
    int64_t last_ns = begin_collective("MPI_Iallreduce");
    FOR_EACH_PROCESS (process) {
        int64_t posted_ns = process_spend(process, 100);
        process_spend(process, 2 * US);
        struct record record = describe_collective(process, 0);
        thread_write(&process->main, &record);
        thread_end(&process->main, STACK_CALLS);
        process_spend(process, 20 * US);

        begin_call(process, "MPI_Wait");
        record = attributes(process, 0, 0);
        add_integer(process, &record, ARG_KEY_NUMBER, collectives);
        thread_write(&process->main, &record);
        spend_until(process, last_ns + LATENCY_NS);
        record = mark(process, "collective", SPAN_HAS_BYTES | SPAN_COLLECTIVE, 8);
        add_integer(process, &record, ARG_KEY_NUMBER, collectives);
        add_arg(process, &record, ARG_KEY_WAITS_FOR, RECORD_ARG_STRING, process_string(process, WAITS_FOR_ALL));
        add_arg(process, &record, ARG_KEY_POSTED, RECORD_ARG_TICKS, ticks_at(posted_ns));
        thread_write(&process->main, &record);
        thread_end(&process->main, STACK_CALLS);
    }
}

void mpi_reduce(void)
{
    int64_t choice = random_between(0, 3);
    if (choice == 0)
        pending_collective();
    else
        blocking_collective(choice == 1);
    collectives++;
}

void mpi_start(void)
{
    FOR_EACH_PROCESS (process) {
        begin_call(process, "MPI_Init");
        spend_until(process, START_NS + MS);
        output_define(&process->definitions, RECORD_RANK, (uint32_t)run.process_count, process->rank, "");
        thread_end(&process->main, STACK_CALLS);
    }
}
