// The answers of `explain`, and of the routes that draw its results.
import type { Note } from "./api";

export interface Evidence {
  device: string | null;
  span: string;
  ns: number;
  count: number;
  start_ns: number;
  end_ns: number;
  message: string;
}

export interface Finding {
  cause: string;
  of: string;
  ns: number;
  startup_ns: number;
  saving_ns: number | null;
  device: string | null;
  rank: number | null;
  message: string;
  advice: string;
  evidence: Evidence[];
}

export interface Fix {
  finding: number;
  message: string;
  all_ranks: boolean;
}

export interface DeviceWindow {
  from_ns: number;
  to_ns: number;
  idle_ns: number;
  not_recorded_ns: number;
  idle_causes: Record<string, number>;
}

export interface ExplainedDevice {
  name: string;
  rank: number | null;
  pid: number | null;
  window: DeviceWindow | null; // null if it has durations alone
}

export interface Step {
  name: string | null;
  phase: string | null;
  is_measured: boolean;
  start_ns: number;
  end_ns: number;
  length_ns: number | null; // null if events are missing in it
  gpu_busy_ns: number | null;
}

export interface Steps {
  source: "annotations" | "kernels";
  count: number;
  warm_up: number;
  median_ns: number;
  phase: string | null; // that the median is of
  phases: { phase: string | null; count: number; median_ns: number }[];
  first_number: number; // of `list[0]`, in the whole trace
  slow_count: number;
  slow: { index: number; difference: string | null; difference_ns: number | null }[];
  unlisted: number;
  cut: number;
  list: Step[];
}

export interface Explanation {
  window: { start_ns: number | null; end_ns: number | null };
  steady_from_ns: number | null;
  standstill: { messages: string[] } | null; // what has not ended where the trace does
  findings: Finding[];
  fixes: Fix[];
  devices: ExplainedDevice[];
  notes: Note[];
  bound: { by: string; share: number; message: string } | null;
  path_shares: Record<string, number> | null;
  kernels: { message: string | null } | null;
  replay: { sampled: boolean; length_ns: number } | null;
  replay_error: number | null;
  steps: Steps | null;
  why_no_steps: string | null;
}

export interface Gaps {
  pid: number | null; // as in a `Gap`
  causes: string[];
  pieces: number[]; // its start less that of the one before, its length, its cause, and the idle time in it
  is_exact: boolean; // else the pieces are bins
  too_many: boolean;
}
export const GAP_FIELDS = 4;

export type WhatIf = { questions: string } | { without: string; rank?: number };

export interface Replayed {
  start_ns: number;
  end_ns: number;
  saving_ns: number;
  drawn_until_ns: number | null;
  rows: { track: number; is_aside: boolean; spans: number[] }[]; // start, end, look, label
  labels: string[];
  what_if: { question: string; matches: number } | null;
}
export const REPLAYED_FIELDS = 4;

/** A replay while it is drawn. */
export interface DrawnReplay extends Replayed {
  title: string;
  rowsOfTrack: Map<number, number[]>;
}
