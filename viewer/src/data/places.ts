// Where a span lies: its track, and its rank.
import type { Span, Trace, Track } from "./api";

const tracksById = new WeakMap<Trace, Map<number, Track>>();

/** By the id of a span, a lane or the track itself. */
export function trackNamed(trace: Trace, id: string): Track | undefined {
  if (!tracksById.has(trace)) tracksById.set(trace, new Map(trace.tracks.map((track) => [track.id, track])));
  return tracksById.get(trace)?.get(parseInt(id));
}

/** "rank 2, " in a trace of several ranks, whose rows all have the same names. */
export function rankPrefix(trace: Trace, id: string): string {
  const rank = trackNamed(trace, id)?.rank ?? null;
  return rank !== null && trace.heat_tracks.length > 1 ? `rank ${rank}, ` : "";
}

export function rowName(trace: Trace, span: Span): string {
  return rankPrefix(trace, span.id) + span.track;
}
