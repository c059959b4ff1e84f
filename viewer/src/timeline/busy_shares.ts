// What the bar of the whole trace shows: how busy the devices were, or else the rings, the CPUs or the threads.
import { BIN_FIELDS, FULL_SHARE, SPAN_FIELDS } from "../data/api";
import type { Lane } from "../data/api";
import { get } from "../data/routes";
import type { Range, State } from "../state";

const BINS = 256;
const DEVICES_MAX = 8;
const LANES_MAX = 32;

/** Adds a lane's busy share of each bin to `sums`. A lane with few spans comes as those, not as bins. */
function addShares(sums: number[], { bins = [], spans = [] }: Lane, { from, to }: Range): void {
  for (let i = 0; i < bins.length; i += BIN_FIELDS) sums[i / BIN_FIELDS] += bins[i] / FULL_SHARE;
  const place = (ns: number): number => Math.min(Math.max(((ns - from) / (to - from)) * BINS, 0), BINS);
  for (let i = 0; i < spans.length; i += SPAN_FIELDS) {
    const [start, end] = [place(spans[i]), place(spans[i + 1])];
    for (let bin = Math.floor(start); bin < end; bin++)
      sums[bin] += Math.min(end, bin + 1) - Math.max(start, bin);
  }
}

/** Against the busiest bin, since most of a system's lanes are idle at any time. */
async function sharesOfLanes({ whole, trace }: State): Promise<number[]> {
  const lanes = ["ring", "cpu", "thread"]
    .map((wanted) => trace.tracks.filter(({ type }) => type === wanted))
    .find((tracks) => tracks.length)
    ?.flatMap(({ id, depths }) => depths.map((depth) => `${id}.${depth}`));
  if (!lanes) return [];
  const answer = await get("lanes", { ...whole, bins: BINS, lanes: lanes.slice(0, LANES_MAX).join() });
  const sums = new Array<number>(BINS).fill(0);
  for (const lane of answer.lanes) addShares(sums, lane, whole);
  const most = Math.max(...sums) || 1;
  return sums.map((sum) => sum / most);
}

/** From 0 to 1, for equal parts of the whole trace. */
export async function busyShares(state: State): Promise<number[]> {
  const { whole, trace } = state;
  const devices = [...new Set(trace.tracks.flatMap((track) => track.overlap_device ?? []))].slice(
    0,
    DEVICES_MAX,
  );
  if (!devices.length) return sharesOfLanes(state);
  const sums: number[] = [];
  for (const device of devices) {
    const { busy } = await get("device", { ...whole, bins: BINS, device });
    busy.forEach((share, i) => (sums[i] = (sums.at(i) ?? 0) + share / FULL_SHARE / devices.length));
  }
  return sums;
}
