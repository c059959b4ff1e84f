// The answers about frames, as `frames --json` has them.

export interface Frame {
  series: number;
  start_ns: number;
  end_ns: number;
  duration_ns: number | null;
  missed_vblanks: number | null;
  late: boolean;
  // Of a late one:
  message?: string;
  cause_ns?: number | null;
  call?: string | null; // the span that it is put down to
}

export interface FrameRate {
  fps: number | null;
  low_1_fps: number | null;
  low_01_fps: number | null;
  jitter_ns: number | null;
  stutters: number | null;
}

export interface Pass {
  name: string;
  count: number;
  per_frame_ns: number;
  share: number;
}

export interface Series extends FrameRate {
  pid: number | string | null;
  process: string;
  track: string;
  frames: number;
  late: number;
  late_after_ns: number | null;
  median_ns: number;
  p99_ns: number;
  longest_ns: number;
  missed_vblanks: number | null;
  frames_left_out: number;
  shown: FrameRate | null;
  limit_message: string | null;
  passes: Pass[];
  pass_names: number;
}

export interface Frames {
  vblanks: number | null;
  crtc: number | null;
  refresh_ns: number | null;
  frames_left_out: number;
  series: Series[];
  frames: Frame[];
}

export type FrameMarkers = Record<"marks" | "regions", { name: string; count: number }[]>;
