// The answers of the panels' routes. `figures` is a command's JSON, and `rows` has an item for each of its rows.
import type { Note } from "./api";
import type { Selection } from "./routes";

/** What the trace has. */
export type Offers = Record<"gpu" | "host" | "samples" | "memory" | "collectives", boolean>;

export interface OpsRow {
  name: string;
  category: string;
  calls: number;
  gpu_ns: number;
  backward_ns: number;
  flops_per_s: number | null;
  bytes_per_s: number | null;
  share_of_peak_flops: number | null;
}
export interface OpsExtras {
  span: string;
  has_flops_rate: boolean; // for nearly all of the row's time
  has_bytes_rate: boolean;
  share_of_peak: number | null;
  peak: "flop" | "mem";
  flops_per_byte: number | null;
}
export interface Roofs {
  tb_per_s: number | null;
  tflops: Record<string, number>; // by type
}
export interface Ops {
  figures: {
    gpu_ns: number;
    operations: number;
    sampled: boolean;
    row_count: number;
    rows: OpsRow[];
    unattributed: Record<"no_launch_ns" | "no_capture_ns" | "outside_ns", number>;
    ambiguous_capture_ns: number;
  };
  rows: OpsExtras[];
  roofs: Roofs | null;
}

/** The span and the time are of the longest stretch of the heaviest stack through the frame. */
export type FlameFrame = [
  parent: number | null,
  name: number,
  totalNs: number,
  ownNs: number,
  span: string | null,
  fromNs: number,
  lengthNs: number,
];
export interface Flame {
  total_ns: number;
  frames_left_out: number;
  names: string[];
  frames: FlameFrame[]; // the heaviest first, so each after its parent
}

export interface TreeNode {
  name: string;
  level: number;
  is_wrapper: boolean;
  span: string | null;
  kind: string;
  calls: number | null;
  inclusive_ns: number;
  exclusive_ns: number;
  gpu_ns: number | null;
  ranks: number | null;
  min_ns: number | null;
  mean_ns: number | null;
  max_ns: number | null;
  slowest_rank: number | null;
}
export interface Tree {
  ranks: number | null;
  inclusive_ns: number;
  gpu_ns: number | null;
  nodes_left_out: number;
  nodes: TreeNode[]; // each before its children
  notes: Note[];
}

export interface Holder {
  name: string | null;
  bytes: number;
  blocks: number;
  source: { function: string; file: string | null; line: number | null } | null;
}
export interface Pool {
  complete: boolean;
  peak_allocated_bytes: number | null;
  peak_reserved_bytes: number | null;
  peak_at_ns: number;
  peak_in: string[];
  start_bytes: number | null;
  end_bytes: number | null;
  allocations: number;
  frees: number;
  unattributed_bytes: number | null;
  holders: Holder[];
}
export interface PoolExtras {
  label: string;
  span: string | null; // what made the allocation that reached the peak, if that is in the range
  counters: number[]; // tracks
  lacks_addresses: boolean; // of some of the blocks at the peak
  holder_count: number;
  holder_spans: string[];
}
export interface Memory {
  figures: { devices: Pool[]; hosts: Pool[] };
  rows: PoolExtras[]; // for the devices, and then the hosts
}

export interface Collective {
  operation: string | null;
  kernel: string | null;
  form: string;
  bytes: number | null;
  group: string | null;
  ranks: number | null;
  count: number;
  unmatched: number;
  total_ns: number;
  wait_ns: number | null;
  transfer_ns: number | null;
  algorithm_gb_per_s: number | null;
  bus_gb_per_s: number | null;
}
export interface Collectives {
  figures: { rows: Collective[]; never_completed: number };
  rows: { span: string }[];
}

export interface Place {
  id: string;
  name: string;
  brief_name: string | null; // as in a flame graph; null for a library's Python frame
}
export interface Operation {
  operator: string | null;
  operator_span: Place | null;
  shapes: string | null;
  category: string;
  is_backward: boolean;
  forward: Place | null;
  module: string | null;
  line: string | null;
  step: Place | null;
  launch: Place | null;
  is_of_graph: boolean;
  has_capture: boolean;
}
/** Both lists have the innermost first. Of an operation, they are those of its launch. */
export interface Origin {
  operation: Operation | null;
  around: Place[];
  stack: [name: string, file: string, line: number, isOwn?: 1][];
}

export interface PanelRoutes {
  "panel/offers": [Record<string, never>, Offers];
  "panel/origin": [{ id: string }, Origin];
  "panel/ops": [Selection & { by: string; peak: string }, Ops];
  "panel/flame": [Selection & { weight: string; id: string; every: string }, Flame];
  "panel/tree": [Selection, Tree];
  "panel/memory": [Selection, Memory];
  "panel/collectives": [Selection, Collectives];
}

export const OPERATION_PLACES = ["operator_span", "forward", "step", "launch"] as const;
type PlaceKey = (typeof OPERATION_PLACES)[number];

/** In a report, each place and each stack is an index into `shared`. */
export interface StoredOrigins {
  operations: {
    id: string;
    operation: Omit<Operation, PlaceKey> & Record<PlaceKey, number | null>;
    around: number[];
    stack: number;
  }[];
  shared: unknown[];
}

/** A report's answers, for its whole range. */
export interface StoredPanels {
  offers: Offers;
  ops: Record<string, Ops>;
  flame: Record<string, Flame>;
  tree: Tree;
  memory: Memory;
  collectives: Collectives;
  origins: StoredOrigins;
}
