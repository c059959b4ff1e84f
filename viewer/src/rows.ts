// Which rows there are, and where each lies.
import type { Track } from "./api";
import type { State } from "./state";

export interface Row {
  type: "host" | "heading" | "lane" | "overlap" | "plot";
  key: string; // what folding, pinning and hiding go by
  label: string;
  source: string; // a lane's TRACK.DEPTH, a device, or a plot
  foldable: boolean;
  top: number;
  height: number;
}

interface Group {
  key: string;
  name: string;
  host: string;
  tracks: Track[];
}

const HEIGHTS = { heading: 22, nested: 16, overlap: 20, plot: 40 };
const TRACK_HEIGHTS: Record<string, number | undefined> = { stream: 22, ring: 22, queue: 12, counter: 32 };
const TRACK_GAP = 3;

/** A system has hundreds of processes that did nothing of note; they go last. */
function onlyRan(group: Group): number {
  return Number(group.tracks.every((track) => track.type === "running"));
}

/** Each host's key, in the order of their first rows; none if there is only one host. */
function hostKeys(state: State): Map<string, string> {
  const keys = new Map<string, string>();
  for (const { host, id } of state.trace.tracks)
    if (host !== undefined && !keys.has(host)) keys.set(host, `h${id}`);
  if (keys.size === 1) keys.clear();
  return keys;
}

function groupsOf(state: State): Group[] {
  const pinned: Group = { key: "pinned", name: "Pinned", host: "", tracks: [] };
  const groups = [pinned];
  const filter = state.rows.toLowerCase();
  for (const track of state.trace.tracks) {
    if (track.group !== undefined)
      groups.push({ key: `g${track.id}`, name: track.group, host: track.host ?? "", tracks: [] });
    const group = groups[groups.length - 1];
    if (state.pinned.has(String(track.id))) pinned.tracks.push(track);
    else if (
      !state.hidden.has(String(track.id)) &&
      (track.type !== "events" || filter) &&
      `${group.host} ${group.name} ${track.name}`.toLowerCase().includes(filter)
    )
      group.tracks.push(track);
  }
  const places = new Map([...state.order].map((key, place) => [key, place]));
  const byPlace = (a: string, b: string): number =>
    (places.get(a) ?? places.size) - (places.get(b) ?? places.size);
  for (const group of groups) group.tracks.sort((a, b) => byPlace(String(a.id), String(b.id)));
  const hosts = hostKeys(state);
  const hostPlaces = new Map([...hosts.keys()].map((host, place) => [host, place]));
  const byHost = (a: Group, b: Group): number => (hostPlaces.get(a.host) ?? 0) - (hostPlaces.get(b.host) ?? 0);
  const shown = groups.slice(1).filter((group) => !state.hidden.has(hosts.get(group.host) ?? "no host"));
  const ordered = [
    pinned,
    ...shown.sort((a, b) => byHost(a, b) || byPlace(a.key, b.key) || onlyRan(a) - onlyRan(b)),
  ];
  return ordered.filter((group) => group.tracks.length && !state.hidden.has(group.key));
}

/** Moves a group among the groups, or a track within its group. */
export function moveRow(state: State, key: string, by: number): void {
  const groups = groupsOf(state);
  const families = [
    groups.map((group) => group.key),
    ...groups.map((group) => group.tracks.map((track) => String(track.id))),
  ];
  const keys = families.find((family) => family.includes(key)) ?? [];
  const place = keys.indexOf(key);
  if (keys[place + by] === undefined) return;
  [keys[place], keys[place + by]] = [keys[place + by], key];
  for (const each of keys) state.order.delete(each);
  for (const each of keys) state.order.add(each);
}

export function layOut(state: State): Row[] {
  const rows: Row[] = [];
  let top = 0;
  function add(row: Omit<Row, "top">): void {
    rows.push({ ...row, top });
    top += row.height;
  }
  function addTrack(track: Track): void {
    const key = String(track.id);
    const height = TRACK_HEIGHTS[track.type] ?? HEIGHTS.nested;
    track.depths.slice(0, state.folded.has(key) ? 1 : undefined).forEach((depth, i) => {
      const foldable = i === 0 && track.depths.length > 1;
      add({ type: "lane", key, label: i ? "" : track.name, source: `${key}.${depth}`, foldable, height });
    });
    top += TRACK_GAP;
  }
  for (const plot of state.plots.split("\n").filter(Boolean))
    add({
      type: "plot",
      key: "",
      label: `× ${plot.replace("\t", ": ")}`,
      source: plot,
      foldable: false,
      height: HEIGHTS.plot,
    });
  const hosts = hostKeys(state);
  let lastHost: string | undefined;
  for (const { key, name, host, tracks } of groupsOf(state)) {
    const hostKey = key === "pinned" ? undefined : hosts.get(host);
    if (hostKey && hostKey !== lastHost)
      add({
        type: "host",
        key: hostKey,
        label: host || "unknown host",
        source: "",
        foldable: true,
        height: HEIGHTS.heading,
      });
    lastHost = hostKey;
    if (hostKey && state.folded.has(hostKey)) continue;
    add({ type: "heading", key, label: name, source: "", foldable: true, height: HEIGHTS.heading });
    if (state.folded.has(key)) continue;
    top += TRACK_GAP;
    tracks.forEach((track, i) => {
      addTrack(track);
      const device = track.overlap_device;
      if (key === "pinned" || device === null || tracks[i + 1]?.overlap_device === device) return;
      add({
        type: "overlap",
        key: "",
        label: "busy, and overlap",
        source: String(device),
        foldable: false,
        height: HEIGHTS.overlap,
      });
      top += TRACK_GAP;
    });
  }
  return rows;
}

export function isHeading(row: Row): boolean {
  return row.type === "heading" || row.type === "host";
}

export function rowsBetween(rows: Row[], top: number, bottom: number): Row[] {
  return rows.filter((row) => row.top + row.height > top && row.top <= bottom);
}

export function laneOf(spanId: string): string {
  return spanId.slice(0, spanId.lastIndexOf("."));
}
