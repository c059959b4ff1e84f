#include "cli/manual.h"

/* The first line, without what any of the shells would read as syntax inside single quotes. */
static void put_hint(struct buffer *out, const char *text)
{
    for (; *text && *text != '\n'; text++)
        if (!strchr("'[]\\", *text))
            buffer_put_char(out, *text);
}

void completion_write_bash(struct buffer *out)
{
    buffer_put_string(out, "_gpuline() {\n    local word=${COMP_WORDS[COMP_CWORD]} choices=\n    if "
                           "((COMP_CWORD == 1)); then\n        choices='help");
    for (size_t i = 0; i < command_count; i++)
        buffer_printf(out, " %s", commands[i]->name);
    buffer_put_string(out, "'\n    elif [[ $word == -* ]]; then\n        case ${COMP_WORDS[1]} in\n");
    for (size_t i = 0; i < command_count; i++) {
        buffer_printf(out, "        %s) choices='", commands[i]->name);
        for (int id = 0; id < OPTION_COUNT; id++)
            if (command_accepts(commands[i], id))
                buffer_printf(out, " --%s", option_table[id].name);
        buffer_put_string(out, "' ;;\n");
    }
    buffer_put_string(out, "        esac\n    fi\n    mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- "
                           "\"$word\")\n}\ncomplete -o default -F _gpuline gpuline\n");
}

void completion_write_zsh(struct buffer *out)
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
            if (!command_accepts(commands[i], id))
                continue;
            buffer_printf(out, " \\\n    '--%s%s[", option_table[id].name, value ? "=" : "");
            put_hint(out, option_table[id].help);
            buffer_printf(out, "]%s'", !value ? "" : strcmp(value, "FILE") == 0 ? ":file:_files" : ":value:");
        }
        buffer_printf(out, " '%s' ;;\n", commands[i]->runs_program ? "*::program:_normal" : "*:file:_files");
    }
    buffer_put_string(out, "esac\n");
}

void completion_write_fish(struct buffer *out)
{
    for (size_t i = 0; i < command_count; i++) {
        buffer_printf(out, "complete -c gpuline -f -n __fish_use_subcommand -a %s -d '", commands[i]->name);
        put_hint(out, commands[i]->summary);
        buffer_put_string(out, "'\n");
        for (int id = 0; id < OPTION_COUNT; id++) {
            if (!command_accepts(commands[i], id))
                continue;
            buffer_printf(out, "complete -c gpuline -n '__fish_seen_subcommand_from %s' -l %s%s -d '",
                          commands[i]->name, option_table[id].name, option_table[id].value ? " -r" : "");
            put_hint(out, option_table[id].help);
            buffer_put_string(out, "'\n");
        }
    }
}
