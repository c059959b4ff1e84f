#include "base/text.h"

#include <utf8proc.h>

int32_t text_next(struct slice *text)
{
    int32_t code_point = (uint8_t)text->data[0];
    utf8proc_ssize_t size = 1;
    if (code_point >= 0x80)
        size = utf8proc_iterate((const uint8_t *)text->data, (utf8proc_ssize_t)text->size, &code_point);
    *text = slice_from(*text, size > 0 ? (size_t)size : 1);
    return size > 0 ? code_point : -1;
}

void text_put_char(struct buffer *out, int32_t code_point)
{
    uint8_t *room = (uint8_t *)buffer_reserve(out, 4);
    out->size += (size_t)utf8proc_encode_char(code_point, room);
}

bool text_is_control(int32_t code_point)
{
    bool reorders_text =
        (code_point >= 0x2028 && code_point <= 0x202e) || (code_point >= 0x2066 && code_point <= 0x2069);
    bool not_a_character = code_point == 0xfffe || code_point == 0xffff;
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) || reorders_text || not_a_character;
}

static struct slice take_printable_ascii(struct slice *text)
{
    struct slice run = {text->data, 0};
    while (run.size < text->size && (uint8_t)(run.data[run.size] - 0x20) < 0x5f)
        run.size++;
    *text = slice_from(*text, run.size);
    return run;
}

bool text_is_clean(struct slice text)
{
    for (take_printable_ascii(&text); text.size; take_printable_ascii(&text)) {
        int32_t code_point = text_next(&text);
        if (text_is_control(code_point) && code_point != '\t' && code_point != '\n' && code_point != '\r')
            return false;
    }
    return true;
}

static void put_spelled(struct buffer *out, struct slice text, int32_t last_plain)
{
    for (;;) {
        buffer_put_slice(out, take_printable_ascii(&text));
        if (text.size == 0)
            return;
        uint8_t first = (uint8_t)text.data[0];
        int32_t code_point = text_next(&text);
        if (code_point == '\n' || code_point == '\t')
            buffer_put_string(out, code_point == '\n' ? "\\n" : "\\t");
        else if (code_point < 0x80)
            buffer_printf(out, "\\x%02x", first);
        else if (text_is_control(code_point) || code_point > last_plain)
            buffer_printf(out, "\\u%04x", (unsigned)code_point);
        else
            text_put_char(out, code_point);
    }
}

void text_put_visible(struct buffer *out, struct slice text)
{
    put_spelled(out, text, INT32_MAX);
}

void text_put_ascii(struct buffer *out, struct slice text)
{
    put_spelled(out, text, 0x7e);
}

static size_t take_char_width(struct slice *text)
{
    int32_t code_point = text_next(text);
    return code_point < 0x80 ? 1 : (size_t)utf8proc_charwidth(code_point);
}

size_t text_width(struct slice text)
{
    size_t width = 0;
    while (text.size)
        width += take_char_width(&text);
    return width;
}

size_t text_put_fitted(struct buffer *out, struct slice text, size_t width)
{
    size_t used = text_width(text);
    if (used <= width) {
        buffer_put_slice(out, text);
        return used;
    }
    size_t dots = width < 2 ? width : 2;
    for (used = 0;;) {
        const char *start = text.data;
        size_t char_width = take_char_width(&text);
        if (used + char_width + dots > width)
            break;
        buffer_append(out, start, (size_t)(text.data - start));
        used += char_width;
    }
    buffer_repeat(out, ".", dots);
    return used + dots;
}

int text_compare_natural(const char *a, const char *b)
{
    return strverscmp(a, b);
}

void text_put_valid(struct buffer *out, struct slice text)
{
    if (text_is_clean(text)) {
        buffer_put_slice(out, text);
        return;
    }
    while (text.size) {
        int32_t code_point = text_next(&text);
        text_put_char(out, code_point < 0 ? 0xfffd : code_point);
    }
}
