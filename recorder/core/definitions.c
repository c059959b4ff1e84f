/* Strings, notes, devices and streams. */
#include "core/recorder.h"

#include <stdarg.h>
#include <stdio.h>

#include "core/capture.h"
#include "core/hash.h"

#define STRING_SLOTS 65536
#define PROBES_MAX 16
#define LINE_BYTES 1024

/* Strings are known by their 64-bit hash alone, so memory is fixed. When the table is crowded, a string is
 * simply defined again each time. */
static struct {
    _Atomic uint64_t hash;
    _Atomic uint32_t id;
} strings[STRING_SLOTS];

static __attribute__((noinline)) uint32_t define_string(enum record_type type, int64_t number, const char *text,
                                                        size_t size, uint64_t hash)
{
    uint32_t id = recorder_new_id();
    if (!recorder_define(type, id, number, text, size))
        return 0;
    capture_rule_on(id, text);
    for (uint64_t probe = 0; probe < PROBES_MAX; probe++) {
        size_t slot = (hash + probe) % STRING_SLOTS;
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&strings[slot].hash, &found, hash) || found == hash) {
            /* Release: whoever finds this id also sees the definition published. */
            atomic_store_explicit(&strings[slot].id, id, memory_order_release);
            break;
        }
    }
    return id;
}

static inline uint32_t intern(enum record_type type, int64_t number, const char *text)
{
    if (!text)
        return 0;
    size_t size = strlen(text);
    uint64_t hash = hash_text(text, size, (uint64_t)number << 8 | type) | UINT64_C(1) << 63;
    for (uint64_t probe = 0; probe < PROBES_MAX; probe++) {
        size_t slot = (hash + probe) % STRING_SLOTS;
        uint64_t found = atomic_load_explicit(&strings[slot].hash, memory_order_relaxed);
        uint32_t id = found == hash ? atomic_load_explicit(&strings[slot].id, memory_order_acquire) : 0;
        if (id)
            return id;
        if (found == 0)
            break;
    }
    return define_string(type, number, text, size, hash);
}

uint32_t recorder_string(const char *text)
{
    return intern(RECORD_STRING, 0, text);
}

uint32_t recorder_kernel_name(const char *text)
{
    return intern(RECORD_KERNEL_NAME, 0, text);
}

uint32_t recorder_label(enum span_kind kind, uint32_t category, const char *text)
{
    return intern(RECORD_LABEL, (int64_t)category << 8 | kind, text);
}

uint32_t recorder_call_label(enum span_kind kind, uint32_t category, const char *text)
{
    return intern(RECORD_CALL_LABEL, (int64_t)category << 8 | kind, text);
}

/* Returns the size that the text has when it is not cut. */
static size_t define_lines(enum record_type type, uint32_t id, int64_t number, const char *first_line,
                           const char *format, va_list args)
{
    char text[LINE_BYTES];
    size_t size = first_line ? (size_t)snprintf(text, sizeof text, "%.100s\n", first_line) : 0;
    size += (size_t)vsnprintf(text + size, sizeof text - size, format, args);
    recorder_define(type, id, number, text, strlen(text));
    return size;
}

void recorder_note(const char *code, uint64_t count, const char *format, ...)
{
    if (count == 0)
        return;
    va_list args;
    va_start(args, format);
    define_lines(RECORD_NOTE, 0, (int64_t)count, code, format, args);
    va_end(args);
}

void recorder_property(const char *key, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = define_lines(RECORD_PROPERTY, 0, 0, key, format, args);
    va_end(args);
    recorder_note("long-text", size >= LINE_BYTES,
                  "the value of %.100s was cut to the recorder's limit of %d bytes", key, LINE_BYTES);
}

void recorder_define_stream(uint32_t id, uint32_t device, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    define_lines(RECORD_STREAM, id, device, NULL, format, args);
    va_end(args);
}

void recorder_name_thread(uint32_t tid, const char *name)
{
    recorder_define(RECORD_THREAD, tid, 1, name, strnlen(name, LINE_BYTES));
}

void recorder_define_device(uint32_t id, const char *name, const char *model, const char *identity,
                            bool own_clock)
{
    char text[LINE_BYTES];
    snprintf(text, sizeof text, "%.100s\n%.300s\n%.600s", name, model, identity);
    recorder_define(RECORD_DEVICE, id, own_clock, text, strlen(text));
}

void recorder_place_device(uint32_t id, const struct pci_address *address, const uint8_t *uuid)
{
    char text[LINE_BYTES] = "\n";
    if (address)
        snprintf(text, sizeof text, "%04x:%02x:%02x.%x\n", address->domain, address->bus, address->device,
                 address->function);
    for (int i = 0; uuid && i < 16; i++)
        snprintf(text + strlen(text), 3, "%02x", uuid[i]);
    recorder_define(RECORD_DEVICE_PLACE, id, 0, text, strlen(text));
}
