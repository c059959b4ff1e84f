/* Man pages and shell completion, from the tables of commands and options. */
#include "cli/command.h"
#include "cli/reading.h"
#include "import/importer.h"

static bool accepts(const struct command *command, int id)
{
    return (command->options | OPTION_BIT(OPTION_HELP)) & OPTION_BIT(id);
}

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

static void write_overview_page(struct buffer *out)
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

static void write_page(struct buffer *out, const struct command *command)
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
        if (!accepts(command, id))
            continue;
        char *heading = xprintf("%s%.1s%s--%s %s", row->letter ? "-" : "", &row->letter,
                                row->letter ? ", " : "", row->name, row->value ? row->value : "");
        buffer_put_string(out, ".TP\n.B ");
        put_roff(out, heading);
        put_roff(out, row->help);
        string_replace(&heading, NULL);
    }
    buffer_put_string(out, ".SH EXAMPLES\n.nf\n");
    put_roff(out, command->examples);
    buffer_put_string(out, ".fi\n.SH SEE ALSO\n.BR gpuline (1)\n");
}

/* The first line, without what any of the shells would read as syntax inside single quotes. */
static void put_hint(struct buffer *out, const char *text)
{
    for (; *text && *text != '\n'; text++)
        if (!strchr("'[]\\", *text))
            buffer_put_char(out, *text);
}

static void write_bash(struct buffer *out)
{
    buffer_put_string(out, "_gpuline() {\n    local word=${COMP_WORDS[COMP_CWORD]} choices=\n    if "
                           "((COMP_CWORD == 1)); then\n        choices='help");
    for (size_t i = 0; i < command_count; i++)
        buffer_printf(out, " %s", commands[i]->name);
    buffer_put_string(out, "'\n    elif [[ $word == -* ]]; then\n        case ${COMP_WORDS[1]} in\n");
    for (size_t i = 0; i < command_count; i++) {
        buffer_printf(out, "        %s) choices='", commands[i]->name);
        for (int id = 0; id < OPTION_COUNT; id++)
            if (accepts(commands[i], id))
                buffer_printf(out, " --%s", option_table[id].name);
        buffer_put_string(out, "' ;;\n");
    }
    buffer_put_string(out, "        esac\n    fi\n    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- "
                           "\"$word\")\n}\ncomplete -o default -F _gpuline gpuline\n");
}

static void write_zsh(struct buffer *out)
{
    buffer_put_string(out, "#compdef gpuline\nif ((CURRENT == 2)); then\n    local -a verbs=(\n");
    for (size_t i = 0; i < command_count; i++) {
        buffer_printf(out, "        '%s:", commands[i]->name);
        put_hint(out, commands[i]->summary);
        buffer_put_string(out, "'\n");
    }
    buffer_put_string(
        out,
        "    )\n    _describe command verbs\n    return\nfi\nshift words\n((CURRENT--))\ncase $words[1] in\n");
    for (size_t i = 0; i < command_count; i++) {
        buffer_printf(out, "%s) _arguments -S", commands[i]->name);
        for (int id = 0; id < OPTION_COUNT; id++) {
            const char *value = option_table[id].value;
            if (!accepts(commands[i], id))
                continue;
            buffer_printf(out, " \\\n    '--%s%s[", option_table[id].name, value ? "=" : "");
            put_hint(out, option_table[id].help);
            buffer_printf(out, "]%s'", !value ? "" : strcmp(value, "FILE") == 0 ? ":file:_files" : ":value:");
        }
        buffer_printf(out, " '%s' ;;\n", commands[i]->runs_program ? "*::program:_normal" : "*:file:_files");
    }
    buffer_put_string(out, "esac\n");
}

static void write_fish(struct buffer *out)
{
    for (size_t i = 0; i < command_count; i++) {
        buffer_printf(out, "complete -c gpuline -f -n __fish_use_subcommand -a %s -d '", commands[i]->name);
        put_hint(out, commands[i]->summary);
        buffer_put_string(out, "'\n");
        for (int id = 0; id < OPTION_COUNT; id++) {
            if (!accepts(commands[i], id))
                continue;
            buffer_printf(out, "complete -c gpuline -n '__fish_seen_subcommand_from %s' -l %s%s -d '",
                          commands[i]->name, option_table[id].name, option_table[id].value ? " -r" : "");
            put_hint(out, option_table[id].help);
            buffer_put_string(out, "'\n");
        }
    }
}

static bool write_named(struct buffer *out, const char *form, const char *command_name)
{
    static const struct {
        const char *name;
        void (*write)(struct buffer *out);
    } forms[] = {{"man", write_overview_page}, {"bash", write_bash}, {"zsh", write_zsh}, {"fish", write_fish}};
    for (size_t i = 0; !command_name && i < COUNT_OF(forms); i++)
        if (strcmp(form, forms[i].name) == 0)
            forms[i].write(out);
    for (size_t i = 0; command_name && strcmp(form, "man") == 0 && i < command_count; i++)
        if (strcmp(command_name, commands[i]->name) == 0)
            write_page(out, commands[i]);
    return out->size > 0;
}

static int run(const struct options *options, struct error *error)
{
    struct writer writer = reading_stdout();
    size_t count = options->operands.count;
    if (count < 1 || count > 2 ||
        !write_named(&writer.text, options->operands.items[0], options->operands.items[1]))
        error_set(error, ERROR_USAGE, "give bash, zsh, fish, man, or man and a command");
    reading_close_stdout(&writer, error);
    return EXIT_FINE;
}

const struct command manual_command = {
    .name = "manual",
    .usage = "bash|zsh|fish|man [COMMAND]",
    .summary = "print a shell's completion script, or a man page",
    .details = "An installation has them all under share/.\n",
    .examples = "  source <(gpuline manual bash)\n"
                "  gpuline manual man record | man -l -\n",
    .run = run,
};
