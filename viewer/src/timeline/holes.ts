// The stretches in which events may be missing. They are hatched, so that an empty row there does not read as idle.
import type { Hole, Track } from "../data/api";
import { trackNamed } from "../data/places";
import type { Scene } from "./paint";
import { TRACK_GAP } from "./rows";
import type { Row } from "./rows";
import type { Timeline } from "./timeline";

const HATCH_PX = 9;

export function holesByPlace(holes: Hole[]): Map<string, Hole[]> {
  const places = new Map<string, Hole[]>();
  for (const hole of holes) {
    const place = `${hole.scope} ${hole.id}`;
    if (!places.get(place)?.push(hole)) places.set(place, [hole]);
  }
  return places;
}

function trackOfRow({ state }: Timeline, { type, source }: Row): Track | undefined {
  if (type === "overlap")
    return state.trace.tracks.find(
      (track) => (track.type === "ring" ? track.device : track.overlap_device) === Number(source),
    );
  return type === "lane" ? trackNamed(state.trace, source) : undefined;
}

/** A track has its own holes, its device's and its file's. */
function holesOf(timeline: Timeline, row: Row): Hole[][] {
  const track = timeline.holes?.size ? trackOfRow(timeline, row) : undefined;
  const places = track ? [`source ${track.source}`, `device ${track.device}`, `track ${track.id}`] : [];
  return places.map((place) => timeline.holes?.get(place)).filter((holes) => holes !== undefined);
}

export function holeAt(timeline: Timeline, row: Row, time: number): Hole | undefined {
  return holesOf(timeline, row)
    .flat()
    .find(({ start_ns, end_ns }) => start_ns <= time && time < (end_ns ?? timeline.state.whole.to));
}

/** Left and right edges in whole pixels, with those that touch joined. */
function stripes({ x, left, right, state }: Scene, holes: Hole[]): [number, number][] {
  const joined: [number, number][] = [];
  for (const { start_ns, end_ns } of holes) {
    const [from, to] = [Math.max(x(start_ns), left), Math.min(x(end_ns ?? state.whole.to), right)];
    if (from >= to) continue;
    const last = joined.at(-1);
    if (last && from >= last[0] && from <= last[1]) last[1] = Math.max(last[1], Math.ceil(to));
    else joined.push([Math.floor(from), Math.ceil(to)]);
  }
  return joined;
}

export function paintHoles(scene: Scene, rows: Row[]): void {
  const { context, timeline, theme, left, right, height } = scene;
  const known = new Map<Hole[], [number, number][]>();
  const boxes = rows.flatMap((row) =>
    holesOf(timeline, row).flatMap((holes) => {
      if (!known.has(holes)) known.set(holes, stripes(scene, holes));
      return (known.get(holes) ?? []).map(([from, to]) => ({ from, to, row }));
    }),
  );
  if (!boxes.length) return;
  scene.key.set("hatched: events may be missing", "");
  context.save();
  context.beginPath();
  for (const { from, to, row } of boxes)
    context.rect(from, timeline.topOf(row), to - from, row.height + TRACK_GAP);
  context.clip();
  context.fillStyle = context.strokeStyle = theme.faint;
  context.globalAlpha = 0.1;
  context.fillRect(left, 0, right - left, height);
  context.globalAlpha = 0.25;
  context.beginPath();
  for (let x = left; x < right + height; x += HATCH_PX) {
    context.moveTo(x, 0);
    context.lineTo(x - height, height);
  }
  context.stroke();
  context.restore();
}
