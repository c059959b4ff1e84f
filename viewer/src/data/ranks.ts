// The answers about ranks. src/view/rank_time.h says what each part of a rank's time is.

export const RANK_PARTS = ["computing", "communicating", "mpi", "setup", "unrecorded"] as const;
export type RankPart = (typeof RANK_PARTS)[number];
export type WaitingPart = "communicating" | "mpi";

export type RankTime = { rank: number; host: string; present_ns: number } & Record<`${RankPart}_ns`, number>;

export interface LeastWaiting {
  rank: number;
  share: number;
  others_share: number;
  stands_out: boolean;
}

export interface Ranks {
  ranks: RankTime[];
  least: Record<WaitingPart, LeastWaiting | null>;
}

/** Each part's share of each bin. */
export type RankRow = { rank: number } & Record<RankPart, number[]>;

export interface RankBins {
  ranks: RankRow[];
  has_more: boolean;
}

export interface Traffic {
  from: number;
  to: number;
  count: number;
  bytes: number;
}

/** Of the summary's keys, those about MPI. */
export interface RankSummary {
  ranks?: { rank: number; work_ns: number; mpi_calls: number; bytes_sent: number; bytes_received: number }[];
  messages?: Traffic[];
}
