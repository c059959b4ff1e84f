// A span or a gap in words, beside the pointer.
import type { Span, Trace } from "../data/api";
import { isJob, jobTitle, stageLengths } from "../data/jobs";
import { rowName } from "../data/places";
import { get, isReport } from "../data/routes";
import { byId, facts, make } from "../dom";
import type { Child } from "../dom";
import { duration, fieldsText, shortName, whole } from "../format";
import { holeAt } from "./holes";
import { rowKinds } from "./row_kind";
import type { Timeline } from "./timeline";

const TOOLTIP_NAME_MAX = 200;
const TOOLTIP_FIELDS_MAX = 600;
const NOT_KNOWN = "not in the trace";
const GAP_CAUSES_SHOWN = 5;

export function spanFacts(trace: Trace, span: Span): HTMLElement {
  const time = (ns: number | null): string | null =>
    ns === null ? null : `${whole(ns)} ns  (clock: ${BigInt(trace.origin_ns ?? 0) + BigInt(ns)})`;
  const { job } = span;
  const ended = span.unfinished ? "the trace has no end for it" : time(span.end_ns);
  const times: [string, string | null][] = job
    ? [
        ...stageLengths(job),
        ["submit", time(job.submit_ns) ?? NOT_KNOWN],
        ["run", time(job.run_ns) ?? NOT_KNOWN],
        ["start", time(job.start_ns) ?? NOT_KNOWN],
        ["end", time(job.end_ns) ?? NOT_KNOWN],
      ]
    : span.kind === "mark" || span.kind === "counter"
      ? [
          ["at", time(span.start_ns)],
          ["value", span.value === null ? null : String(span.value)],
        ]
      : [
          ["queued", time(span.queued_ns)],
          ["submitted", time(span.submitted_ns)],
          ["started", time(span.start_ns)],
          ["ended", ended],
          ["duration", `${whole(span.duration_ns)} ns`],
        ];
  return facts([
    [span.kind, span.device ? `${span.device}, ${span.track}` : rowName(trace, span)],
    ...times,
    ["other rank", typeof span.args.peer === "number" ? String(span.args.peer) : null],
    ["bytes", span.bytes === null ? null : whole(span.bytes)],
    ["memory", span.memory],
    ["role", span.role],
  ]);
}

export function spanTip(trace: Trace, span: Span): Child[] {
  return [
    make("h3", "", (isJob(span) ? jobTitle(span) : shortName(span.name)).slice(0, TOOLTIP_NAME_MAX)),
    spanFacts(trace, span),
    (span.kind === "sched" || span.kind === "mark") && !isJob(span)
      ? fieldsText(span).slice(0, TOOLTIP_FIELDS_MAX)
      : "",
  ];
}

/** Why a device was idle at a time, if it was. */
async function gapTip(device: number, time: number): Promise<Child[]> {
  if (isReport) return ["A report cannot give the causes of a gap."];
  const gap = await get("gap", { device, at: Math.max(Math.round(time), 0) });
  if (!gap) return [];
  const { start_ns, end_ns, causes, pid } = gap;
  return [
    make("h3", "", `${pid === null ? "Idle" : `No job of pid ${pid} ran`} for ${duration(end_ns - start_ns)}`),
    facts(
      causes.slice(0, GAP_CAUSES_SHOWN).map(({ cause, ns, message }) => [`${duration(ns)} ${cause}`, message]),
    ),
  ];
}

/** Of a point at which there is no span. */
export async function placeTip(timeline: Timeline, x: number, y: number): Promise<Child[]> {
  const [row, time, device] = [timeline.rowAt(y), timeline.timeAt(x), timeline.deviceAt(x, y)];
  if (!row || x < timeline.left || time > timeline.state.whole.to) return [];
  const own = rowKinds.get(row.type)?.tip?.(timeline.picture, row, time) ?? [];
  const hole = holeAt(timeline, row, time);
  if (!hole) return own.length || device === null ? own : gapTip(device, time);
  const until = hole.end_ns === null ? "the end" : duration(hole.end_ns);
  return [
    ...own,
    make("h3", "", `Events may be missing from ${duration(hole.start_ns)} to ${until}`),
    hole.message,
  ];
}

export function showTooltip(contents: Child[], x: number, y: number): void {
  const tooltip = byId("tooltip");
  tooltip.hidden = !contents.length;
  tooltip.replaceChildren(...contents);
  tooltip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${Math.min(y + 18, innerHeight - tooltip.offsetHeight - 4)}px`;
}
