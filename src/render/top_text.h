/* One screen of `top`. */
#pragma once
#include "analysis/top/history.h"
#include "render/terminal.h"

void top_write_text(struct buffer *out, const struct terminal *terminal, struct trace_reader *reader,
                    const struct run_status *status, const struct load_history *history);
