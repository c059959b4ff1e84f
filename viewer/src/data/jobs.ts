// A kernel GPU job: its stages, and the events that it was made from.
import { duration } from "../format";
import type { JobStages, Page, PageStart, Span } from "./api";
import { get, isReport } from "./routes";

// A driver may speak of a job a little before its submission, and after its end.
const NEARBY_NS = 1e6;
/** An event that differs in one of these is another job's: on another ring, or waiting for this one. */
const OWNER_KEYS = ["dev", "ring", "fence", "id"];

export function isJob(span: Span): boolean {
  return span.job !== undefined;
}

export function isKernelEvent(span: Span): boolean {
  return span.track_type === "events";
}

/** A job's span has to start somewhere, even when the trace does not say where. */
export function lacksStart(span: Span): boolean {
  return span.track_type === "ring" && span.job?.start_ns === null;
}

export function jobTitle({ name, args }: Span): string {
  const parts = Object.entries({ ctx: args.context, seqno: args.seqno }).filter(
    ([, value]) => value !== undefined,
  );
  return `${name}: ${parts.map(([key, value]) => `${key}=${String(value)}`).join(", ")}`;
}

export function stageLengths({ submit_ns, run_ns, start_ns, end_ns }: JobStages): [string, string][] {
  const between = (from: number | null, to: number | null): string =>
    duration(from === null || to === null ? null : to - from);
  return [
    ["software queue", between(submit_ns, run_ns)],
    ["hardware queue", between(run_ns, start_ns)],
    ["executing", between(start_ns, end_ns)],
  ];
}

async function marks(from: number, to: number, argument = ""): Promise<Span[]> {
  const query = { from: Math.max(from, 0), to: to + 1, kind: "mark", argument };
  const all: Span[] = [];
  for (let next: PageStart | null = { start: 0, skip: 0 }; next;) {
    const page: Page = await get("list", { ...query, ...next });
    all.push(...page.spans.filter(isKernelEvent));
    next = page.next;
  }
  return all;
}

/** An event about a dependency has two fences, and its own is the one with the longer keys. */
function fenceOf({ job_context, args }: Span): { context: unknown; seqno: unknown } {
  return args.fence_seqno === undefined
    ? { context: job_context ?? undefined, seqno: args.seqno }
    : { context: args.fence_context, seqno: args.fence_seqno };
}

function agree(one: Span, other: Span): boolean {
  return OWNER_KEYS.every(
    (key) => !(key in one.args && key in other.args) || one.args[key] === other.args[key],
  );
}

/**
 * The events that its stages were read from, and the others that name its fence. Events can share a time, so one
 * that does not name the job is taken only if nothing else at that moment could have given the stage. A job that
 * the driver merged with the next ends by that one's event, which is not its own.
 */
export async function eventsOfJob(job: Span): Promise<Span[]> {
  const { context, seqno } = job.args;
  const hasFence = context !== undefined && seqno !== undefined;
  const names = (event: Span): boolean =>
    seqno !== undefined && fenceOf(event).seqno === seqno && fenceOf(event).context === context;
  const namesSibling = (event: Span): boolean =>
    hasFence && fenceOf(event).context === context && (fenceOf(event).seqno ?? seqno) !== seqno;
  const moments = [job.queued_ns, job.submitted_ns, job.unfinished ? null : job.end_ns].filter(
    (ns) => ns !== null,
  );
  if (!moments.length) return [];
  const atMoments = await Promise.all(
    moments.map(async (ns) => (await marks(ns, ns)).filter(({ role }) => role !== "scheduling")),
  );
  const sure = atMoments.flatMap((all) =>
    all.filter((event) => (all.length === 1 ? !namesSibling(event) : names(event))),
  );
  const sharesFence = ({ args }: Span): boolean =>
    "fence" in args && sure.some((own) => own.args.fence === args.fence);
  const ofStages = atMoments.flatMap((all) =>
    all.some((event) => sure.includes(event)) ? [] : all.filter(sharesFence),
  );

  // A report takes no filter, and has few enough events to go through them here.
  const filter = isReport ? "" : `args.seqno=${String(seqno)}`;
  const nearby = hasFence
    ? await marks(Math.min(...moments) - NEARBY_NS, Math.max(...moments) + NEARBY_NS, filter)
    : [];
  const named = nearby.filter(
    (event) => event.args.seqno === seqno && names(event) && sure.every((own) => agree(own, event)),
  );
  const unique = new Map([...sure, ...ofStages, ...named].map((event) => [event.id, event]));
  return [...unique.values()].sort((a, b) => Number(a.start_ns) - Number(b.start_ns));
}
