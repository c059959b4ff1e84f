/* Our queries share three things with the program: the names of query objects, the buffer that results go to,
 * and in OpenGL ES a flag that is cleared when it is read. */
#include "opengl/opengl.h"

static void make_queries(struct context *context)
{
    unsigned queries[QUERIES_AT_ONCE] = {0};
    TIMER_FUNCTION(context, glGenQueries)(QUERIES_AT_ONCE, queries);
    for (size_t i = 0; i < QUERIES_AT_ONCE; i++)
        if (queries[i] && handle_map_put(&context->own_queries, queries[i], true))
            context->free_queries[context->free_query_count++] = queries[i];
}

unsigned queries_stamp(struct context *context)
{
    if (context->free_query_count == 0)
        make_queries(context);
    if (context->free_query_count == 0)
        return 0;
    unsigned query = context->free_queries[--context->free_query_count];
    TIMER_FUNCTION(context, glQueryCounter)(query, GL_TIMESTAMP);
    return query;
}

/* While a buffer is bound there, our pointers would be taken as offsets into it. One that a sharing context has
 * deleted stays bound, and could not be bound again. */
bool queries_unbind_buffer(const struct context *context, unsigned *buffer)
{
    int bound = 0;
    if (context->has_query_buffers)
        REAL(glGetIntegerv)(GL_QUERY_BUFFER_BINDING, &bound);
    *buffer = (unsigned)bound;
    if (bound && !REAL(glIsBuffer)(*buffer))
        return false;
    if (bound)
        REAL(glBindBuffer)(GL_QUERY_BUFFER, 0);
    return true;
}

void queries_rebind_buffer(unsigned buffer)
{
    if (buffer)
        REAL(glBindBuffer)(GL_QUERY_BUFFER, buffer);
}

bool queries_is_ready(const struct context *context, unsigned query)
{
    unsigned is_ready = true;
    if (handle_map_get(&context->own_queries, query))
        TIMER_FUNCTION(context, glGetQueryObjectuiv)(query, GL_QUERY_RESULT_AVAILABLE, &is_ready);
    return is_ready;
}

uint64_t queries_take(struct context *context, unsigned query)
{
    uint64_t timestamp = 0;
    if (!handle_map_get(&context->own_queries, query))
        return 0;
    TIMER_FUNCTION(context, glGetQueryObjectui64v)(query, GL_QUERY_RESULT, &timestamp);
    context->free_queries[context->free_query_count++] = query;
    return timestamp;
}

static void give_up(struct context *context, unsigned query)
{
    if (can_call(context)) {
        passes_close(context);
        timers_drain(context);
    }
    handle_map_take(&context->own_queries, query);
    for (size_t i = 0; i < context->free_query_count; i++)
        if (context->free_queries[i] == query)
            context->free_queries[i] = context->free_queries[--context->free_query_count];
    TIMER_FUNCTION(context, glDeleteQueries)(1, &query);
}

/* Outside the core profile a program may pick names for itself, and any program may use one that it has
 * deleted. If that is ours by now, we delete it first, and the program finds it unused. */
void queries_yield(struct call *call, int count, const unsigned *ids)
{
    struct context *context = call->context;
    for (int i = 0; context && !context->is_in_primitive && ids && i < count; i++)
        if (handle_map_get(&context->own_queries, ids[i]))
            give_up(context, ids[i]);
}

void queries_use(struct call *call, unsigned target, unsigned query)
{
    queries_yield(call, 1, &query);
    if (call->context && (target == GL_TIMESTAMP || target == GL_TIME_ELAPSED)) {
        passes_split(call);
        call->context->has_own_timers = true;
    }
}

/* The device may fall idle while the program waits for a result. */
void queries_read(struct call *call, unsigned query, unsigned parameter)
{
    queries_yield(call, 1, &query);
    call->is_wait = true;
    if (parameter == GL_QUERY_RESULT)
        passes_split(call);
}

void queries_check_disjoint(struct context *context)
{
    int is_set = false;
    REAL(glGetIntegerv)(GL_GPU_DISJOINT_EXT, &is_set);
    context->owes_disjoint |= is_set != 0;
    if (is_set)
        timers_spoil(context);
}

/* The program has read the flag. Returns whether it would have been set but for us. */
bool queries_share_disjoint(struct call *call, bool is_set)
{
    struct context *context = call->context;
    if (!context || !context->is_es || !context->timer_bits)
        return false;
    if (is_set)
        timers_spoil(context);
    bool is_owed = context->owes_disjoint;
    context->owes_disjoint = false;
    return is_owed;
}
