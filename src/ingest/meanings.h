/* What each string of an import means, by its id. The vendors' tables are asked once, when a string is first
 * seen, so that giving a span its role costs two array reads. Ids are kept in pages, and a page in which no
 * string means anything takes no memory; at worst this is two bytes for each string. */
#pragma once
#include "base/memory.h"
#include "vendors/vendors.h"

#define MEANINGS_PER_PAGE 1024

/* All zeros is empty. */
struct meanings {
    ARRAY(struct meaning *) pages;
};

void meanings_learn(struct meanings *meanings, uint32_t id, struct slice text);
void meanings_free(struct meanings *meanings);

static inline struct meaning meanings_of(const struct meanings *meanings, uint32_t id)
{
    size_t page = id / MEANINGS_PER_PAGE;
    return page < meanings->pages.count && meanings->pages.items[page]
               ? meanings->pages.items[page][id % MEANINGS_PER_PAGE]
               : (struct meaning){0};
}

static inline void meanings_apply(const struct meanings *meanings, struct span *span)
{
    struct meaning name = meanings_of(meanings, span->name), category = meanings_of(meanings, span->category);
    /* Most regions mean nothing. */
    if (span->kind != KIND_REGION || span->api || name.role || category.role)
        vendors_give_meaning(span, name, category);
}
