/* Runs a decoder on a thread of its own, one piece ahead of its reader. */
#pragma once
#include "codec/stream.h"

struct stream *read_ahead_open(struct stream *below);
