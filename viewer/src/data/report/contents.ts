// What a saved report carries. src/serve/report_contents.c writes it.
import type { Range } from "../../state";
import type { StoredPanels } from "../analyses";
import type { Arrow, Durations, Span, Summary, Trace } from "../api";
import type { RankPart } from "../ranks";
import { keepDigits } from "../routes";

export type Stretch = [from: number, to: number];
export type Ranking = "top_kernels" | "top_copies" | "top_calls" | "top_regions";

/** What the view layer says of a span. */
export interface Placing {
  time: Stretch; // its place on the timeline, also where the source has no start for it
  look: number;
  durations: number; // an index into those of the contents
  ranking: Ranking | null; // the list of the summary that it counts in
  stages?: number[];
  edges: [other: string, link: string, isCause: boolean][];
  has_more_links: boolean;
}
export type StoredSpan = [Span, Placing];

export interface StoredDevice {
  id: number;
  name: string;
  has_times: boolean;
  streams: number[];
  busy: Stretch[];
  copying: Stretch[];
  overlap: Stretch[];
  overlap_with_blits: Stretch[];
  unrecorded: Stretch[];
  gaps: unknown; // as the server gives them, all exact
}

export interface Contents extends Range {
  trace: Trace;
  limits: { page_spans: number; top_names: number; arrows: number; arrow_events: number };
  // The server's answers for the report's whole range:
  summary: Summary;
  frames: unknown;
  ranks: unknown;
  holes: unknown;
  path: unknown;
  explain: unknown;
  panels: StoredPanels;

  devices: StoredDevice[];
  rank_stretches: ({ rank: number } & Record<RankPart, Stretch[]>)[];
  messages: [Arrow, send: Stretch, receive: Stretch][];
  earlier_samples: [lane: string, time: number, value: number | null][];
  spans: StoredSpan[]; // in order of start
  durations: Durations[];
}

/** Most spans are written with a start and a duration alone. */
function restoreTimes([span, placing]: [Span, Partial<Placing>]): void {
  if (placing.time || span.start_ns === null) return;
  span.end_ns = span.start_ns + span.duration_ns;
  placing.time = [span.start_ns, span.end_ns];
}

export async function unpack(base64: string): Promise<Contents> {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const text = await new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
  ).text();
  const contents = JSON.parse(text) as Contents;
  // Reading with care is several times slower, so it is only for a trace that has such numbers.
  if (/[:,[]-?\d{16}/.test(text.slice(text.indexOf('"spans":'))))
    contents.spans = (JSON.parse(text, keepDigits) as Contents).spans;
  contents.spans.forEach(restoreTimes);
  return contents;
}
