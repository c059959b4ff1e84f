// The search of a saved report. It takes what means the same here as in the server, and refuses the rest.
import type { Span } from "../api";
import type { Query } from "../routes";
import type { StoredSpan } from "./contents";
import type { Bins } from "./cut";

// Where JavaScript reads a regular expression in another way than POSIX does.
const OTHER_MEANINGS = [
  /\\[^.*+?^$(){}|[\]\\]/, // \d, \<, \1
  /\[\^?\]|\[[^\]]*(\\|\[[:.=])/, // []a], [\.], [[:digit:]]
  /\(\?|[+}]\?|\{(?!\d+(,\d*)?\})/, // (?=a), a+?, a{,2}
];

/** As the server does, this reads the bytes of UTF-8, and folds ASCII letters alone. */
function folded(text: string): string {
  const bytes = Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte));
  return bytes.join("").replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

function nameTest(pattern: string): (name: string) => boolean {
  const withoutEscapedSigns = pattern.replace(/\\[.*+?^$(){|[\\]/g, (escape, at: number) =>
    /(^|[^\\])\[[^\]]*$/.test(pattern.slice(0, at)) ? escape : "x",
  );
  if (OTHER_MEANINGS.some((form) => form.test(withoutEscapedSigns)))
    throw new Error("A report cannot search for this kind of regular expression; gpuline view can.");
  const expression = new RegExp(folded(pattern), "s");
  const known = new Map<string, boolean>();
  return (name) => known.get(name) ?? Boolean(known.set(name, expression.test(folded(name))).get(name));
}

export function isSearch(query: Query): boolean {
  return Boolean(query.name || query.kind || Number(query.least) || query.argument);
}

export function spanTest(query: Query): (span: Span) => boolean {
  if (query.argument) throw new Error("A report cannot apply a filter; gpuline view and list --where can.");
  const hasName = query.name ? nameTest(String(query.name)) : () => true;
  return (span) =>
    (query.kind ? span.kind === query.kind : span.kind !== "counter" && span.kind !== "sample") &&
    span.duration_ns >= Number(query.least ?? 0) &&
    hasName(span.name);
}

/** Matches are in order of start, track, depth and index. */
export type Place = number[];

export function placeOf([{ id }, { time }]: StoredSpan): Place {
  return [time[0], ...id.split(".").map(Number)];
}

function compare(span: StoredSpan, place: Place): number {
  return placeOf(span).reduce((order, part, i) => order || part - place[i], 0);
}

export function tally(matches: StoredSpan[], place: Place, bins: Bins): unknown {
  const counts = new Array<number>(bins.count).fill(0);
  for (const [, { time }] of matches) counts[bins.binAt(time[0])]++;
  return { count: matches.length, before: matches.filter((each) => compare(each, place) < 0).length, counts };
}

/** It goes round at the ends. */
export function nextMatch(matches: StoredSpan[], place: Place, goesBack: boolean): string | null {
  const inOrder = goesBack ? [...matches].reverse() : matches;
  const next = inOrder.find((each) => compare(each, place) * (goesBack ? -1 : 1) > 0) ?? inOrder.at(0);
  return next?.[0].id ?? null;
}

/** `by` is a column of `list`, after a minus if the largest come first. Spans with no value come last. */
export function firstInOrder(matches: StoredSpan[], by: string, most: number): unknown {
  const sign = by.startsWith("-") ? -1 : 1;
  const column = by.replace(/^-/, "") as "start_ns" | "name";
  const spans = matches.map(([span]) => span);
  spans.sort(({ [column]: a }, { [column]: b }) =>
    a === null || b === null ? Number(a === null) - Number(b === null) : sign * (Number(a > b) - Number(a < b)),
  );
  return { spans: spans.slice(0, most), count: spans.length };
}
