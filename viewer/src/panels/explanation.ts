// What Overview and Findings share: the answer of `explain`, its caveats, and the way to a finding's evidence.
import type { Span } from "../data/api";
import { edition } from "../data/edition";
import type { Evidence, Explanation, Finding, Fix } from "../data/findings";
import { get, getSpan } from "../data/routes";
import { make } from "../dom";
import { duration, percent } from "../format";
import type { Range, State } from "../state";
import type { Host } from "./panel";

/** A replay that is further off than this gets a warning, as in the text of `explain`. */
const REPLAY_ERROR_MAX = 0.01;

let last: { key: string; explanation: Explanation } | undefined;

/** It may take seconds, so the last answer is kept. */
export async function explained(host: Host, signal?: AbortSignal): Promise<Explanation> {
  const { range } = host.state.analysed;
  const key = JSON.stringify([range, edition]);
  if (last?.key !== key) last = { key, explanation: await get("explain", range, signal) };
  return last.explanation;
}

/** Evidence has two sides. That of an operation is its launch, and that of a call the operation that ends the gap. */
async function otherEndOf({ span: id, device, end_ns }: Evidence): Promise<Span | undefined> {
  const span = await getSpan(id);
  if (span.track_type === "stream") return span.links.find((link) => link.is_cause);
  if (device === null) return undefined;
  const { spans } = await get("list", { from: Math.max(end_ns - 1, 0), to: end_ns + 1, start: 0, skip: 0 });
  return spans.filter((each) => each.track_type === "stream" && each.device === device).at(-1);
}

export async function goToEvidence(host: Host, evidence: Evidence): Promise<void> {
  const otherEnd = await otherEndOf(evidence);
  const { start_ns: from, end_ns: to } = evidence;
  host.state.lit = { from, to };
  host.state.frame({ from: from - (to - from), to: to + (to - from) });
  await host.bringIntoSight(evidence.span, { hold: "view", otherEnd });
}

/** With the page's spelling of microseconds. */
export function savingOf({ message }: Fix): string {
  return message.replace(/(\d) us\b/g, "$1 µs");
}

export function ownerOf({ device, rank }: Finding): string {
  return device ?? (rank === null ? "" : `rank ${rank}`);
}

/** What the findings cover, and the part of that after start-up, which the pace and the fixes are of. */
export function windowsOf({ window, steady_from_ns }: Explanation): { all: Range; steady: Range } | null {
  const { start_ns: from, end_ns: to } = window;
  if (from === null || to === null) return null;
  return { all: { from, to }, steady: { from: Math.min(Math.max(from, steady_from_ns ?? 0), to), to } };
}

/** "from 2 ms to 9 ms, after start-up" */
export function paceBase(explanation: Explanation): string {
  const windows = windowsOf(explanation);
  if (!windows) return "";
  const { all, steady } = windows;
  return `from ${duration(steady.from)} to ${duration(steady.to)}${steady.from > all.from ? ", after start-up" : ""}`;
}

/** What the reader must know before trusting the findings, or their absence. */
export function caveats(state: State, explanation: Explanation): HTMLElement[] {
  const { notes, devices, replay, replay_error } = explanation;
  const texts = notes
    .filter(({ severity }) => severity === "loss")
    .map(({ code, message }) => `${code}: ${message}`);
  if (!devices.length && !state.trace.tracks.some(({ type }) => type === "ring"))
    texts.push("No kernels, copies or memsets: there is no GPU data here.");
  if (Number(replay_error) > REPLAY_ERROR_MAX)
    texts.push(
      `With nothing changed, the replay is off by ${percent(Number(replay_error), 1)}, so the savings are less sure.`,
    );
  const all = windowsOf(explanation)?.all;
  if (replay?.sampled && all)
    texts.push(
      `The pace and the savings are from a sample of ${percent(replay.length_ns, all.to - all.from)} of this range.`,
    );
  const { remark } = state.analysed;
  return [
    ...(remark ? [make("p", "remark", remark)] : []),
    ...texts.map((text) => Object.assign(make("p", "caveat", text), { title: text })),
  ];
}
