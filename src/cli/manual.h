/* Man pages and shell completion, from the tables of commands and options. */
#pragma once
#include "cli/command.h"

void man_write_overview(struct buffer *out);
void man_write_command(struct buffer *out, const struct command *command);

void completion_write_bash(struct buffer *out);
void completion_write_zsh(struct buffer *out);
void completion_write_fish(struct buffer *out);
