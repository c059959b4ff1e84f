// The timeline's geometry and the data for the rows in sight. Old data is drawn, stretched, until new comes.
import { BIN_FIELDS, BIN_MATCHES, laneOf, SPAN_FIELDS } from "../data/api";
import type { DeviceBins, Hole, Lane, LinkedSpan, Messages, Span, Track } from "../data/api";
import { onNewEdition } from "../data/edition";
import { get } from "../data/routes";
import type { Binned } from "../data/routes";
import { byId } from "../dom";
import type { State } from "../state";
import { busyShares } from "./busy_shares";
import { holesByPlace } from "./holes";
import { rowKinds } from "./row_kind";
import { HEADING_HEIGHT, identityOf, isHeading, layOut, rowsBetween, trackOf } from "./rows";
import type { Row } from "./rows";

const LABELS_MIN_PX = 80;
/** Pinned rows scroll with the rest once they would take more of the height than this. */
const FIXED_SHARE_MAX = 0.6;
export const OVERVIEW_HEIGHT = 16;
/** Between the names' edge and the start of time, so that a span at time 0 stands clear. */
export const GUTTER_PX = 8;
export const HEADER_HEIGHT = 38;
const BINS_MAX = 4096;
const PICK_SLACK_PX = 3;

export interface Picture {
  range: Binned;
  lanes: Map<string, Lane>;
  labels: string[];
  overlaps: Map<string, DeviceBins>;
}

export class Timeline {
  readonly canvas = byId<HTMLCanvasElement>("timeline");
  readonly scroller = byId("scroller");
  rows: Row[] = [];
  picture: Picture = { range: { from: 0, to: 1, bins: 1 }, lanes: new Map(), labels: [], overlaps: new Map() };
  overview: number[] = []; // busy shares, from 0 to 1
  marks: number[] = []; // how many of the search's matches start in each part of the whole trace
  messages: Messages = { arrows: [], too_many: false };
  holes?: Map<string, Hole[]>; // by what they are in
  selection: LinkedSpan | null = null;
  /** Told of the span under the pointer, with its events if it is a job. */
  readonly onHover: ((span: Span | null, events: Span[]) => void)[] = [];
  /** The row that keys act on: the last that the pointer moved over, or that the arrows went to. */
  private currentIdentity = "";
  private fixedBottom = 0;
  private loaded = "";
  private laidOut = "";

  private displays: Track[] = [];

  constructor(readonly state: State) {
    this.startAfresh();
    onNewEdition(() => this.startAfresh());
  }

  private startAfresh(): void {
    this.displays = this.state.trace.tracks.filter((track) => track.vblanks);
    this.loaded = this.laidOut = "";
    this.holes = undefined;
    this.messages = { arrows: [], too_many: false };
    this.picture.lanes.clear();
  }

  get width(): number {
    return Math.max(this.canvas.clientWidth - this.left, 1);
  }

  /** Where the names end and time begins. */
  get left(): number {
    return Math.max(Math.min(this.state.labels, Math.floor(this.canvas.clientWidth / 2)), LABELS_MIN_PX);
  }

  get current(): Row | undefined {
    return this.currentIdentity ? this.rows.find((row) => identityOf(row) === this.currentIdentity) : undefined;
  }

  set current(row: Row | undefined) {
    this.currentIdentity = row ? identityOf(row) : "";
  }

  xOf(ns: number): number {
    return this.left + (ns - this.state.view.from) / this.nsPerPixel;
  }

  get nsPerPixel(): number {
    return (this.state.view.to - this.state.view.from) / this.width;
  }

  timeAt(x: number): number {
    return this.state.view.from + (x - this.left) * this.nsPerPixel;
  }

  /** The height of the rows that do not scroll. */
  get fixedHeight(): number {
    return this.fixedBottom <= (this.canvas.clientHeight - HEADER_HEIGHT) * FIXED_SHARE_MAX
      ? this.fixedBottom
      : 0;
  }

  staysPut(row: Row): boolean {
    return row.isFixed && this.fixedHeight > 0;
  }

  topOf(row: Row): number {
    return HEADER_HEIGHT + row.top - (this.staysPut(row) ? 0 : this.scroller.scrollTop);
  }

  /** The heading of the rows at the top, once its own place has scrolled away. */
  get stuckHeading(): Row | undefined {
    const top = this.scroller.scrollTop + this.fixedHeight;
    const first = this.rows.find((row) => row.top + row.height > top);
    const heading = this.rows.find((row) => isHeading(row) && row.key === first?.group);
    const next = this.rows.find((row) => isHeading(row) && row.top >= top);
    return heading && heading.top < top && (next?.top ?? Infinity) >= top + heading.height
      ? heading
      : undefined;
  }

  /** Where the scrolling rows come into sight. */
  get openTop(): number {
    return HEADER_HEIGHT + this.fixedHeight + (this.stuckHeading?.height ?? 0);
  }

  isInSight(row: Row): boolean {
    const top = this.topOf(row);
    return this.staysPut(row) || (top >= this.openTop && top + row.height <= this.canvas.clientHeight);
  }

  /** Scrolls as little as it takes. False if the rows are too far apart to be seen together. */
  scrollTo(...wanted: Row[]): boolean {
    const rows = wanted.filter((row) => !this.staysPut(row));
    if (rows.every((row) => this.isInSight(row))) return true;
    const most = Math.min(...rows.map((row) => row.top)) - this.fixedHeight - HEADING_HEIGHT;
    const least =
      Math.max(...rows.map((row) => row.top + row.height)) + HEADER_HEIGHT - this.canvas.clientHeight;
    if (least > most && rows.length > 1) return false;
    this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, least), most);
    this.state.top = Math.round(this.scroller.scrollTop);
    return true;
  }

  rowAt(y: number): Row | undefined {
    if (y < HEADER_HEIGHT) return undefined;
    const isFixed = y < HEADER_HEIGHT + this.fixedHeight;
    if (!isFixed && y < this.openTop) return this.stuckHeading;
    const top = y - HEADER_HEIGHT + (isFixed ? 0 : this.scroller.scrollTop);
    return rowsBetween(this.rows, top, top)[0];
  }

  rowOf(spanId: string): Row | undefined {
    const lane = laneOf(spanId);
    return this.rows.find((row) => row.type === "lane" && row.source === lane);
  }

  visibleRows(): Row[] {
    const [top, fixed] = [this.scroller.scrollTop, this.fixedHeight];
    return [
      ...rowsBetween(this.rows, 0, fixed - 1),
      ...rowsBetween(this.rows, top + fixed, top + this.canvas.clientHeight - HEADER_HEIGHT),
    ];
  }

  layOut(): void {
    const { rows, plots, kept, selected, path, replay, folded, pinned, hidden, order } = this.state;
    const sets = [folded, pinned, hidden, order].map((set) => [...set]);
    const inputs = JSON.stringify([rows, plots, kept, trackOf(selected), path !== null, replay?.title, sets]);
    if (inputs !== this.laidOut) {
      this.rows = layOut(this.state);
      this.fixedBottom = this.rows.find((row) => !row.isFixed)?.top ?? 0;
    }
    this.laidOut = inputs;
    const last = this.rows.at(-1);
    const bottom = HEADER_HEIGHT + (last ? last.top + last.height : 0);
    byId("spacer").style.height = `${Math.max(0, bottom - this.canvas.clientHeight)}px`;
  }

  /** Bins of one or two pixels that line up with the stored tiles, which makes them exact and quick. */
  private binnedQuery(): Binned {
    const { view } = this.state;
    const least = Math.max(this.nsPerPixel, (view.to - view.from) / (BINS_MAX - 2), 1);
    const bin = 2 ** Math.ceil(Math.log2(least));
    const [first, end] = [Math.floor(view.from / bin), Math.ceil(view.to / bin)];
    return { ...this.state.query({ from: first * bin, to: end * bin }), bins: end - first };
  }

  async load(): Promise<void> {
    const sources = new Map([["lane", new Set(this.vblankLanes)]]);
    for (const { type, source } of this.visibleRows())
      sources.set(type, (sources.get(type) ?? new Set()).add(source));
    const range = this.binnedQuery();
    const needs = [...sources].map(([type, names]) => ({ type, names: [...names] }));
    const wanted = JSON.stringify([range, needs]);
    if (wanted === this.loaded) return;
    const start = performance.now();
    const picture: Picture = { range, labels: [], lanes: new Map(), overlaps: new Map() };
    await Promise.all(needs.flatMap(({ type, names }) => rowKinds.get(type)?.load?.(names, picture) ?? []));
    if (this.state.trace.has_holes) this.holes ??= holesByPlace((await get("holes", {})).holes);
    performance.measure("load", { start });
    [this.picture, this.loaded] = [picture, wanted];
  }

  /** The lane whose vblanks are drawn as lines: a pinned one, or else the fullest. */
  get vblankLanes(): string[] {
    const weight = ({ id, vblanks }: Track): number =>
      this.state.pinned.has(String(id)) ? Infinity : Number(vblanks);
    const displays = this.displays.filter(({ id }) => !this.state.hidden.has(String(id)));
    return displays
      .sort((a, b) => weight(b) - weight(a))
      .slice(0, 1)
      .map(({ id }) => `${id}.0`);
  }

  /** Lights the matches in one more of the rows that are too full to search at once; false if none is left. */
  async searchNextLane(): Promise<boolean> {
    const { range, lanes } = this.picture;
    const [name, lane] = [...lanes].find(([, each]) => each.unsearched) ?? [];
    if (!name || !lane?.bins) return false;
    const { matches } = await get("matches", { ...range, lane: name });
    for (let i = 0; i < matches.length; i++) lane.bins[i * BIN_FIELDS + BIN_MATCHES] = matches[i];
    lane.unsearched = false;
    return true;
  }

  async loadArrows(): Promise<void> {
    const { from, to } = this.picture.range;
    this.messages = await get("messages", { from, to });
  }

  async loadOverview(): Promise<void> {
    this.overview = await busyShares(this.state);
  }

  /** The device whose stream or strip is at a point. */
  deviceAt(x: number, y: number): number | null {
    const row = x >= this.left ? this.rowAt(y) : undefined;
    if (row?.type === "overlap") return Number(row.source);
    const track =
      row?.type === "lane" ? this.state.trace.tracks.find(({ id }) => id === parseInt(row.source)) : null;
    return track?.overlap_device ?? null;
  }

  /** The id of a row's first span in view from a time on, or else of its first in view. */
  async spanFrom(row: Row, time: number): Promise<string> {
    const { view } = this.state;
    for (const from of row.type === "lane" ? [Math.max(time, view.from), view.from] : []) {
      if (from >= view.to) continue;
      const range = { from: Math.floor(from), to: Math.ceil(view.to) };
      const [lane] = (await get("lanes", { ...range, bins: 1, lanes: row.source })).lanes;
      const hasSample = Number(lane.samples?.at(-2) ?? -1) >= range.from;
      if (lane.spans?.length || lane.bins || hasSample) return `${row.source}.${lane.first}`;
    }
    return "";
  }

  /** The id of the span at a point, or of the nearest within a few pixels. */
  async spanAt(x: number, y: number): Promise<string> {
    const row = this.rowAt(y);
    let lane = row?.type === "lane" && x >= this.left ? this.picture.lanes.get(row.source) : undefined;
    if (!row || !lane) return "";
    const [time, slack] = [this.timeAt(x), PICK_SLACK_PX * this.nsPerPixel];
    if (lane.bins) {
      const near = { from: Math.max(0, Math.floor(time - slack)), to: Math.ceil(time + slack), bins: BINS_MAX };
      lane = (await get("lanes", { ...near, lanes: row.source })).lanes[0];
      if (lane.bins) return `${row.source}.${lane.first}`;
    }
    const spans = lane.spans ?? [];
    let [nearest, least] = ["", slack];
    for (let i = 0; i < spans.length; i += SPAN_FIELDS) {
      const distance = Math.max(spans[i] - time, time - spans[i + 1], 0);
      if (distance < least) [nearest, least] = [`${row.source}.${lane.first + i / SPAN_FIELDS}`, distance];
    }
    return nearest;
  }
}
