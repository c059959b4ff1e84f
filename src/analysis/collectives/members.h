/* Each rank's part in a collective: a kernel, a call of MPI, or the completion of a non-blocking one. */
#pragma once
#include "base/dictionary.h"
#include "base/sorter.h"
#include "query/spans.h"
#include "vendors/collectives.h"

#define NO_SIZE (-1)

enum collective_form {
    FORM_KERNEL,
    FORM_BLOCKING,
    FORM_NON_BLOCKING,
};

enum size_meaning {
    SIZE_OF_WHOLE,
    SIZE_OF_PART,  /* the whole has one such part for each rank */
    SIZE_AS_GIVEN, /* by a rule that is not known, so no bandwidth follows from it */
};

struct rank_part {
    struct span_ref ref; /* of the kernel or the call, or of the mark if no call completes it */
    int64_t came_ns;     /* its start, or when it was posted */
    struct time_range
        time; /* of its kernel or its call; of a non-blocking one, the tests and the call that end it */
    struct time_range posting; /* the call that posted a non-blocking one; else empty */
    int64_t bytes, ranks;      /* NO_SIZE if the trace lacks it */
    uint32_t sharing;          /* how many collectives that call completed */
    uint32_t party;            /* its device, or its process */
    uint32_t group, name;      /* among the texts; the name is given only to an unknown operation */
    uint8_t operation, form, size_meaning;
    bool has_links, must_have_links;
};

/* Texts by number. 0 is the empty one. */
struct member_texts {
    struct dictionary numbers;
    ARRAY(char *) all;
};

void member_texts_free(struct member_texts *texts);

/* Pushes all of the trace's. The members of one collective have one key, but for its minor part, which is the
 * order of their coming. Gives how many non-blocking calls never complete. */
uint64_t members_gather(struct trace_reader *reader, struct sorter *sorter, struct member_texts *texts);
