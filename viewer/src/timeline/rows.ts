// Where each row lies. The server plans which rows there are (src/view/rows.h); this folds, pins, hides and moves
// them as the user has asked, and gives them their heights.
import { laneOf } from "../data/api";
import type { PlannedRow, Trace, Track } from "../data/api";
import { rankPrefix } from "../data/places";
import { counted } from "../format";
import type { State } from "../state";
import { GRAPH_HEIGHT } from "./graph";
import { rowKinds } from "./row_kind";

export interface Row {
  type: string; // "host", "heading", "idle", or a registered kind
  key: string; // what folding, pinning and hiding go by
  group?: string; // the key of its heading
  label: string;
  source: string; // a lane's TRACK.DEPTH, a device, or a plot
  unit?: string | null; // of a counter
  foldable: boolean;
  isFixed: boolean; // it is pinned or added, and so asks to stay in sight
  top: number;
  height: number;
}

interface Heading {
  key: string;
  label: string;
}

interface TrackRow extends Heading {
  track: Track;
  onRequest: boolean;
  isIdle: boolean;
}

interface Group extends Heading {
  host?: Heading & { place: number };
  hostName: string; // also where hosts have no rows
  tracks: TrackRow[];
  overlap?: PlannedRow;
}

export const HEADING_HEIGHT = 22;
const HEIGHTS = { heading: HEADING_HEIGHT, nested: 16, overlap: 20 };
const TRACK_HEIGHTS: Record<string, number | undefined> = {
  stream: 22,
  ring: 22,
  queue: 12,
  counter: GRAPH_HEIGHT,
};
export const TRACK_GAP = 3;
export const PINNED = "pinned";

/** The plan, which is a flat list, as groups. */
function plannedGroups(trace: Trace): Group[] {
  const tracks = new Map(trace.tracks.map((track) => [track.id, track]));
  const groups: Group[] = [];
  const idle = new Set(trace.idle_tracks);
  let host: Group["host"];
  trace.rows.forEach((row, place) => {
    const { type, id, label } = row;
    const [group, track] = [groups[groups.length - 1], tracks.get(id)];
    if (type === "host") host = { key: `h${id}`, label, place };
    else if (type === "heading")
      groups.push({ key: `g${id}`, label, host, hostName: track?.host ?? "", tracks: [] });
    else if (type === "overlap") group.overlap = row;
    else if (track)
      group.tracks.push({ key: String(id), label, track, onRequest: row.on_request, isIdle: idle.has(id) });
  });
  return groups;
}

export function trackOf(spanId: string): string {
  return spanId.split(".")[0];
}

export function isPinned(state: State, key: string): boolean {
  return state.pinned.has(key) || state.kept === key;
}

function idleKey(group: Group): string {
  return `i${group.key}`;
}

/** Idle threads start folded, so for them the set names what has been opened. */
export function isFolded(state: State, key: string): boolean {
  return state.folded.has(key) !== key.startsWith("i");
}

function isIdleThread(row: TrackRow): boolean {
  return row.isIdle && row.track.type === "thread";
}

/** The rows of a group that fold under one line. A single lane would save nothing. */
function idleRows(state: State, group: Group): TrackRow[] {
  const idle = group.key === PINNED || state.rows ? [] : group.tracks.filter(isIdleThread);
  return idle.length > 1 || idle[0]?.track.depths.length > 1 ? idle : [];
}

/** Undoes whatever folds or hides a span's lane. */
export function uncover(state: State, spanId: string): void {
  const key = trackOf(spanId);
  const group = plannedGroups(state.trace).find(({ tracks }) => tracks.some((row) => row.key === key));
  const row = group?.tracks.find((each) => each.key === key);
  if (!group || !row) return;
  state.hidden.delete(key);
  if (laneOf(spanId) !== `${key}.${row.track.depths[0]}`) state.folded.delete(key);
  for (const above of isPinned(state, key) ? [PINNED] : [group.key, group.host?.key ?? ""]) {
    state.folded.delete(above);
    state.hidden.delete(above);
  }
  if (!isPinned(state, key) && idleRows(state, group).includes(row)) state.folded.add(idleKey(group));
}

function groupsOf(state: State): Group[] {
  const planned = plannedGroups(state.trace);
  const filter = state.rows.toLowerCase();
  const isWanted = (group: Group, row: TrackRow): boolean =>
    (!row.onRequest || filter !== "") &&
    `${group.hostName} ${group.label} ${row.label}`.toLowerCase().includes(filter);
  const isShown = (group: Group, row: TrackRow): boolean =>
    !isPinned(state, row.key) &&
    !state.hidden.has(row.key) &&
    (row.key === trackOf(state.selected) || isWanted(group, row));
  const pinned: Group = {
    key: PINNED,
    label: "Pinned",
    hostName: "",
    tracks: planned.flatMap((group) =>
      group.tracks
        .filter((row) => isPinned(state, row.key) && !state.hidden.has(row.key))
        .map((row) => ({ ...row, label: rankPrefix(state.trace, row.key) + row.label })),
    ),
  };
  const others = planned
    .filter((group) => !group.host || !state.hidden.has(group.host.key))
    .map((group) => ({ ...group, tracks: group.tracks.filter((row) => isShown(group, row)) }));

  const places = new Map([...state.order].map((key, place) => [key, place]));
  const byPlace = (a: Heading, b: Heading): number =>
    (places.get(a.key) ?? places.size) - (places.get(b.key) ?? places.size);
  // A group with nothing to show in the first view leaves the room to those that have.
  const idle = new Set(planned.filter(({ tracks }) => tracks.every((row) => row.isIdle)).map(({ key }) => key));
  const byIdleness = (a: Heading, b: Heading): number => Number(idle.has(a.key)) - Number(idle.has(b.key));
  others.sort((a, b) => (a.host?.place ?? 0) - (b.host?.place ?? 0) || byPlace(a, b) || byIdleness(a, b));
  const groups = [pinned, ...others].filter((group) => group.tracks.length && !state.hidden.has(group.key));
  for (const group of groups) group.tracks.sort(byPlace);
  return groups;
}

/** The keys among which a row can move: the groups, or the tracks of its group that are folded with it. */
export function familyOf(state: State, key: string): string[] {
  const groups = groupsOf(state);
  const families = groups.flatMap((group) => {
    const idle = new Set(idleRows(state, group));
    return [[...idle], group.tracks.filter((row) => !idle.has(row))];
  });
  const host = groups.find((group) => group.key === key)?.host;
  return (
    [groups.filter((group) => group.key !== PINNED && group.host === host), ...families]
      .map((rows) => rows.map((row) => row.key))
      .find((keys) => keys.includes(key)) ?? []
  );
}

/** Folds every thread to its outermost spans, or unfolds them all if that is how they are. */
export function toggleThreads(state: State): void {
  const keys = state.trace.tracks.filter(({ depths }) => depths.length > 1).map(({ id }) => String(id));
  const areFolded = keys.every((key) => state.folded.has(key));
  for (const key of keys) state.folded[areFolded ? "delete" : "add"](key);
}

export function moveRow(state: State, key: string, by: number): void {
  const keys = familyOf(state, key);
  const place = keys.indexOf(key);
  if (keys[place + by] === undefined) return;
  keys.splice(place + by, 0, ...keys.splice(place, 1));
  for (const each of keys) state.order.delete(each);
  for (const each of keys) state.order.add(each);
}

export function layOut(state: State): Row[] {
  const rows: Row[] = [];
  let top = 0;
  let groupKey: string | undefined;
  function add(row: Omit<Row, "top" | "isFixed">): void {
    rows.push({ ...row, group: groupKey, isFixed: groupKey === undefined || groupKey === PINNED, top });
    top += row.height;
  }
  function addHeading(type: "host" | "heading", { key, label }: Heading): void {
    groupKey = key;
    add({ type, key, label, source: "", foldable: true, height: HEIGHTS.heading });
  }
  function addTrack({ key, label, track }: TrackRow): void {
    const height = TRACK_HEIGHTS[track.type] ?? HEIGHTS.nested;
    track.depths.slice(0, state.folded.has(key) ? 1 : undefined).forEach((depth, i) => {
      const [source, foldable] = [`${key}.${depth}`, i === 0 && track.depths.length > 1];
      add({ type: "lane", key, label: i ? "" : label, source, unit: track.unit, foldable, height });
    });
    for (const [type, kind] of rowKinds)
      for (const row of kind.rowsUnder?.(state, track.id) ?? [])
        add({ ...row, type, key: "", foldable: false });
    top += TRACK_GAP;
  }
  function addOverlap({ id, label }: PlannedRow): void {
    add({ type: "overlap", key: "", label, source: String(id), foldable: false, height: HEIGHTS.overlap });
    top += TRACK_GAP;
  }
  function addIdle(key: string, idle: TrackRow[]): void {
    const label = `${counted(idle.length, "thread")} idle in the first view`;
    add({ type: "idle", key, label, source: "", foldable: true, height: HEIGHTS.overlap });
    if (!isFolded(state, key)) idle.forEach(addTrack);
  }

  for (const [type, kind] of rowKinds)
    for (const row of kind.ownRows?.(state) ?? []) add({ ...row, type, key: "", foldable: false });
  let lastHost: Heading | undefined;
  for (const group of groupsOf(state)) {
    const { host, tracks, overlap } = group;
    if (host && host !== lastHost) addHeading("host", host);
    lastHost = host;
    if (host && state.folded.has(host.key)) continue;
    addHeading("heading", group);
    if (state.folded.has(group.key)) continue;
    top += TRACK_GAP;
    // The strip stays under the streams, wherever those are moved, or else under the rings.
    const aboveStrip = tracks.filter(({ track }) => track.overlap_device !== null).at(-1) ?? tracks.at(-1);
    const idle = new Set(idleRows(state, group));
    for (const row of tracks) {
      if (!idle.has(row)) addTrack(row);
      if (overlap && row === aboveStrip) addOverlap(overlap);
    }
    if (idle.size) addIdle(idleKey(group), [...idle]);
  }
  return rows;
}

/** What stays the same of a row when the rows are laid out anew. */
export function identityOf(row: Row): string {
  return `${row.type} ${row.key} ${row.source}`;
}

export function isHeading(row: Row): boolean {
  return row.type === "heading" || row.type === "host";
}

export function rowsBetween(rows: Row[], top: number, bottom: number): Row[] {
  return rows.filter((row) => row.top + row.height > top && row.top <= bottom);
}

export function canHide(row: Row): boolean {
  return row.type === "lane" || (isHeading(row) && row.key !== PINNED);
}
