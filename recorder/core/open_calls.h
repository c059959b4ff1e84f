/* A call is recorded when it returns, with what it waited for. So that one which blocks is seen meanwhile, a
 * region stands in for it. The importer keeps that region only if the recording ends inside it. */
#pragma once
#include "core/recorder.h"

/* The name of such a region, with the kind and the category of the call's own record. */
#define CALL_LABEL(kind, category, name) ONCE(recorder_call_label(kind, recorder_string(category), name))

/* Returns whether it began one, which is what open_call_end takes. */
bool open_call_begin(uint32_t label);
void open_call_end(bool began);
