#include "store/span_totals.h"

#include <stdlib.h>

#include "base/cursor.h"
#include "base/decimal.h"

#define SPANS_PER_TOTAL_MIN 4

static uint32_t class_bits(const struct span *span)
{
    return span->kind | span->flags << 8 | (uint32_t)span->direction << 24;
}

static inline size_t home_of(const struct span_totals *totals, const struct span *span, int64_t peer)
{
    uint64_t hash = (((uint64_t)class_bits(span) << 32 | span->name) + (uint64_t)peer * 0x10001) *
                    UINT64_C(0x9e3779b97f4a7c15);
    return hash >> 40 & (totals->slot_count - 1);
}

static inline uint32_t *slot_of(const struct span_totals *totals, const struct span *span, int64_t peer)
{
    for (size_t i = home_of(totals, span, peer);; i++) {
        uint32_t *slot = &totals->slots[i & (totals->slot_count - 1)];
        if (*slot == 0)
            return slot;
        const struct span_total *total = &totals->all.items[*slot - 1];
        if (total->like.name == span->name && spans_share_class(&total->like, span) && total->peer == peer)
            return slot;
    }
}

static void grow(struct span_totals *totals)
{
    free(totals->slots);
    totals->slot_count = MAX_OF(2 * totals->slot_count, 16);
    totals->slots = xcalloc(totals->slot_count, sizeof *totals->slots);
    for (uint32_t i = 0; i < totals->all.count; i++)
        *slot_of(totals, &totals->all.items[i].like, totals->all.items[i].peer) = i + 1;
}

static inline void add_sum(struct span_totals *totals, const struct span *like, int64_t peer,
                           const struct shape_sum *sum)
{
    if (4 * totals->all.count >= totals->slot_count)
        grow(totals);
    uint32_t *slot = slot_of(totals, like, peer);
    if (*slot == 0) {
        *ARRAY_PUSH(totals->all) = (struct span_total){.like = *like, .peer = peer, .least_ns = sum->least_ns};
        totals->all.items[totals->all.count - 1].like.amount = 0;
        *slot = (uint32_t)totals->all.count;
    }
    struct span_total *total = &totals->all.items[*slot - 1];
    total->count += sum->count;
    total->whole_ns = total->ns += sum->ns; /* a lane's spans do not overlap, so this fits */
    total->least_ns = MIN_OF(total->least_ns, sum->least_ns);
    total->most_ns = MAX_OF(total->most_ns, sum->most_ns);
    total->like.amount = saturating_add(total->like.amount, sum->bytes);
}

static void extend_label(struct block_label *label, const struct span *spans, size_t count)
{
    label->start_ns = label->count ? label->start_ns : spans[0].start_ns;
    label->end_ns = spans[count - 1].end_ns;
    label->count += (uint32_t)count;
}

void span_totals_add(struct span_totals *totals, const struct span *span, int64_t peer)
{
    int64_t ns = span_duration(span), bytes = span->flags & SPAN_HAS_BYTES ? span->amount : 0;
    add_sum(totals, span, peer,
            &(struct shape_sum){.count = 1, .ns = ns, .least_ns = ns, .most_ns = ns, .bytes = bytes});
    extend_label(&totals->label, span, 1);
}

void span_totals_add_block(struct span_totals *totals, struct shape_sums sums, size_t count)
{
    for (const struct shape_sum *sum = sums.items; sum < sums.items + sums.count; sum++) {
        add_sum(totals, &sums.spans[sum->first_span], NO_PEER, sum);
        __builtin_prefetch(&totals->slots[home_of(totals, shape_ahead(sums, sum), NO_PEER)]);
    }
    extend_label(&totals->label, sums.spans, count);
}

void span_totals_clear(struct span_totals *totals)
{
    if (totals->slots)
        memset(totals->slots, 0, totals->slot_count * sizeof *totals->slots);
    totals->all.count = totals->label.count = 0;
}

void span_totals_free(struct span_totals *totals)
{
    free(totals->all.items);
    free(totals->slots);
    *totals = (struct span_totals){0};
}

void span_totals_write(struct span_totals *totals, struct block_writer *writer)
{
    if (totals->label.count >= BLOCK_SPANS_MAX &&
        totals->all.count <= totals->label.count / SPANS_PER_TOTAL_MIN) {
        struct buffer out = {0};
        for (size_t i = 0; i < totals->all.count; i++) {
            const struct span_total *total = &totals->all.items[i];
            buffer_put_signed(&out, total->like.name);
            buffer_put_signed(&out, span_pack_class(&total->like));
            buffer_put_varint(&out, span_pack_meaning(&total->like));
            const int64_t row[] = {total->peer,     (int64_t)total->count, total->ns,
                                   total->least_ns, total->most_ns,        total->like.amount};
            for (size_t k = 0; k < COUNT_OF(row); k++)
                buffer_put_signed(&out, row[k]);
        }
        totals->label.type = BLOCK_TOTALS;
        block_write(writer, totals->label, buffer_slice(&out));
        buffer_free(&out);
    }
    span_totals_clear(totals);
}

bool span_totals_decode(struct block_input *input, struct span_totals *totals)
{
    const struct block_label *label = &input->label;
    struct cursor cursor = cursor_over(input->contents);
    uint64_t count = 0;
    bool is_sound = true;
    for (totals->all.count = 0; is_sound && cursor_left(&cursor);) {
        struct span_total total = {.like.name = input_string(input, (uint64_t)cursor_signed(&cursor))};
        input_class(input, (uint64_t)cursor_signed(&cursor), &cursor, &total.like);
        total.peer = cursor_signed(&cursor);
        count += total.count = (uint32_t)cursor_signed(&cursor);
        total.whole_ns = total.ns = cursor_signed(&cursor);
        total.least_ns = cursor_signed(&cursor);
        total.most_ns = cursor_signed(&cursor);
        total.like.amount = cursor_signed(&cursor);
        is_sound &= total.count && (total.ns | total.least_ns | total.most_ns) >= 0;
        *ARRAY_PUSH(totals->all) = total;
    }
    return is_sound && !cursor.failed && count == label->count && label->start_ns >= 0 &&
           label->end_ns >= label->start_ns;
}
