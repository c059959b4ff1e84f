/* The writers of chunks: each thread has one for its events, and the process has one for its definitions. */
#include "core/chunks.h"

#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/claiming.h"
#include "core/launcher.h"
#include "core/recorder.h"
#include "core/standalone.h"
#include "core/system.h"

#define TEXT_MAX_BYTES (CHUNK_BYTES - sizeof(struct text_record) - 8)
#define KEPT_DEFINITIONS_BYTES ((size_t)16 << 20)

_Thread_local struct recorder_thread recorder_thread;

static pthread_key_t thread_exit_key;
static _Thread_local bool thread_is_named, thread_is_defining;

static pthread_mutex_t definitions_lock = PTHREAD_MUTEX_INITIALIZER;
static struct chunk_writer definitions;
static _Atomic uint32_t process_id; /* 0 until this process has been defined */
static bool has_life_lock;

/* With no launcher, a forked child gets a file of its own, and needs there the ids that it inherited. */
static struct {
    char *bytes;
    size_t size;
    bool overflowed;
} kept;

static void on_thread_exit(void *unused)
{
    (void)unused;
    struct recorder_thread *thread =
        recorder_enter(); /* or a signal handler could write to a chunk that is left */
    if (!thread)
        return;
    leave_chunk(&thread->writer);
    recorder_leave(thread);
}

/* The child shares the pool, but its parent goes on writing to the chunks. The parent's regions are not its
 * own. */
static void on_fork_in_child(void)
{
    recorder_thread.writer = definitions = (struct chunk_writer){0};
    for (struct thread_regions *stack = recorder_thread.stacks; stack < recorder_thread.stacks + STACK_COUNT;
         stack++) {
        stack->left_out = stack->depth < OPEN_REGIONS_MAX ? (UINT64_C(1) << stack->depth) - 1 : UINT64_MAX;
        stack->unwritten = 0;
    }
    thread_is_named = false;
    process_id = 0;
    pthread_mutex_init(&definitions_lock, NULL);
}

bool chunks_prepare(bool has_own_file)
{
    kept.bytes = has_own_file ? system_reserve(KEPT_DEFINITIONS_BYTES) : NULL;
    return pthread_key_create(&thread_exit_key, on_thread_exit) == 0 &&
           pthread_atfork(NULL, NULL, on_fork_in_child) == 0;
}

uint32_t recorder_new_id(void)
{
    return atomic_fetch_add_explicit(&recorder_pool->next_id, 1, memory_order_relaxed);
}

static size_t definition_size(const struct text_record *record)
{
    return sizeof *record + (record->size + 7) / 8 * 8;
}

static void format_definition(char *at, struct text_record record, const char *text)
{
    record.head.words = (uint16_t)(definition_size(&record) / 8);
    memset(at + definition_size(&record) - 8, 0, 8);
    memcpy(at, &record, sizeof record);
    memcpy(at + sizeof record, text, record.size);
}

static bool append_definition(uint32_t process, struct text_record record, const char *text)
{
    size_t size = definition_size(&record);
    struct claim claim = {.process = process, .has_life_lock = has_life_lock, .for_definitions = true};
    enum loss_cause refusal;
    if (definitions.used + 1 + size > definitions.capacity && !claim_chunk(&definitions, claim, &refusal)) {
        recorder_count_loss(LOSS_NAMES);
        return false;
    }
    char *at = definitions.bytes + definitions.used;
    *at++ = ENTRY_RECORD;
    format_definition(at, record, text);
    chunk_publish(&definitions, at + size);
    return true;
}

static bool is_name(unsigned type)
{
    return type == RECORD_STRING || type == RECORD_LABEL || type == RECORD_CALL_LABEL ||
           type == RECORD_KERNEL_NAME;
}

static void keep_definition(struct text_record record, const char *text)
{
    if (!kept.bytes || !is_name(record.head.type))
        return;
    kept.overflowed |= kept.size + definition_size(&record) > KEPT_DEFINITIONS_BYTES;
    if (!kept.overflowed) {
        format_definition(kept.bytes + kept.size, record, text);
        kept.size += definition_size(&record);
    }
}

static void repeat_kept_definitions(void)
{
    static const char note[] = "names-lost\na forked process inherited more names than are kept for it, so "
                               "some of its events have none";
    struct text_record record;
    for (size_t at = 0; at < kept.size; at += definition_size(&record)) {
        memcpy(&record, kept.bytes + at, sizeof record);
        append_definition(process_id, record, kept.bytes + at + sizeof record);
    }
    if (kept.overflowed)
        append_definition(process_id, (struct text_record){{RECORD_NOTE, 0, 0}, 1, sizeof note - 1}, note);
}

static bool define_process_locked(void)
{
    if (process_id)
        return true;
    bool needs_own_pool = standalone_is_inherited();
    struct pool *pool = needs_own_pool ? standalone_open(recorder_pool) : recorder_pool;
    if (!pool)
        return false;
    recorder_pool = pool;
    uint32_t id = recorder_new_id();
    has_life_lock = !standalone_has_pool() && launcher_take_life_lock(id);
    const char *name = program_invocation_short_name;
    struct text_record record = {{RECORD_PROCESS, 0, (uint32_t)getpid()}, system_rank(), strnlen(name, 256)};
    if (append_definition(id, record, name))
        process_id = id;
    if (process_id && needs_own_pool)
        repeat_kept_definitions();
    return process_id != 0;
}

bool recorder_define(enum record_type type, uint32_t id, int64_t number, const char *text, size_t size)
{
    if (thread_is_defining) { /* in a signal handler, with the lock held */
        /* The handler's events are dropped and counted, so they need no names. */
        if (!is_name(type))
            recorder_count_loss(LOSS_NAMES);
        return false;
    }
    int saved_errno = errno;
    struct text_record record = {
        {(uint16_t)type, 0, id}, number, size < TEXT_MAX_BYTES ? size : TEXT_MAX_BYTES};
    struct recorder_thread *thread = recorder_enter();
    thread_is_defining = true;
    atomic_signal_fence(memory_order_seq_cst);
    pthread_mutex_lock(&definitions_lock);
    bool defined = define_process_locked() && append_definition(process_id, record, text);
    if (defined)
        keep_definition(record, text);
    pthread_mutex_unlock(&definitions_lock);
    atomic_signal_fence(memory_order_seq_cst);
    thread_is_defining = false;
    if (thread)
        recorder_leave(thread);
    if (size > TEXT_MAX_BYTES)
        recorder_note("long-text", 1, "a name of %zu bytes was cut to the recorder's limit of %zu", size,
                      TEXT_MAX_BYTES);
    errno = saved_errno;
    return defined;
}

static void restate_open_regions(struct recorder_thread *thread)
{
    struct {
        struct open_regions_record head;
        struct open_region open[OPEN_REGIONS_MAX];
    } record;
    for (uint32_t i = 0; i < STACK_COUNT; i++) {
        struct thread_regions *stack = &thread->stacks[i];
        size_t listed = 0, recorded = stack->depth - (size_t)__builtin_popcountll(stack->left_out);
        for (uint32_t level = 0; level < stack->depth && level < OPEN_REGIONS_MAX; level++)
            if (!(stack->left_out >> level & 1))
                record.open[listed++] = (struct open_region){stack->start_ticks[level], stack->names[level]};
        size_t size = listed * sizeof *record.open;
        record.head = (struct open_regions_record){
            {RECORD_OPEN_REGIONS, (uint16_t)((sizeof record.head + size) / 8), i}, recorded};
        if (recorded)
            chunk_append(&thread->writer, &record, sizeof record.head + size);
        /* Those whose begins were dropped are recorded after all. */
        for (; stack->unwritten; stack->unwritten &= stack->unwritten - 1)
            atomic_fetch_sub(&recorder_pool->losses[stack->dropped_for[__builtin_ctzll(stack->unwritten)]], 1);
    }
}

bool recorder_renew_chunk(struct recorder_thread *thread)
{
    int saved_errno = errno;
    if (!thread_is_named) {
        char name[17] = "";
        prctl(PR_GET_NAME, name);
        thread_is_named = recorder_define(RECORD_THREAD, (uint32_t)syscall(SYS_gettid), 0, name, strlen(name));
    }
    thread->refusal = LOSS_NO_ROOM;
    bool claimed =
        thread_is_named &&
        claim_chunk(&thread->writer, (struct claim){.process = process_id, .has_life_lock = has_life_lock},
                    &thread->refusal);
    if (claimed) {
        pthread_setspecific(thread_exit_key, thread);
        restate_open_regions(thread);
    }
    errno = saved_errno;
    return claimed;
}
