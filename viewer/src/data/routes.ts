// Every route that the page asks, with what it takes and what it gives. A new one needs a line in `Routes`.
import type { PanelRoutes } from "./analyses";
import type {
  DeviceBins,
  Diff,
  Durations,
  Gap,
  Hole,
  Lane,
  Lanes,
  LinkedSpan,
  Messages,
  Page,
  Path,
  Span,
  SqlAnswer,
  Summary,
  Trace,
} from "./api";
import { awaited, edition } from "./edition";
import type { Edition } from "./edition";
import type { Explanation, Gaps, Replayed, WhatIf } from "./findings";
import type { FrameMarkers, Frames } from "./frames";
import type { RankBins, Ranks, RankSummary } from "./ranks";

/** A range in whole nanoseconds, with a search. */
export type Selection = {
  from: number;
  to: number;
  name?: string;
  kind?: string;
  least?: number;
  argument?: string;
};
export type Binned = Selection & { bins: number };
type Nothing = Record<string, never>;

export interface Routes extends PanelRoutes {
  trace: [takes: Nothing, gives: Trace];
  edition: [{ whole: number; drop: number }, Edition];
  lanes: [Binned & { lanes: string }, Lanes];
  matches: [Binned & { lane: string }, { matches: number[] }];
  device: [Binned & { device: number | string }, DeviceBins];
  plot: [Binned & { field: string }, Lane];
  holes: [Nothing, { holes: Hole[] }];
  ranks: [Selection & { run?: "a" | "b" }, Ranks];
  rank_bins: [Binned & { skip: number; run?: "a" | "b" }, RankBins];
  messages: [Selection, Messages];
  list: [Selection & { start: number; skip: number }, Page];
  sorted: [Selection & { order: string }, { spans: Span[]; count: number }];
  span: [{ id: string }, LinkedSpan];
  durations: [{ id: string }, Durations];
  summary: [Selection & { run?: "a" | "b" }, Summary & RankSummary];
  frames: [Selection & { marker?: string; budget?: number | string; crtc?: string }, Frames];
  frame_markers: [Nothing, FrameMarkers];
  explain: [Selection, Explanation];
  path: [Selection, Path];
  gap: [{ device: number; at: number }, Gap | null];
  gaps: [Binned & { device: string }, Gaps];
  what_if: [Selection & WhatIf, Replayed];
  search: [Binned & { id: string }, { count: number; before: number; counts: number[] }];
  next: [Selection & ({ id: string } | { at: number }) & { back: number }, { id: string | null }];
  diff: [Nothing, Diff | null];
  sql: [{ query: string }, SqlAnswer];
}
export type Route = keyof Routes;

export type Query = Record<string, string | number>;

export async function request(path: string, query: Query, signal?: AbortSignal): Promise<Response> {
  const parameters = new URLSearchParams(Object.entries(query).map(([key, value]) => [key, String(value)]));
  if (edition) parameters.set("edition", String(edition));
  const response = await fetch(`${path}?${parameters.toString()}`, { signal }).catch(() => {
    throw new Error("gpuline view has stopped. Run it again, and open the URL that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

/** An argument may be an integer too large for a number; it is kept as its digits. */
export function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

async function askServer(route: Route, query: Query, signal?: AbortSignal): Promise<unknown> {
  const response = await request(`api/${route}`, query, signal);
  return JSON.parse(await response.text(), route === "span" || route === "sql" ? keepDigits : undefined);
}

let answer = askServer;
export let isReport = false;

/** Takes answers from a saved report instead of the server. */
export function useReport(source: (route: Route, query: Query) => unknown): void {
  isReport = true;
  answer = (route, query) => Promise.resolve().then(() => source(route, query));
}

/** Aborting `signal` hangs up, and the server then stops its work. */
export async function get<R extends Route>(
  route: R,
  query: Routes[R][0],
  signal?: AbortSignal,
): Promise<Routes[R][1]> {
  return (await awaited(answer(route, query, signal))) as Routes[R][1];
}

/** Keeps the answer to the last question. */
export function remembering<Question, Answer>(
  ask: (question: Question, signal?: AbortSignal) => Promise<Answer>,
): typeof ask {
  let last: { text: string; answer: Answer } | undefined;
  return async (question, signal) => {
    const text = JSON.stringify([question, edition]);
    if (last?.text !== text) last = { answer: await ask(question, signal), text };
    return last.answer;
  };
}

export function getSpan(id: string): Promise<LinkedSpan> {
  return get("span", { id });
}
