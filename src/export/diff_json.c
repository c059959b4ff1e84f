#include "export/diff_json.h"

#include "base/decimal.h"
#include "codec/quote.h"
#include "export/fields.h"

static void put_change(struct buffer *out, const struct change *change, bool has_counts)
{
    buffer_put_string(out, out->data[out->size - 1] == '[' ? "\n {\"name\":" : ",\n {\"name\":");
    quote_json_string(out, change->name);
    json_put_string(out, "kind", slice_of(change->kind));
    json_put_integer(out, "a_ns", change->ns[0], true);
    json_put_integer(out, "b_ns", change->ns[1], true);
    json_put_integer(out, "change_ns", change_ns(change), true);
    for (size_t side = 0; has_counts && side < 2; side++) {
        json_put_key(out, side ? "b_count" : "a_count");
        real_write(out, change->counts[side]);
    }
    json_put_string(out, "verdict", slice_of(verdict_names[change->verdict]));
    buffer_put_char(out, '}');
}

void diff_write_json(struct buffer *out, struct store *stores[2], const struct diff *diff, size_t top_count)
{
    buffer_printf(out, "{\"per\":\"%s\"", diff->is_per_step ? "step" : "run");
    for (size_t side = 0; side < 2; side++) {
        buffer_printf(out, ",\"%c\":{\"name\":", "ab"[side]);
        quote_json_string(out, stores[side]->name);
        json_put_integer(out, "steps", (int64_t)diff->steps[side], diff->steps[side]);
        json_put_notes(out, &stores[side]->catalog.notes);
        buffer_put_char(out, '}');
    }
    buffer_put_string(out, ",\n\"totals\":[");
    for (enum diff_total total = 0; total < TOTAL_COUNT; total++)
        if (diff_has_total(diff, total))
            put_change(out, &diff->totals[total], false);
    buffer_put_string(out, "],\n\"causes\":[");
    for (size_t i = 0; i < diff->causes.count; i++)
        put_change(out, &diff->causes.items[i], false);
    buffer_put_string(out, "],\n\"names\":[");
    for (size_t i = 0; i < MIN_OF(diff->names.count, top_count); i++)
        put_change(out, &diff->names.items[i], true);
    buffer_put_string(out, "]}\n");
}
