/* Findings in words. Names come from the trace, so the text has yet to be made safe for its output. */
#pragma once
#include "analysis/why/explain.h"

/* "The host waited in cudaStreamSynchronize under aten::item", with no full stop. */
void describe_site(struct buffer *out, struct trace_reader *reader, const struct site_key *key);
void describe_evidence(struct buffer *out, struct trace_reader *reader, const struct evidence *evidence);
void describe_finding(struct buffer *out, struct trace_reader *reader, const struct finding *finding);

/* "Kernels set the pace: ...", as one sentence; nothing if that is not known. */
void describe_bound(struct buffer *out, const struct explanation *explanation);

/* What the kernels mostly do, and what to do about it; nothing if their names and operators do not tell. */
void describe_kernels(struct buffer *out, const struct kernel_mix *mix);
const char *advice_for_kernels(const struct kernel_mix *mix);

/* "rank 3, GPU 5", "rank 3", or nothing if it is spread over several. */
void put_finding_owner(struct buffer *out, struct trace_reader *reader, const struct finding *finding);

/* What to do about it, from the table in advice.c. */
void advise(struct buffer *out, struct trace_reader *reader, const struct explanation *explanation,
            const struct finding *finding);

/* A command that opens the evidence. `files` is already quoted for a shell. */
void put_view_command(struct buffer *out, const char *files, struct time_range time);

/* "decode_batch (loader.c:88)" */
void put_code(struct buffer *out, const struct code_place *code);

/* A name short enough for a sentence. */
void put_short_name(struct buffer *out, struct slice name);
