#include "render/terminal.h"

#include "base/symbol.h"
#include "base/text.h"

size_t terminal_put_text(const struct terminal *terminal, struct buffer *out, struct slice text, size_t width)
{
    struct buffer visible = {0};
    (terminal->ascii ? text_put_ascii : text_put_visible)(&visible, text);
    size_t used = text_put_fitted(out, buffer_slice(&visible), width);
    buffer_free(&visible);
    return used;
}

size_t terminal_put_name(const struct terminal *terminal, struct buffer *out, struct slice name, size_t width)
{
    struct buffer shortened = {0};
    symbol_shorten(&shortened, name, width);
    size_t used = terminal_put_text(terminal, out, buffer_slice(&shortened), width);
    buffer_free(&shortened);
    return used;
}

void terminal_style(const struct terminal *terminal, struct buffer *out, const char *style)
{
    if (terminal->colour)
        buffer_printf(out, "\x1b[%sm", style);
}

void terminal_put_heading(const struct terminal *terminal, struct buffer *out, struct slice text)
{
    terminal_style(terminal, out, STYLE_BOLD);
    terminal_put_text(terminal, out, text, terminal->width);
    terminal_style(terminal, out, STYLE_PLAIN);
    buffer_put_char(out, '\n');
}

void terminal_put_paragraph(const struct terminal *terminal, struct buffer *out, const char *lead,
                            struct slice text)
{
    struct buffer word = {0};
    size_t indent = strlen(lead), column = indent;
    buffer_put_string(out, lead);
    for (; text.size; word.size = 0) {
        size_t width = terminal_put_text(terminal, &word, slice_split(&text, ' '), SIZE_MAX);
        if (column > indent && column + 1 + width > terminal->width) {
            buffer_put_char(out, '\n');
            buffer_repeat(out, " ", column = indent);
        }
        buffer_put_string(out, column > indent ? " " : "");
        buffer_put_slice(out, buffer_slice(&word));
        column += width + (column > indent);
    }
    buffer_put_char(out, '\n');
    buffer_free(&word);
}
