#include "query/selection.h"

#include <errno.h>
#include <stdlib.h>

#include "query/name_search.h"

bool selection_set_name(struct selection *selection, const char *pattern, unsigned flags, struct error *error)
{
    if (!pattern_check(pattern, flags, error))
        return false;
    regex_t *regex = xmalloc(sizeof *regex);
    int status =
        regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB | (flags & PATTERN_IGNORE_CASE ? REG_ICASE : 0));
    if (status == 0) {
        selection->name = regex;
        selection->pattern = xstrdup(pattern);
        selection->required = pattern_required_text(pattern);
        selection->pattern_flags = flags;
        return true;
    }
    if (status == REG_ESPACE)
        memory_exhausted();
    char cause[128];
    regerror(status, regex, cause, sizeof cause);
    free(regex);
    return error_set(error, ERROR_USAGE, "%s", cause);
}

bool selection_name_matches(const struct selection *selection, const char *text)
{
    if (!(selection->pattern_flags & PATTERN_IGNORE_CASE ? strcasestr(text, selection->required)
                                                         : strstr(text, selection->required)))
        return false;
    /* glibc reports a lack of memory as no match. */
    errno = 0;
    bool matches = regexec(selection->name, text, 0, NULL, 0) == 0;
    if (!matches && errno == ENOMEM)
        memory_exhausted();
    return matches;
}

bool selection_set_filter(struct selection *selection, const char *text, struct error *error)
{
    struct filter *filter = filter_parse(text, error);
    if (filter && filter_tests_names(filter))
        string_replace(&selection->name_filters, selection->name_filters
                                                     ? xprintf("%s && (%s)", selection->name_filters, text)
                                                     : xprintf("(%s)", text));
    if (filter)
        selection->filter = selection->filter ? filter_both(filter, selection->filter) : filter;
    return filter;
}

void selection_free(struct selection *selection)
{
    filter_free(selection->filter);
    if (selection->name)
        regfree(selection->name);
    free(selection->name);
    free(selection->name_filters);
    free(selection->pattern);
    free(selection->required);
}

struct matcher *matcher_new(struct trace_reader *reader, const struct selection *selection)
{
    struct matcher *matcher = xcalloc(1, sizeof *matcher);
    matcher->reader = reader;
    matcher->selection = selection;
    matcher->tester.fields = (struct span_fields){
        .reader = reader, .base_ns = selection->is_absolute ? reader_catalog(reader)->origin_ns : 0};
    return matcher;
}

void matcher_free(struct matcher *matcher)
{
    if (!matcher)
        return;
    filter_tester_free(&matcher->tester);
    buffer_free(&matcher->name);
    free(matcher);
}

static bool judge_name(struct matcher *matcher, const struct span *span)
{
    const struct selection *selection = matcher->selection;
    struct slice name = reader_string(matcher->reader, span->name);
    matcher->name.size = 0;
    buffer_put_slice(&matcher->name, name);
    bool matches = selection_name_matches(selection, buffer_string(&matcher->name));
    if (matches || !selection->put_other_name)
        return matches;
    matcher->name.size = 0;
    selection->put_other_name(&matcher->name, name, span);
    return selection_name_matches(selection, buffer_string(&matcher->name));
}

static bool name_matches(struct matcher *matcher, const struct span *span)
{
    struct name_verdict *verdict = &matcher->memo[span->name % MATCH_MEMO_SIZE];
    if (!verdict->is_known || verdict->name != span->name ||
        (matcher->selection->put_other_name &&
         (verdict->kind != span->kind || verdict->direction != span->direction || verdict->role != span->role)))
        *verdict = (struct name_verdict){.name = span->name,
                                         .kind = span->kind,
                                         .direction = span->direction,
                                         .role = span->role,
                                         .is_known = true,
                                         .matches = judge_name(matcher, span)};
    return verdict->matches;
}

bool matcher_accepts_name(struct matcher *matcher, const struct span *span)
{
    return KIND_BIT(span->kind) & matcher->selection->kinds &&
           (!matcher->selection->name || name_matches(matcher, span));
}

bool matcher_accepts(struct matcher *matcher, const struct found_span *found)
{
    const struct selection *selection = matcher->selection;
    return span_duration(&found->span) >= selection->least_ns && matcher_accepts_name(matcher, &found->span) &&
           (!selection->filter || filter_accepts(selection->filter, &matcher->tester, found));
}

struct selection_cursor *selection_open(struct trace_reader *reader, const struct selection *selection)
{
    struct selection_cursor *cursor = xmalloc(sizeof *cursor);
    *cursor = (struct selection_cursor){.matcher = matcher_new(reader, selection),
                                        .spans = span_cursor_new(reader, selection->range, selection->kinds)};
    span_cursor_search(cursor->spans, cursor->matcher);
    span_cursor_add_all(cursor->spans);
    return cursor;
}

void selection_close(struct selection_cursor *cursor)
{
    if (!cursor)
        return;
    matcher_free(cursor->matcher);
    span_cursor_free(cursor->spans);
    free(cursor);
}

const struct found_span *selection_next(struct selection_cursor *cursor)
{
    const struct found_span *found;
    do
        found = span_cursor_next(cursor->spans);
    while (found && !matcher_accepts(cursor->matcher, found));
    return found;
}
