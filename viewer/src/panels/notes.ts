// What was lost, repaired or in doubt when the trace was read, and the times in which events may be missing.
import type { Hole, Note, Trace } from "../data/api";
import { get } from "../data/routes";
import { make, named } from "../dom";
import type { Child } from "../dom";
import { duration, whole } from "../format";
import type { State } from "../state";
import { registerPanel } from "./panel";
import { numberColumn, table } from "./table";

const HOLES_SHOWN = 200;

function warnings(trace: Trace): Note[] {
  return trace.notes.filter(({ severity }) => severity !== "info");
}

function notesTable(state: State): Child {
  const rows = warnings(state.trace);
  if (!rows.length) return "";
  return table<Note>({
    id: "notes",
    state,
    rows,
    columns: [
      { title: "note", value: ({ code }) => code },
      numberColumn(
        "count",
        ({ count }) => count,
        (count) => `${whole(count)}×`,
      ),
      { title: "what happened", value: ({ message }) => message },
      { title: "remedy", value: ({ remedy }) => remedy ?? null },
    ],
  });
}

function placeOf({ tracks }: Trace, { scope, id }: Hole): string {
  if (scope === "source") return "a whole file";
  const place = tracks.findIndex((track) => (scope === "track" ? track.id : track.device) === id);
  const group = tracks
    .slice(0, place + 1)
    .filter((track) => track.group)
    .at(-1)?.group;
  return [group, scope === "track" && tracks[place]?.name].filter(Boolean).join(", ");
}

function holesTable(state: State, all: Hole[]): Child {
  const holes = all
    .map((hole) => ({
      hole,
      from: Math.max(hole.start_ns, state.whole.from),
      to: Math.min(hole.end_ns ?? Infinity, state.whole.to),
    }))
    .filter(({ from, to }) => from < to)
    .sort((a, b) => b.to - b.from - (a.to - a.from));
  if (!holes.length) return "";
  const rows = holes.slice(0, HOLES_SHOWN).map((row) => ({ ...row, place: placeOf(state.trace, row.hole) }));
  const list = table<(typeof rows)[number]>({
    id: "holes",
    state,
    rows,
    columns: [
      numberColumn("length", ({ from, to }) => to - from, duration),
      numberColumn("from", ({ from }) => from, duration),
      { title: "events may be missing in", value: ({ place }) => place },
      { title: "why", value: ({ hole }) => hole.message },
    ],
    sortedBy: "length",
    cut: rows.length < holes.length ? `the ${HOLES_SHOWN} longest, of ${whole(holes.length)}` : undefined,
    action:
      ({ from, to }) =>
      () =>
        state.frame((state.lit = { from, to })),
  });
  return named("holes", make("div", "", list));
}

registerPanel({
  id: "notes",
  title: (trace) => (warnings(trace).length ? `Notes (${warnings(trace).length})` : "Notes"),
  create: (section, { state }) => ({
    subject: () => null,
    async show() {
      const holes = state.trace.has_holes ? (await get("holes", {})).holes : [];
      const tables = [notesTable(state), holesTable(state, holes)];
      section.replaceChildren(
        ...(tables.some(Boolean) ? tables : [make("p", "", "Nothing was lost, repaired or in doubt.")]),
      );
    },
  }),
});
