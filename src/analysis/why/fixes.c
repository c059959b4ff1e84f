#include "analysis/why/fixes.h"

#include <inttypes.h>

#include "analysis/why/wording.h"
#include "base/units.h"

#define ALIKE_DIVISOR 20
#define LATE_RANKS_NAMED 3
#define MUCH_LATE_DIVISOR 5

/* A fix is worth naming if it saves this part of the run after start-up. */
#define WORTH_DIVISOR 100
/* The same, if only a few steps have it: the first of them always has a pipeline to fill. */
#define RARE_WORTH_DIVISOR 20

static bool is_in_most_steps(const struct explanation *explanation, struct saving saving)
{
    int64_t steps = (int64_t)steps_steady_count(&explanation->steps);
    return steps > 1 && saving.per_step_ns > saving.steady_ns / steps / 2;
}

/* The saving that describe_saving gives, over all steps. By the total, one slow step would put a fix above
 * another that saves more in each. */
static int64_t worth_ns(const struct explanation *explanation, struct saving saving)
{
    int64_t ns;
    return is_in_most_steps(explanation, saving) &&
                   !__builtin_mul_overflow(saving.per_step_ns, (int64_t)steps_steady_count(&explanation->steps),
                                           &ns)
               ? ns
               : saving.steady_ns;
}

static bool is_worth_it(const struct explanation *explanation, struct saving saving)
{
    int64_t steady_ns =
        explanation->window.to_ns - MAX_OF(explanation->window.from_ns, explanation->steady_from_ns);
    if (!saving.is_known || steady_ns <= 0)
        return false;
    if (steps_steady_count(&explanation->steps) <= 1)
        return saving.steady_ns > steady_ns / WORTH_DIVISOR;
    return saving.per_step_ns > explanation->steps.median_ns / WORTH_DIVISOR ||
           saving.steady_ns > steady_ns / RARE_WORTH_DIVISOR;
}

static int compare_fixes(const void *left, const void *right)
{
    const struct fix *a = left, *b = right;
    if ((a->finding->cause == CAUSE_DEADLOCK) != (b->finding->cause == CAUSE_DEADLOCK))
        return a->finding->cause == CAUSE_DEADLOCK ? -1 : 1;
    return a->worth_ns != b->worth_ns ? COMPARE(b->worth_ns, a->worth_ns) : COMPARE(a->finding, b->finding);
}

/* Two ranks that are equally late each hide the other's saving. */
static const struct finding *first_of_several_late(const struct explanation *explanation)
{
    const struct finding *first = NULL;
    int64_t most_ns = 0;
    for (size_t i = 0; i < explanation->findings.count; i++) {
        const struct finding *finding = &explanation->findings.items[i];
        if (finding->cause != CAUSE_LATE_RANK)
            continue;
        first = first ? first : finding;
        most_ns = MAX_OF(most_ns, finding->saving.steady_ns);
    }
    return explanation->all_ranks_on_time.steady_ns / 2 > most_ns ? first : NULL;
}

static uint32_t count_sharers(const struct finding *finding)
{
    const struct evidence *first = finding->evidence;
    const struct lateness *why = &first->lateness;
    uint32_t parties = first->site.longest.parties;
    if (finding->cause != CAUSE_LATE_RANK)
        return finding->cause == CAUSE_THREAD_IMBALANCE ? parties : 0;
    bool is_extra_work =
        why->is_known && (why->has_more_work || (why->cause == CAUSE_HOST_BUSY && why->detail == DETAIL_NONE));
    /* The two ends of a message do not tell how many ranks could take a share. */
    return is_extra_work && parties > 2 ? parties : 0;
}

fix_list fixes_choose(const struct explanation *explanation)
{
    fix_list fixes = {0};
    const struct finding *of_all_ranks = first_of_several_late(explanation);
    for (size_t i = 0; i < explanation->findings.count; i++) {
        const struct finding *finding = &explanation->findings.items[i];
        struct fix fix = {.finding = finding,
                          .saving = finding == of_all_ranks ? explanation->all_ranks_on_time : finding->saving,
                          .is_of_all_ranks = finding == of_all_ranks,
                          .sharers = finding == of_all_ranks ? 0 : count_sharers(finding)};
        fix.worth_ns = worth_ns(explanation, fix.saving);
        if (finding->cause == CAUSE_DEADLOCK ||
            (is_worth_it(explanation, fix.saving) &&
             (!of_all_ranks || finding->cause != CAUSE_LATE_RANK || fix.is_of_all_ranks)))
            *ARRAY_PUSH(fixes) = fix;
    }
    sort_items(fixes.items, fixes.count, sizeof *fixes.items, compare_fixes);
    return fixes;
}

void describe_saving(struct buffer *out, const struct explanation *explanation, const struct fix *fix)
{
    int64_t steps = (int64_t)steps_steady_count(&explanation->steps);
    bool is_per_step = is_in_most_steps(explanation, fix->saving);
    const struct saving *leading = &fix->finding->leading_saving;
    if (!fix->saving.is_known)
        return;
    buffer_printf(out, "saves %s%s",
                  duration_text(is_per_step ? fix->saving.per_step_ns : fix->saving.steady_ns).text,
                  is_per_step ? " a step"
                  : steps > 1 ? " in all, but most steps have little of it"
                              : "");
    if (fix->is_of_all_ranks)
        buffer_put_string(out, " if no rank has extra work or delay");
    if (fix->sharers)
        buffer_printf(
            out, " (%s if the extra work is shared among the %" PRIu32 " %s)",
            duration_text(fix_shared_ns(fix, is_per_step ? fix->saving.per_step_ns : fix->saving.steady_ns))
                .text,
            fix->sharers, fix->finding->cause == CAUSE_LATE_RANK ? "ranks" : "threads");
    if (leading->is_known && leading->steady_ns < fix->saving.steady_ns - fix->saving.steady_ns / ALIKE_DIVISOR)
        buffer_printf(out, " (%s for this place alone)",
                      duration_text(is_per_step ? leading->per_step_ns : leading->steady_ns).text);
}

void describe_fix(struct buffer *out, struct trace_reader *reader, const struct explanation *explanation,
                  const struct fix *fix)
{
    size_t count = 1;
    describe_finding(out, reader, fix->finding);
    for (const struct finding *other = fix->finding + 1;
         fix->is_of_all_ranks && other < explanation->findings.items + explanation->findings.count; other++) {
        if (other->cause != CAUSE_LATE_RANK || other->ns < fix->finding->ns / MUCH_LATE_DIVISOR ||
            count++ >= LATE_RANKS_NAMED)
            continue;
        buffer_put_char(out, ' ');
        describe_finding(out, reader, other);
    }
    if (count > LATE_RANKS_NAMED)
        buffer_printf(out, " So did %zu more.", count - LATE_RANKS_NAMED);
}
