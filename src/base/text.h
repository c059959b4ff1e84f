/* Text from a trace is any bytes. These make it safe to show. */
#pragma once
#include "base/buffer.h"

/* Takes one character from text that is not empty; -1 for a byte that is not UTF-8. */
int32_t text_next(struct slice *text);
void text_put_char(struct buffer *out, int32_t code_point);

/* Whether a terminal would obey the character instead of showing it. */
bool text_is_control(int32_t code_point);

/* Whether it is valid UTF-8 with no control characters but tabs and line ends. */
bool text_is_clean(struct slice text);

/* Appends `text` with control characters and invalid bytes spelled out, as in \x1b. */
void text_put_visible(struct buffer *out, struct slice text);

/* Appends `text` as UTF-8, with U+FFFD for each byte that is not. */
void text_put_valid(struct buffer *out, struct slice text);

/* The same as text_put_visible, and all that is not ASCII is spelled out too. */
void text_put_ascii(struct buffer *out, struct slice text);

/* Terminal columns of visible text. */
size_t text_width(struct slice text);

/* Appends visible text, cut to `width` columns with ".." if it is longer. Returns the columns used. */
size_t text_put_fitted(struct buffer *out, struct slice text, size_t width);

/* Orders as people do: "stream 7" before "stream 13". */
int text_compare_natural(const char *a, const char *b);
