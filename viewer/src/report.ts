// In a saved report there is no server: this answers the same routes from the spans that the page carries.
import { FULL_SHARE, keepDigits } from "./api";
import type { Arrow, DeviceBins, Lane, Lanes, LinkedSpan, Messages, Page, Query, Trace } from "./api";
import { conditionsHold } from "./conditions";
import { startedNs } from "./jobs";
import { durationsOf, piecesOf, summaryOf } from "./report_figures";
import type { StoredSpan } from "./report_figures";
import { laneOf } from "./rows";
import type { Range } from "./state";

const PAGE_SPANS = 200;
const ARROWS_MAX = 1000;

interface Contents extends Range {
  trace: Trace;
  frames: unknown;
  explain: unknown;
  path: unknown;
  spans: StoredSpan[];
}

function grouped(spans: StoredSpan[], keyOf: (span: StoredSpan) => string): Map<string, StoredSpan[]> {
  const groups = new Map<string, StoredSpan[]>();
  for (const span of spans) if (!groups.get(keyOf(span))?.push(span)) groups.set(keyOf(span), [span]);
  return groups;
}

function rangeOf(query: Query): Range {
  return { from: Number(query.from), to: Number(query.to) };
}

function within(spans: StoredSpan[], { from, to }: Range): StoredSpan[] {
  return spans.filter((span) => span.from < to && (span.from + span.duration_ns > from || span.from >= from));
}

function matcher(query: Query): (span: StoredSpan) => boolean {
  const pattern = new RegExp(String(query.name ?? ""), "i");
  return (span) =>
    (query.kind ? span.kind === query.kind : span.kind !== "counter") &&
    span.duration_ns >= Number(query.least ?? 0) &&
    conditionsHold(span.args, String(query.argument ?? "")) &&
    pattern.test(span.name);
}

/** Calls `visit` for each bin that a stretch of time touches, with the share of the bin that it fills. */
function overBins(query: Query, from: number, to: number, visit: (bin: number, share: number) => void): void {
  const [range, count] = [rangeOf(query), Number(query.bins)];
  const [left, right] = [from, to].map((ns) =>
    Math.max(0, ((ns - range.from) * count) / (range.to - range.from)),
  );
  for (let bin = Math.floor(left); bin < count && (bin < right || bin <= left); bin++)
    visit(bin, (Math.min(right, bin + 1) - Math.max(left, bin)) * FULL_SHARE);
}

export class Report {
  private readonly byId: Map<string, StoredSpan>;
  private readonly byLane: Map<string, StoredSpan[]>;
  private readonly byDevice: Map<string, StoredSpan[]>;

  static async open(base64: string): Promise<Report> {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const text = await new Response(
      new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")),
    ).text();
    return new Report(JSON.parse(text) as Contents, text);
  }

  private constructor(
    private readonly contents: Contents,
    text: string,
  ) {
    // Reading with care is several times slower, so it is only for a trace that has such numbers.
    if (/[:,[]-?\d{16}/.test(text.slice(text.indexOf('"spans":'))))
      contents.spans = (JSON.parse(text, keepDigits) as Contents).spans;
    const devices = new Map(contents.trace.tracks.map((track) => [track.id, track.overlap_device]));
    this.byId = new Map(contents.spans.map((span) => [span.id, span]));
    this.byLane = grouped(contents.spans, (span) => laneOf(span.id));
    this.byDevice = grouped(contents.spans, (span) => String(devices.get(parseInt(span.id))));
    this.byDevice.delete("null");
  }

  answer(route: string, query: Query): unknown {
    const { trace, spans, from, to } = this.contents;
    if (route === "trace") return { ...trace, start_ns: from, end_ns: Math.min(trace.end_ns, to) };
    if (route === "explain" || route === "path") return this.contents[route];
    if (route === "diff" || route === "gap") return null;
    if (route === "lanes") return this.lanes(query);
    if (route === "device") return this.device(query);
    if (route === "messages") return this.messages(rangeOf(query));
    if (route === "heat")
      return {
        shares: String(query.tracks)
          .split(",")
          .map((track) => this.heat(query, Number(track))),
      };
    if (route === "frames") return this.contents.frames;
    if (route === "plot") return this.plot(query);
    if (route === "list") return this.list(query);
    if (route === "span") return this.span(String(query.id));
    if (route === "durations") return durationsOf(spans, this.find(String(query.id)));
    const range = rangeOf(query);
    return summaryOf(
      within(spans, range),
      [...this.byDevice.values()].map((all) => within(all, range)),
      range,
      trace,
    );
  }

  private find(id: string): StoredSpan {
    const span = this.byId.get(id);
    if (!span) throw new Error("this report has no such span");
    return span;
  }

  private span(id: string): LinkedSpan {
    const span = this.find(id);
    const links = span.edges.map(([other, link, is_cause]) => ({ ...this.find(other), link, is_cause }));
    return { ...span, links, has_more_links: false };
  }

  private list(query: Query): Page {
    const all = within(this.contents.spans, rangeOf(query)).filter(matcher(query));
    const end = Number(query.skip) + PAGE_SPANS;
    return {
      spans: all.slice(Number(query.skip), end),
      next: end < all.length ? { start: 0, skip: end } : null,
    };
  }

  private plot(query: Query): Partial<Lane> {
    const samples = within(this.contents.spans, rangeOf(query))
      .filter(matcher(query))
      .flatMap(({ from, args }) => {
        const value = args[query.field];
        return typeof value === "number" ? [from, value] : [];
      });
    return { samples };
  }

  private device(query: Query): DeviceBins {
    const [busy, overlap] = [0, 0].map((zero) => Array<number>(Number(query.bins)).fill(zero));
    const operations = within(this.byDevice.get(String(query.device)) ?? [], rangeOf(query));
    for (const piece of piecesOf(operations, rangeOf(query)))
      overBins(query, piece.from, piece.to, (bin, share) => {
        busy[bin] += share;
        if (piece.overlaps) overlap[bin] += share;
      });
    return { busy, overlap };
  }

  private messages({ from, to }: Range): Messages {
    const arrows = this.contents.spans
      .filter((span) => "peer" in span.args)
      .flatMap((send) =>
        send.edges
          .filter(([, link, is_cause]) => link === "message" && !is_cause)
          .map(([id]): Arrow => [laneOf(send.id), send.from, laneOf(id), Number(this.find(id).end_ns)]),
      )
      .filter(([, sent, , received]) => sent < to && received >= from);
    return { arrows: arrows.length > ARROWS_MAX ? [] : arrows, too_many: arrows.length > ARROWS_MAX };
  }

  private heat(query: Query, id: number): number[] {
    const track = this.contents.trace.tracks.find((each) => each.id === id);
    if (track?.type === "stream") return this.device({ ...query, device: Number(track.overlap_device) }).busy;
    const shares = Array<number>(Number(query.bins)).fill(0);
    for (const depth of track?.depths ?? [])
      for (const span of within(this.byLane.get(`${id}.${depth}`) ?? [], rangeOf(query)))
        if (span.kind === "mpi")
          overBins(query, span.from, span.from + span.duration_ns, (bin, share) => (shares[bin] += share));
    return shares;
  }

  private lanes(query: Query): Lanes {
    const labels = new Map<string, number>();
    const label = (name: string): number => labels.get(name) ?? labels.set(name, labels.size).size - 1;
    const matches = matcher(query);
    function bins(spans: StoredSpan[]): number[] {
      const all = Array.from({ length: Number(query.bins) }, () => ({
        busy: 0,
        most: -1,
        span: spans[0],
        lit: false,
      }));
      for (const span of spans)
        overBins(query, span.from, span.from + span.duration_ns, (index, share) => {
          const bin = all[index];
          bin.busy += share;
          bin.lit ||= matches(span);
          if (share > bin.most) [bin.most, bin.span] = [share, span];
        });
      return all.flatMap(({ busy, most, span, lit }) => [
        most < 0 ? 0 : Math.max(Math.round(busy), 1),
        span.look,
        label(span.name),
        Number(lit),
      ]);
    }
    const lanes = String(query.lanes)
      .split(",")
      .filter(Boolean)
      .map((name): Lane => {
        const all = this.byLane.get(name) ?? [];
        const spans = within(all, rangeOf(query));
        const first = spans.length ? Number(spans[0].id.slice(name.length + 1)) : 0;
        if (all[0]?.kind === "counter") {
          const before = all.filter((span) => span.from < Number(query.from)).slice(-1);
          return { first, samples: [...before, ...spans].flatMap((span) => [span.from, Number(span.value)]) };
        }
        if (spans.length > Number(query.bins)) return { first, bins: bins(spans) };
        return {
          first,
          stages:
            all[0]?.category === "queue" && all[0].kind === "sched"
              ? spans
                  .flatMap((span) =>
                    span.submitted_ns === null
                      ? [span.end_ns, span.end_ns]
                      : [span.submitted_ns, startedNs(span)],
                  )
                  .map(Number)
              : undefined,
          spans: spans.flatMap((span) => [
            span.from,
            span.from + span.duration_ns,
            span.look,
            label(span.name),
            Number(matches(span)),
          ]),
        };
      });
    return { lanes, labels: [...labels.keys()], search_is_partial: false };
  }
}
