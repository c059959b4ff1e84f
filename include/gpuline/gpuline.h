/* Annotations for gpuline. Link with -lgpuline.
 *
 * They are recorded under `gpuline record`, or with GPULINE_CONFIG=event-trace set. Otherwise each costs one
 * test of a variable. Define GPULINE_DISABLE to compile them away, with their arguments; the library is then
 * not needed.
 *
 * All may be called from any thread and from signal handlers. Names are copied. */
#ifndef GPULINE_GPULINE_H
#define GPULINE_GPULINE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The most frequent calls go straight to the library, and not by way of a stub. */
#if defined(__GNUC__) && __GNUC__ >= 6 && !defined(__clang__) && !defined(__INTEL_COMPILER) &&                 \
    !defined(__NVCOMPILER) && !defined(__CUDACC__)
#define GPULINE_DIRECT __attribute__((noplt))
#else
#define GPULINE_DIRECT
#endif

/* Regions nest within a thread. */
void gpuline_begin(const char *name);
GPULINE_DIRECT void gpuline_end(void);

/* Begins a region named `loop`, with the attribute "iteration". */
void gpuline_begin_iteration(const char *loop, int64_t iteration);

/* Attributes of the thread's innermost region. With none open, they make a mark. */
void gpuline_set_int(const char *key, int64_t value);
void gpuline_set_double(const char *key, double value);
void gpuline_set_string(const char *key, const char *value);

void gpuline_mark(const char *name);
void gpuline_counter(const char *name, double value);

/* Ends the process's current frame and starts the next. */
void gpuline_frame(void);

void gpuline_name_thread(const char *name);

/* Something to know of the whole run, such as its input or version. */
void gpuline_metadata(const char *key, const char *value);

/* Saves what a flight recorder (--last) holds. It returns at once. */
void gpuline_snapshot(void);

/* For the macros below. */
struct gpuline_site {
    const char *name;
    uint32_t id;
};

extern int gpuline_active;
GPULINE_DIRECT void gpuline_begin_site(struct gpuline_site *site);

#ifdef __cplusplus
}
#endif

#ifdef GPULINE_DISABLE
#define GPULINE_IF_ACTIVE(call) ((void)sizeof((call), 0))
#define GPULINE_BEGIN(literal) ((void)0)
#else
#define GPULINE_IF_ACTIVE(call) (gpuline_active ? (call) : (void)0)
/* The cheapest way to begin a region. */
#define GPULINE_BEGIN(literal)                                                                                 \
    do {                                                                                                       \
        static struct gpuline_site gpuline_site_here = {"" literal, 0};                                        \
        GPULINE_IF_ACTIVE(gpuline_begin_site(&gpuline_site_here));                                             \
    } while (0)
#endif

#define GPULINE_END() GPULINE_IF_ACTIVE((gpuline_end)())

#ifdef GPULINE_DISABLE
#define gpuline_begin(name) GPULINE_IF_ACTIVE(gpuline_begin(name))
#define gpuline_end() GPULINE_IF_ACTIVE(gpuline_end())
#define gpuline_begin_iteration(loop, iteration) GPULINE_IF_ACTIVE(gpuline_begin_iteration(loop, iteration))
#define gpuline_set_int(key, value) GPULINE_IF_ACTIVE(gpuline_set_int(key, value))
#define gpuline_set_double(key, value) GPULINE_IF_ACTIVE(gpuline_set_double(key, value))
#define gpuline_set_string(key, value) GPULINE_IF_ACTIVE(gpuline_set_string(key, value))
#define gpuline_mark(name) GPULINE_IF_ACTIVE(gpuline_mark(name))
#define gpuline_counter(name, value) GPULINE_IF_ACTIVE(gpuline_counter(name, value))
#define gpuline_frame() GPULINE_IF_ACTIVE(gpuline_frame())
#define gpuline_name_thread(name) GPULINE_IF_ACTIVE(gpuline_name_thread(name))
#define gpuline_metadata(key, value) GPULINE_IF_ACTIVE(gpuline_metadata(key, value))
#define gpuline_snapshot() GPULINE_IF_ACTIVE(gpuline_snapshot())
#endif

#ifdef __cplusplus
namespace gpuline
{
/* A region that ends with its scope. */
class scope
{
  public:
    explicit scope(const char *name)
    {
        GPULINE_IF_ACTIVE((gpuline_begin)(name));
    }
    explicit scope(gpuline_site &site)
    {
        GPULINE_IF_ACTIVE(gpuline_begin_site(&site));
    }
    ~scope()
    {
        GPULINE_END();
    }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
};
} // namespace gpuline

#define GPULINE_JOIN_WORDS(a, b) a##b
#define GPULINE_JOIN(a, b) GPULINE_JOIN_WORDS(a, b)
#ifdef GPULINE_DISABLE
#define GPULINE_SCOPE_NAMED(name) ((void)0)
#else
#define GPULINE_SCOPE_NAMED(name)                                                                              \
    static gpuline_site GPULINE_JOIN(gpuline_site_, __LINE__) = {name, 0};                                     \
    gpuline::scope GPULINE_JOIN(gpuline_scope_, __LINE__)(GPULINE_JOIN(gpuline_site_, __LINE__))
#endif
#define GPULINE_SCOPE(literal) GPULINE_SCOPE_NAMED("" literal)
#define GPULINE_FUNCTION() GPULINE_SCOPE_NAMED(__func__)
#endif

#endif
