// In a saved report there is no server. This answers the same routes from what the page carries, or throws an error
// that says that it cannot. It looks up and cuts (cut.ts), and has no rule of its own for any figure.
import type { Range } from "../../state";
import { laneOf, neighbourOf } from "../api";
import type { DeviceBins, Lane, Lanes, LinkedSpan, Messages, NameTotal, Page, Summary, Trace } from "../api";
import { RANK_PARTS } from "../ranks";
import type { Query, Route } from "../routes";
import type { Contents, Ranking, StoredDevice, StoredSpan, Stretch } from "./contents";
import { Bins, lengthWithin, reaches } from "./cut";
import { panelAnswers } from "./panels";
import { firstInOrder, isSearch, nextMatch, placeOf, spanTest, tally } from "./search";
import type { Place } from "./search";

function rangeOf(query: Query): Range {
  return { from: Number(query.from), to: Number(query.to) };
}

function within(spans: StoredSpan[], range: Range): StoredSpan[] {
  return spans.filter(([, { time }]) => reaches(time, range));
}

function sharesOf(stretches: Stretch[], query: Query): number[] {
  const bins = new Bins(rangeOf(query), Number(query.bins));
  for (const stretch of stretches) bins.add(stretch);
  return bins.shares();
}

export class Report {
  private readonly byId: Map<string, StoredSpan>;
  private readonly byLane = new Map<string, StoredSpan[]>();
  private readonly whole: Range;

  private readonly routes: Partial<Record<Route, (query: Query) => unknown>> = {
    trace: () => this.trace(),
    ...panelAnswers(() => this.contents.panels),
    diff: () => null,
    explain: (query) => this.ofWhole("explain", query),
    path: (query) => this.ofWhole("path", query),
    frames: (query) => this.ofWhole("frames", query),
    summary: (query) => this.summary(rangeOf(query)),
    durations: (query) => this.contents.durations[this.find(String(query.id))[1].durations],
    span: (query) => this.span(String(query.id)),
    list: (query) => this.list(query),
    sorted: (query) => firstInOrder(this.matching(query), String(query.order), this.contents.limits.page_spans),
    lanes: (query) => this.lanes(query),
    plot: (query) => this.plot(query),
    device: (query) => this.device(query),
    holes: () => this.contents.holes,
    ranks: (query) => this.ofWhole("ranks", query),
    rank_bins: (query) => this.rankBins(query),
    gaps: (query) => this.contents.devices.find(({ id }) => id === Number(query.device))?.gaps,
    search: (query) =>
      tally(this.matching(query), this.placeOf(query), new Bins(rangeOf(query), Number(query.bins))),
    next: (query) => ({
      id: nextMatch(this.matching(query), this.placeOf(query), Boolean(Number(query.back))),
    }),
    messages: (query) => this.messages(rangeOf(query)),
  };

  constructor(private readonly contents: Contents) {
    this.whole = { from: contents.from, to: Math.min(contents.to, contents.trace.end_ns) };
    this.byId = new Map(contents.spans.map((stored) => [stored[0].id, stored]));
    for (const stored of contents.spans) {
      const lane = laneOf(stored[0].id);
      if (!this.byLane.get(lane)?.push(stored)) this.byLane.set(lane, [stored]);
    }
  }

  answer(route: Route, query: Query): unknown {
    const answer = this.routes[route];
    if (!answer) throw new Error("A report cannot answer this; gpuline view can.");
    return answer(query);
  }

  private trace(): Trace {
    const { trace } = this.contents;
    const { from, to } = this.whole;
    return from > 0 || to < trace.end_ns
      ? { ...trace, start_ns: from, end_ns: to, excerpt_of_ns: trace.end_ns }
      : trace;
  }

  private isWhole({ from, to }: Range): boolean {
    return from === this.whole.from && to >= this.whole.to && to <= this.contents.to;
  }

  private ofWhole(key: "explain" | "path" | "frames" | "ranks", query: Query): unknown {
    if (this.isWhole(rangeOf(query))) return this.contents[key];
    throw new Error("A report cannot give this for a part of its range; gpuline view can.");
  }

  private find(id: string): StoredSpan {
    const stored = this.byId.get(id);
    if (!stored) throw new Error("A report cannot show a span that lies outside its range.");
    return stored;
  }

  private span(id: string): LinkedSpan {
    const [span, { edges, has_more_links }] = this.find(id);
    const links = edges
      .filter(([other]) => this.byId.has(other))
      .map(([other, link, is_cause]) => ({ ...this.find(other)[0], link, is_cause }));
    const links_outside = edges.length - links.length;
    const [is_first, is_last] = [-1, 1].map((by) => !this.byId.has(neighbourOf(id, by)));
    return { ...span, links, has_more_links, is_first, is_last, ...(links_outside ? { links_outside } : {}) };
  }

  private matching(query: Query): StoredSpan[] {
    const matches = spanTest(query);
    return within(this.contents.spans, rangeOf(query)).filter(([span]) => matches(span));
  }

  private placeOf(query: Query): Place {
    return query.id ? placeOf(this.find(String(query.id))) : [Number(query.at ?? 0), -1];
  }

  private list(query: Query): Page {
    const all = this.matching(query);
    const end = Number(query.skip) + this.contents.limits.page_spans;
    return {
      spans: all.slice(Number(query.skip), end).map(([span]) => span),
      next: end < all.length ? { start: 0, skip: end } : null,
    };
  }

  /** Graphs have all their samples here, where the server leaves out those that would not show. */
  private plot(query: Query): Partial<Lane> {
    const samples = this.matching(query).flatMap(([{ args }, { time }]) => {
      const value = args[query.field];
      return typeof value === "number" ? [Math.max(time[0], Number(query.from)), value] : [];
    });
    return { samples };
  }

  private samples(lane: string, range: Range): (number | null)[] {
    const earlier = this.contents.earlier_samples.filter(([name]) => name === lane);
    const all = [
      ...earlier.map(([, time, value]) => ({ time, value })),
      ...(this.byLane.get(lane) ?? []).map(([{ value }, { time }]) => ({ time: time[0], value })),
    ].filter(({ time }) => time < range.to);
    const before = all.filter(({ time }) => time < range.from).length;
    return all
      .slice(Math.max(before - 1, 0))
      .flatMap(({ time, value }) => [time, value === null ? null : Number(value)]);
  }

  private lanes(query: Query): Lanes {
    const range = rangeOf(query);
    const labels = new Map<string, number>();
    const label = (name: string): number => labels.get(name) ?? labels.set(name, labels.size).size - 1;
    const matches = isSearch(query) ? spanTest(query) : null;

    function asSpans(spans: StoredSpan[]): number[] {
      return spans.flatMap(([span, { time, look }]) => [
        ...time,
        look,
        label(span.name),
        Number(matches?.(span) ?? true),
      ]);
    }
    function asBins(spans: StoredSpan[], bins: Bins): number[] {
      const cells = Array.from({ length: bins.count }, () => ({ ns: -1, longest: spans[0], lit: !matches }));
      for (const stored of spans)
        bins.add(stored[1].time, (bin, ns) => {
          const cell = cells[bin];
          cell.lit ||= matches?.(stored[0]) ?? true;
          if (ns > cell.ns) [cell.ns, cell.longest] = [ns, stored];
        });
      return bins.shares().flatMap((share, bin) => {
        const [span, { look }] = cells[bin].longest;
        return [share, look, label(span.name), Number(cells[bin].lit)];
      });
    }
    const laneNamed = (name: string): Lane => {
      const type = this.contents.trace.tracks.find(({ id }) => id === parseInt(name))?.type;
      const spans = within(this.byLane.get(name) ?? [], range);
      const first = spans.length ? Number(spans[0][0].id.slice(name.length + 1)) : 0;
      const bins = new Bins(range, Number(query.bins));
      if (type === "counter") return { first, samples: this.samples(name, range) };
      if (spans.length > bins.count) return { first, bins: asBins(spans, bins) };
      const stages = type === "queue" ? { stages: spans.flatMap(([, placing]) => placing.stages ?? []) } : {};
      return { first, spans: asSpans(spans), ...stages };
    };
    const lanes = String(query.lanes).split(",").filter(Boolean).map(laneNamed);
    return { lanes, labels: [...labels.keys()], search_is_partial: false };
  }

  private device(query: Query): DeviceBins {
    const device = this.contents.devices.find(({ id }) => id === Number(query.device));
    return { busy: sharesOf(device?.busy ?? [], query), overlap: sharesOf(device?.overlap ?? [], query) };
  }

  private rankBins(query: Query): unknown {
    const ranks = this.contents.rank_stretches.map((stretches) => ({
      rank: stretches.rank,
      ...Object.fromEntries(RANK_PARTS.map((part) => [part, sharesOf(stretches[part], query)])),
    }));
    return { ranks, has_more: false };
  }

  private messages(range: Range): Messages {
    const { messages, spans, limits } = this.contents;
    const arrows = messages
      .filter(([, send, receive]) => reaches(send, range) || reaches(receive, range))
      .map(([arrow]) => arrow);
    const too_many =
      arrows.length > limits.arrows || (arrows.length > 0 && within(spans, range).length > limits.arrow_events);
    return { arrows: too_many ? [] : arrows, too_many };
  }

  private summary(range: Range): Summary {
    if (this.isWhole(range)) return this.contents.summary;
    if (range.from < this.contents.from || range.to > this.contents.to)
      throw new Error("A report cannot give figures for a time outside its range.");
    const spans = within(this.contents.spans, range);
    const threads = new Set(
      this.contents.trace.tracks.flatMap(({ id, type }) => (type === "thread" ? [id] : [])),
    );
    const top = (ranking: Ranking): NameTotal[] =>
      namesOf(spans, ranking, range, threads).slice(0, this.contents.limits.top_names);
    return {
      events: spans.length,
      devices: this.contents.devices.flatMap((device) => deviceOf(spans, device, range)),
      top_kernels: top("top_kernels"),
      top_copies: top("top_copies"),
      top_calls: top("top_calls"),
      top_regions: top("top_regions"),
    };
  }
}

/** From its first operation to its last: what is neither busy nor unrecorded. */
function idleNs(own: StoredSpan[], device: StoredDevice, range: Range): number {
  const last = own.reduce((latest, [, { time }]) => Math.max(latest, time[1]), 0);
  const watched = { from: Math.max(own[0][1].time[0], range.from), to: Math.min(last, range.to) };
  const notBusy = ([start, end]: Stretch): number => {
    const part = { from: Math.max(start, watched.from), to: Math.min(end, watched.to) };
    return device.busy.reduce(
      (rest, busy) => rest - lengthWithin(busy, part),
      Math.max(part.to - part.from, 0),
    );
  };
  return device.unrecorded.reduce((rest, hole) => rest - notBusy(hole), notBusy([watched.from, watched.to]));
}

/** Nothing if it ran nothing in the range. */
function deviceOf(spans: StoredSpan[], device: StoredDevice, range: Range): Summary["devices"] {
  const streams = new Set(device.streams);
  const own = spans.filter(([{ id }, { ranking }]) => ranking && streams.has(parseInt(id)));
  const count = (wanted: string): number => own.filter(([{ kind }]) => kind === wanted).length;
  const length = (stretches: Stretch[]): number | null =>
    device.has_times ? stretches.reduce((sum, stretch) => sum + lengthWithin(stretch, range), 0) : null;
  const inRole = (wanted: string): number => own.filter(([{ role }]) => role === wanted).length;
  if (!own.length) return [];
  return [
    {
      name: device.name,
      kernels: count("kernel"),
      copies: count("copy"),
      busy_ns: length(device.busy),
      idle_ns: device.has_times ? idleNs(own, device, range) : null,
      copying_ns: length(device.copying),
      overlap_ns: length(device.overlap),
      blit_copies: inRole("blit-copy"),
      blit_fills: inRole("blit-fill"),
      overlap_with_blits_ns: length(device.overlap_with_blits),
    },
  ];
}

function namesOf(spans: StoredSpan[], ranking: Ranking, range: Range, threads: Set<number>): NameTotal[] {
  const totals = new Map<string, NameTotal>();
  const lastEnds = new Map<string, number>(); // by track and name
  const notFrames = new Set<string>();
  for (const [{ id, name, role }, placing] of spans) {
    if (placing.ranking !== ranking) continue;
    const ns = lengthWithin(placing.time, range);
    const total = totals.get(name) ?? { name, count: 0, total_ns: 0, min_ns: ns, max_ns: ns };
    total.count++;
    const key = `${parseInt(id)} ${name}`;
    const mayNest = ranking === "top_regions" && threads.has(parseInt(id));
    const isNested = mayNest && placing.time[1] <= (lastEnds.get(key) ?? 0);
    if (!isNested) lastEnds.set(key, placing.time[1]);
    if (ranking === "top_regions") total.nested_ns = (total.nested_ns ?? 0) + (isNested ? ns : 0);
    if (role !== "python-frame") notFrames.add(name);
    total.total_ns += isNested ? 0 : ns;
    total.min_ns = Math.min(total.min_ns, ns);
    total.max_ns = Math.max(total.max_ns, ns);
    totals.set(name, total);
  }
  const late = ({ name }: NameTotal): number => Number(!notFrames.has(name));
  return [...totals.values()].sort(
    (a, b) => late(a) - late(b) || b.total_ns - a.total_ns || (a.name < b.name ? -1 : 1),
  );
}
