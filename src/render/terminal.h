/* Text for people. Anything from a trace goes through terminal_put_text or terminal_put_name. */
#pragma once
#include "base/buffer.h"

struct terminal {
    size_t width;
    bool colour, ascii;
};

/* These append at most `width` columns, and return how many. */
size_t terminal_put_text(const struct terminal *terminal, struct buffer *out, struct slice text, size_t width);

/* Shortens a C++ name before it cuts it. */
size_t terminal_put_name(const struct terminal *terminal, struct buffer *out, struct slice name, size_t width);

/* Whole lines, broken at spaces. The first starts with `lead`, and the others are indented as far. */
void terminal_put_paragraph(const struct terminal *terminal, struct buffer *out, const char *lead,
                            struct slice text);

#define STYLE_BOLD "1"
#define STYLE_DIM "2"
#define STYLE_PLAIN "0"

void terminal_style(const struct terminal *terminal, struct buffer *out, const char *style);

/* A whole line in bold. */
void terminal_put_heading(const struct terminal *terminal, struct buffer *out, struct slice text);
