#include "cli/manual.h"

#include <stdlib.h>

#include "import/importer.h"

static void put_roff(struct buffer *out, const char *text)
{
    buffer_put_string(out, "\\&");
    for (; *text; text++) {
        const char *escape = *text == '\\'              ? "\\e"
                             : *text == '-'             ? "\\-"
                             : *text == '\''            ? "\\(aq"
                             : *text == '\n' && text[1] ? "\n\\&"
                                                        : NULL;
        buffer_put_slice(out, escape ? slice_of(escape) : (struct slice){text, 1});
    }
    buffer_put_string(out, out->data[out->size - 1] == '\n' ? "" : "\n");
}

void man_write_overview(struct buffer *out)
{
    buffer_put_string(out, ".TH GPULINE 1 \"\" \"gpuline " GPULINE_VERSION
                           "\"\n.SH NAME\ngpuline \\- GPU timeline profiler\n"
                           ".SH SYNOPSIS\n.B gpuline\nCOMMAND [OPTIONS] ...\n.SH COMMANDS\n");
    for (size_t i = 0; i < command_count; i++) {
        buffer_printf(out, ".TP\n.BR gpuline\\-%s (1)\n", commands[i]->name);
        put_roff(out, commands[i]->summary);
    }
    buffer_put_string(
        out, ".SH FORMATS\nA file is recognised by its content, and may be compressed or in an archive.\n");
    for (size_t i = 0; i < importer_count; i++) {
        buffer_put_string(out, ".IP \\(bu 2\n");
        put_roff(out, importers[i].summary);
    }
    buffer_put_string(out, ".SH EXIT STATUS\n" EXIT_STATUS_HELP "\n");
}

void man_write_command(struct buffer *out, const struct command *command)
{
    buffer_printf(out,
                  ".TH gpuline\\-%s 1 \"\" \"gpuline " GPULINE_VERSION
                  "\"\n.SH NAME\ngpuline\\-%s \\- %s\n.SH SYNOPSIS\n.B gpuline %s\n",
                  command->name, command->name, command->summary, command->name);
    put_roff(out, command->usage);
    buffer_put_string(out, ".SH DESCRIPTION\n.nf\n");
    put_roff(out, command->details);
    buffer_put_string(out, ".fi\n.SH OPTIONS\n");
    for (int id = 0; id < OPTION_COUNT; id++) {
        const struct option_row *row = &option_table[id];
        if (!command_accepts(command, id))
            continue;
        char *heading = xprintf("%s%.1s%s--%s %s", row->letter ? "-" : "", &row->letter,
                                row->letter ? ", " : "", row->name, row->value ? row->value : "");
        buffer_put_string(out, ".TP\n.B ");
        put_roff(out, heading);
        put_roff(out, row->help);
        free(heading);
    }
    buffer_put_string(out, ".SH EXAMPLES\n.nf\n");
    put_roff(out, command->examples);
    buffer_put_string(out, ".fi\n.SH SEE ALSO\n.BR gpuline (1)\n");
}
