#pragma once
#include "export/explain_json.h"
#include "render/terminal.h"

void explain_write_text(struct buffer *out, const struct terminal *terminal, struct store *store,
                        const struct explain_report *report);
