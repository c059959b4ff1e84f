/* Caliper's C API, for programs that link it dynamically. Each call is recorded, and goes on to Caliper.
 *
 * Its regions nest, and take the quick way. Other attributes each have a stack of their own and may cross, as
 * ranges in different domains do. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "core/libraries.h"
#include "core/regions.h"
#include "ranges/ranges.h"

#define CALI_ATTR_SKIP_EVENTS 64

/* Caliper's own function. A program that got here was linked to it. */
#define REAL(name)                                                                                             \
    (__extension__({                                                                                           \
        static void *_Atomic known;                                                                            \
        if (!known)                                                                                            \
            known = library_next_symbol(#name);                                                                \
        (__typeof__(&hook_##name))atomic_load(&known);                                                         \
    }))

static bool is_wanted;
static const char *(*attribute_name)(uint64_t);
static int (*attribute_properties)(uint64_t);

static void attach(void)
{
    attribute_name = (__typeof__(attribute_name))library_next_symbol("cali_attribute_name");
    attribute_properties = (__typeof__(attribute_properties))library_next_symbol("cali_attribute_properties");
    is_wanted = attribute_name && attribute_properties && recorder_attach(SOURCE_CALIPER);
}

static bool is_recording(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, attach);
    return is_wanted;
}

#define REGION_HOOKS(what, category)                                                                           \
    HOOK(void, cali_begin_##what, (const char *name))                                                          \
    {                                                                                                          \
        REAL(cali_begin_##what)(name);                                                                         \
        if (is_recording())                                                                                    \
            region_begin(STACK_REGIONS, recorder_label(KIND_REGION, LITERAL(category), name));                 \
    }                                                                                                          \
    HOOK(void, cali_end_##what, (const char *name))                                                            \
    {                                                                                                          \
        if (is_recording())                                                                                    \
            region_end(STACK_REGIONS);                                                                         \
        REAL(cali_end_##what)(name);                                                                           \
    }

REGION_HOOKS(region, "region")
REGION_HOOKS(phase, "phase")
REGION_HOOKS(comm_region, "comm.region")

struct value {
    enum record_arg_type type;
    uint64_t bits;
    const char *text;
};

#define INTEGER(number) ((struct value){RECORD_ARG_INTEGER, (uint64_t)(number), NULL})
#define REAL_NUMBER(number) ((struct value){RECORD_ARG_REAL, bits_of_real(number), NULL})
#define TEXT(string) ((struct value){RECORD_ARG_STRING, 0, string})
#define NO_VALUE ((struct value){RECORD_ARG_STRING, 0, NULL})

static const char *by_name(const char *name)
{
    return is_recording() ? name : NULL;
}

static const char *by_id(uint64_t id)
{
    return is_recording() && !(attribute_properties(id) & CALI_ATTR_SKIP_EVENTS) ? attribute_name(id) : NULL;
}

/* A text names the range; a number is its argument. */
static struct draft *describe(struct draft *draft, const char *attribute, struct value value)
{
    range_draft(draft, recorder_string(value.text ? value.text : attribute), recorder_string(attribute));
    if (value.type != RECORD_ARG_STRING)
        draft_value(draft, LITERAL("value"), value.type, value.bits);
    return draft;
}

static void begin(const char *attribute, struct value value)
{
    struct draft draft;
    if (attribute)
        ranges_push(describe(&draft, attribute, value));
}

static void set(const char *attribute, struct value value)
{
    struct draft draft;
    if (attribute)
        ranges_mark(describe(&draft, attribute, value));
}

static void end(const char *attribute)
{
    if (attribute)
        ranges_pop(recorder_string(attribute));
}

#define VALUE_HOOKS(action, type_name, type, wrap)                                                             \
    HOOK(void, cali_##action##_##type_name, (uint64_t id, type value))                                         \
    {                                                                                                          \
        REAL(cali_##action##_##type_name)(id, value);                                                          \
        action(by_id(id), wrap(value));                                                                        \
    }                                                                                                          \
    HOOK(void, cali_##action##_##type_name##_byname, (const char *name, type value))                           \
    {                                                                                                          \
        REAL(cali_##action##_##type_name##_byname)(name, value);                                               \
        action(by_name(name), wrap(value));                                                                    \
    }

VALUE_HOOKS(begin, int, int, INTEGER)
VALUE_HOOKS(begin, double, double, REAL_NUMBER)
VALUE_HOOKS(begin, string, const char *, TEXT)
VALUE_HOOKS(set, int, int, INTEGER)
VALUE_HOOKS(set, double, double, REAL_NUMBER)
VALUE_HOOKS(set, string, const char *, TEXT)

#define PLAIN_HOOKS(suffix, type, attribute_of)                                                                \
    HOOK(void, cali_begin##suffix, (type attribute))                                                           \
    {                                                                                                          \
        REAL(cali_begin##suffix)(attribute);                                                                   \
        begin(attribute_of(attribute), NO_VALUE);                                                              \
    }                                                                                                          \
    HOOK(void, cali_end##suffix, (type attribute))                                                             \
    {                                                                                                          \
        end(attribute_of(attribute));                                                                          \
        REAL(cali_end##suffix)(attribute);                                                                     \
    }

PLAIN_HOOKS(, uint64_t, by_id)
PLAIN_HOOKS(_byname, const char *, by_name)

#define GLOBAL_HOOK(type_name, type, format)                                                                   \
    HOOK(void, cali_set_global_##type_name##_byname, (const char *name, type value))                           \
    {                                                                                                          \
        REAL(cali_set_global_##type_name##_byname)(name, value);                                               \
        if (name && is_recording())                                                                            \
            recorder_property(name, format, value);                                                            \
    }

GLOBAL_HOOK(int, int, "%d")
GLOBAL_HOOK(uint, uint64_t, "%" PRIu64)
GLOBAL_HOOK(double, double, "%.17g")
GLOBAL_HOOK(string, const char *, "%s")
