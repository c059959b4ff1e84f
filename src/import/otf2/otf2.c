#include "import/otf2/otf2.h"

#include <stdlib.h>
#include <unistd.h>

int otf2_probe(struct slice head)
{
    return head.size > 6 && head.data[0] == 3 && memcmp(head.data + 2, "OTF2", 4) == 0 ? 100 : 0;
}

bool otf2_is_part(const char *folder, const char *entry)
{
    struct slice name = slice_of(entry);
    bool is_scoreps = slice_is(name, "scorep.cfg") || slice_is(name, "MANIFEST.md");
    name.size -= slice_ends_with(name, ".def") ? strlen(".def") : 0;
    name = is_scoreps ? slice_of("traces") : name;
    char *anchor = xprintf("%s/%.*s" ANCHOR_SUFFIX, folder, SLICE_ARGS(name));
    bool is_part = access(anchor, F_OK) == 0;
    free(anchor);
    return is_part;
}
