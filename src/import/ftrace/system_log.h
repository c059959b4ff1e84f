/* What `gpuline record --system` writes while it runs: a header, then entries, appended as they come. Unlike a
 * trace.dat it can be read at any moment, so a recorder that is killed loses next to nothing. */
#pragma once
#include <stdint.h>

#define SYSTEM_LOG_MAGIC "GPULSYS\x1a"
#define SYSTEM_LOG_VERSION 1
#define SYSTEM_LOG_SUFFIX ".system"

struct system_log_header {
    char magic[8];
    uint32_t version, page_bytes;
    int64_t epoch_offset_ns;
};

enum system_entry_type {
    SYSTEM_HOST = 1,    /* its name, and what identifies its clock, a line each */
    SYSTEM_PAGE_HEADER, /* tracefs's events/header_page */
    SYSTEM_FORMAT,      /* an event's format file */
    SYSTEM_PAGES,       /* of one core */
    SYSTEM_NAMES,       /* lines of "PID NAME" */
    SYSTEM_GROUPS,      /* lines of "PID TGID" */
    SYSTEM_WINDOW,      /* an int64_t: of the pages that follow, events before that time are not wanted */
    SYSTEM_NOTE,        /* code and message, a line each */
    SYSTEM_FINISHED,
    SYSTEM_SAME_PIDS, /* recorded programs know their threads by the kernel's numbers */
};

/* Followed by `size` bytes. */
struct system_entry {
    uint16_t type, cpu;
    uint32_t size;
};
