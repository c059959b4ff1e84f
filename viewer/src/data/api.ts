// The server's answers. Times are nanoseconds from the trace's first event, which a number holds exactly for
// 104 days.

export interface Look {
  meaning: string;
  fill: string;
  dark_fill: string;
}
export const OVERLAP = "copy and kernel at once";

export interface Note {
  code: string;
  count: number;
  message: string;
  severity: "info" | "warning" | "loss";
  remedy: string | null;
}

export interface Track {
  id: number;
  type: string;
  name: string;
  group?: string; // on the first track of each
  host?: string; // with the group
  rank: number | null;
  source: number; // the file that it is from
  device: number | null;
  overlap_device: number | null;
  vblanks: number | null;
  unit: string | null; // of a counter
  depths: number[];
}

export interface PlannedRow {
  type: "host" | "heading" | "track" | "overlap";
  id: number; // the track, or the first under it; of an overlap, the device
  label: string;
  on_request: boolean; // it shows only while the row filter matches it
}

export interface Trace {
  origin_ns: string | null;
  name: string;
  files: number;
  start_ns: number;
  end_ns: number;
  view_from_ns: number;
  view_to_ns: number;
  looks: Look[];
  owners: { name: string; fill: string; dark_fill: string }[]; // the processes that held the rings longest
  has_holes: boolean;
  is_comparison: boolean; // it is two runs, side by side
  tracks: Track[];
  rows: PlannedRow[];
  heat_tracks: number[];
  idle_tracks: number[]; // threads and async tracks on which nothing starts or ends in the first view
  excerpt_of_ns?: number; // in a report of a part: where the trace itself ends
  run?: "going" | "followed"; // if it was still going when gpuline view started
  notes: Note[];
}

/** One of three flat arrays. */
export interface Lane {
  first: number; // the index of the first span
  spans?: number[]; // start, end, look, label, whether it matches
  bins?: number[]; // busy share, look, label, whether anything in it matches
  samples?: (number | null)[]; // time, value; null for what is no finite number
  stages?: number[]; // for each of a queue's spans: when it reached the ring, and when it began to execute
  unsearched?: boolean; // its bins' matches take long, and are to be asked for apart
}
export const SPAN_FIELDS = 5;
export const BIN_FIELDS = 4;
export const BIN_MATCHES = 3;
export const FULL_SHARE = 1000;

export interface Lanes {
  lanes: Lane[];
  labels: string[];
  search_is_partial: boolean;
}

/** A time in which events may be missing, from one track, device or file. */
export interface Hole {
  scope: "track" | "device" | "source";
  id: number;
  start_ns: number;
  end_ns: number | null; // null if it lasts
  message: string;
}

export interface DeviceBins {
  busy: number[];
  overlap: number[];
}

export type Arrow = [fromLane: string, fromNs: number, toLane: string, toNs: number];
export interface Messages {
  arrows: Arrow[];
  too_many: boolean;
}

export interface Span {
  id: string; // TRACK.DEPTH.INDEX
  start_ns: number | null;
  end_ns: number | null;
  duration_ns: number;
  queued_ns: number | null;
  submitted_ns: number | null;
  kind: string;
  name: string;
  track: string;
  device: string | null;
  bytes: number | null;
  memory: string | null;
  category: string | null;
  value: number | string | null; // of a counter sample
  unfinished: boolean;
  role: string | null;
  args: Record<string, unknown>;
  track_type: string;
  job_context: number | string | null; // of a kernel event that names one
  job?: JobStages; // on a ring or its queue
}

/** As `jobs` gives them. */
export type JobStages = Record<"submit_ns" | "run_ns" | "start_ns" | "end_ns", number | null>;

export interface LinkedSpan extends Span {
  links: (Span & { link: string; is_cause: boolean })[];
  has_more_links: boolean;
  is_first: boolean; // of its lane
  is_last: boolean;
  links_outside?: number; // in a report: links to spans that it does not hold
}

export interface PageStart {
  start: number;
  skip: number;
}
export interface Page {
  spans: Span[];
  next: PageStart | null;
}

export interface Durations {
  longest: string;
  count: number;
  total_ns: number;
  min_ns: number;
  p50_ns: number;
  p90_ns: number;
  p99_ns: number;
  max_ns: number;
  histogram: number[];
}

export interface NameTotal {
  name: string;
  count: number;
  total_ns: number;
  min_ns: number;
  max_ns: number;
  nested_ns?: number; // of regions within one of the same name, and no part of the total
}

export interface RingShare {
  ring: string;
  pid: number | null;
  process: string | null;
  jobs: number;
  software_queue_ns: number;
  hardware_queue_ns: number;
  executing_ns: number;
}

export interface Summary {
  // A report has these three for its whole range alone:
  shares?: RingShare[];
  shares_over_ns?: number | null;
  jobs_left_out?: number;
  events: number;
  devices: {
    name: string;
    kernels: number;
    copies: number;
    busy_ns: number | null;
    idle_ns: number | null;
    copying_ns: number | null;
    overlap_ns: number | null;
    blit_copies: number;
    blit_fills: number;
    overlap_with_blits_ns: number | null;
  }[];
  top_kernels: NameTotal[];
  top_copies: NameTotal[];
  top_calls: NameTotal[];
  top_regions: NameTotal[];
}

export type PathPiece = [lane: string, fromNs: number, toNs: number];
export interface Path {
  pieces: PathPiece[];
  parts: number[]; // start, end, and 0 for the GPU, 1 for the host or 2 for latency
  critical_path: {
    start_ns: number | null;
    device_ns: number;
    host_ns: number;
    latency_ns: number;
    names: { kind: string; name: string; ns: number }[];
  };
}

export interface Change {
  name: string;
  kind: string;
  a_ns: number;
  b_ns: number;
  change_ns: number;
  a_count?: number; // of a name
  b_count?: number;
  verdict: string;
}
export interface Diff {
  per: string;
  a: { name: string };
  b: { name: string };
  totals: Change[];
  causes: Change[];
  names: Change[];
}

export interface Gap {
  pid: number | null; // in a system trace, the process for which the device was idle
  start_ns: number;
  end_ns: number;
  causes: { cause: string; ns: number; message: string }[];
}

export type SqlRow = Record<string, string | number | null>;
export interface SqlAnswer {
  columns: string[];
  sources: (string | null)[]; // for each, the table and column that it comes from: "spans.id"
  rows: SqlRow[];
  has_more: boolean;
}

export function laneOf(spanId: string): string {
  return spanId.slice(0, spanId.lastIndexOf("."));
}

export function neighbourOf(spanId: string, by: number): string {
  const lane = laneOf(spanId);
  return `${lane}.${Number(spanId.slice(lane.length + 1)) + by}`;
}

/** Null where the source has durations alone. */
export function rangeOfSpan({ start_ns: from, end_ns: to }: Span): { from: number; to: number } | null {
  return from === null || to === null ? null : { from, to };
}
