/* Any bytes as a value of JSON, CSV or XML, which stays text there and is safe in a terminal too. */
#pragma once
#include "base/buffer.h"

/* A quoted string. Bytes that are not UTF-8 become U+FFFD. */
void quote_json(struct buffer *out, struct slice text);

static inline void quote_json_string(struct buffer *out, const char *text)
{
    quote_json(out, slice_of(text));
}

/* What claims to be JSON, compact and valid; as a string if it cannot be made so. */
void quote_json_value(struct buffer *out, struct slice json);

/* A number if the text is a plain whole number, else a string. */
void quote_json_id(struct buffer *out, const char *text);

/* One cell. A leading ' keeps a spreadsheet from running what looks like a formula. */
void quote_csv(struct buffer *out, struct slice text);

/* One word of a POSIX shell. */
void quote_shell(struct buffer *out, const char *text);

/* For element content and quoted attributes. */
void quote_xml(struct buffer *out, struct slice text);
