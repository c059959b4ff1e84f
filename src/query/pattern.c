#include "query/pattern.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/slice.h"

/* Each way to match nothing multiplies the paths through the compiled form. */
#define EMPTY_LOOPS_MAX 8

struct group {
    size_t parts, last_parts; /* of all of it, and of what a repeat would apply to */
    bool last_may_be_empty;
    bool has_empty_choice, choice_has_text; /* of the alternatives before this one, and of this one */
    size_t empty_loops, last_empty_loops;
    bool has_empty_reference, last_has_empty_reference;
};

/* The closing bracket of a set, or the last character. */
static const char *end_of_set(const char *at)
{
    at += at[1] == '^';
    at += at[1] == ']';
    while (at[1] && *++at != ']') {
        const char *end =
            at[0] == '[' && at[1] && strchr(":.=", at[1]) ? strstr(at + 2, (char[]){at[1], ']', 0}) : NULL;
        at = end ? end + 1 : at;
    }
    return at;
}

static void add_part(struct group *group, size_t parts, bool may_be_empty, size_t empty_loops)
{
    group->choice_has_text |= group->last_parts && !group->last_may_be_empty;
    group->parts += group->last_parts = parts;
    group->empty_loops += group->last_empty_loops = empty_loops;
    group->last_may_be_empty = may_be_empty;
    group->last_has_empty_reference = false;
}

static void mark_last_part(struct group *group, bool has_empty_reference)
{
    group->has_empty_reference |= group->last_has_empty_reference = has_empty_reference;
}

static void end_choice(struct group *group)
{
    add_part(group, 1, true, 0);
    group->has_empty_choice |= !group->choice_has_text;
    group->choice_has_text = false;
}

static void repeat(struct group *group, size_t least, size_t copies)
{
    size_t loops = (group->last_empty_loops + group->last_may_be_empty) * copies;
    group->parts += group->last_parts * (copies - 1) + 1;
    group->last_parts = group->last_parts * copies + 1;
    group->empty_loops += loops - group->last_empty_loops;
    group->last_empty_loops = loops;
    group->last_may_be_empty |= least == 0;
}

/* "{2,5}". Gives its last character. */
static const char *repeat_counted(struct group *group, const char *at)
{
    char *end;
    size_t least = strtoul(at + 1, &end, 10), most = *end == ',' ? strtoul(end + 1, &end, 10) : 0;
    repeat(group, least, MIN_OF(MAX_OF(least, most), PATTERN_PARTS_MAX) + 1);
    return *end == '}' ? end : end - 1;
}

bool pattern_check(const char *pattern, unsigned flags, struct error *error)
{
    struct group groups[PATTERN_DEPTH_MAX + 1] = {0}, *group = groups;
    bool has_empty_group = false;
    for (const char *at = pattern; *at; at++) {
        /* The C library's matcher would recurse without end. */
        if (group->last_has_empty_reference && strchr("*+{", *at))
            return error_set(error, ERROR_USAGE, "it repeats a back-reference to what may be empty");
        if (*at == '(') {
            if (group == groups + PATTERN_DEPTH_MAX)
                return error_set(error, ERROR_USAGE, "brackets nest over %d deep, which is the limit",
                                 PATTERN_DEPTH_MAX);
            *++group = (struct group){0};
        } else if (*at == ')' && group > groups) {
            end_choice(group);
            add_part(group - 1, group->parts, group->has_empty_choice, group->empty_loops);
            mark_last_part(group - 1, group->has_empty_reference);
            has_empty_group |= group->has_empty_choice;
            group--;
        } else if (*at == '|') {
            end_choice(group);
        } else if (*at == '*' || *at == '?' || *at == '+') {
            repeat(group, *at == '+', 1 + (*at == '+'));
        } else if (*at == '{') {
            at = repeat_counted(group, at);
        } else if (*at == '\\' && (at[1] == 'd' || at[1] == 'D')) {
            /* The C library would look for the letter. */
            return error_set(error, ERROR_USAGE, "extended regular expressions have no \\%c; write %s", at[1],
                             at[1] == 'd' ? "[0-9]" : "[^0-9]");
        } else if (*at == '\\' && at[1] >= '1' && at[1] <= '9') {
            if (!(flags & PATTERN_BACK_REFERENCES))
                return error_set(error, ERROR_USAGE, "only `gpuline list --name` takes back-references");
            add_part(group, 1, has_empty_group, 0);
            mark_last_part(group, has_empty_group);
            at++;
        } else {
            bool is_anchor = *at == '^' || *at == '$' || (*at == '\\' && at[1] && strchr("bB<>`'", at[1]));
            add_part(group, 1, is_anchor, 0);
            at = *at == '[' ? end_of_set(at) : at + (*at == '\\' && at[1]);
        }
        if (group->parts > PATTERN_PARTS_MAX)
            return error_set(error, ERROR_USAGE,
                             "with its repeats written out it has over %d parts, which is the limit",
                             PATTERN_PARTS_MAX);
        if (group->empty_loops > EMPTY_LOOPS_MAX)
            return error_set(error, ERROR_USAGE,
                             "it repeats what may be empty over %d times, which is the limit", EMPTY_LOOPS_MAX);
    }
    return true;
}

char *pattern_required_text(const char *pattern)
{
    const char *start = pattern + (pattern[0] == '^'), *end = start;
    while (*end >= ' ' && *end <= '~' && !strchr(".[](){}*+?|^$\\", *end))
        end++;
    if (end > start && *end && strchr("*+?{", *end))
        end--;
    return slice_dup((struct slice){start, strchr(pattern, '|') ? 0 : (size_t)(end - start)});
}
