#include "render/timeline.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "codec/quote.h"
#include "export/fields.h"
#include "query/activity.h"
#include "query/bins.h"
#include "query/spans.h"

static void put_row(struct buffer *out, const struct timeline *timeline, const struct timeline_row *row,
                    struct bin_row *bins)
{
    const char *type = "overlap";
    if (row->type == ROW_OVERLAP) {
        query_overlap_bins(timeline->store, row->index, bins);
    } else {
        query_track_bins(timeline->store, row->index, KINDS_ALL, bins);
        type = track_type_names[timeline->store->catalog.tracks.items[row->index].type];
    }
    json_put_string(out, "name", slice_of(row->label));
    json_put_string(out, "type", slice_of(type));
    json_put_key(out, "busy_ns");
    for (size_t i = 0; i < bins->count; i++) {
        buffer_put_char(out, i ? ',' : '[');
        integer_write(out, bins->bins[i].busy_ns);
    }
    buffer_put_string(out, "]}");
}

void timeline_write_json(struct writer *writer, const struct timeline *timeline, size_t bin_count)
{
    struct buffer *out = &writer->text;
    struct bin_row bins = {timeline->range, bin_count, xcalloc(bin_count, sizeof(struct bin))};
    int64_t base_ns = time_base(timeline->store, timeline->absolute);
    buffer_put_char(out, '{');
    json_put_origin(out, &timeline->store->catalog);
    json_put_integer(out, "from_ns", saturating_add(timeline->range.from_ns, base_ns), true);
    json_put_integer(out, "to_ns", saturating_add(timeline->range.to_ns, base_ns), true);
    buffer_put_string(out, ",\"rows\":[");
    const char *group = "";
    for (size_t i = 0, written = 0; i < timeline->rows.count && writer_drain(writer); i++) {
        const struct timeline_row *row = &timeline->rows.items[i];
        if (row->type == ROW_HEADING) {
            group = row->label;
            continue;
        }
        buffer_put_string(out, written++ ? ",\n{\"group\":" : "\n{\"group\":");
        quote_json_string(out, group);
        put_row(out, timeline, row, &bins);
    }
    buffer_put_char(out, ']');
    json_put_notes(out, &timeline->store->catalog.notes);
    buffer_put_string(out, "}\n");
    free(bins.bins);
}
