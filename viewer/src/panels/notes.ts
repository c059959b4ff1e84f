// What was lost, repaired or in doubt when the trace was read.
import type { Note, Trace } from "../data/api";
import { make } from "../dom";
import { whole } from "../format";
import { registerPanel } from "./panel";
import { numberColumn, table } from "./table";

function warnings(trace: Trace): Note[] {
  return trace.notes.filter(({ severity }) => severity !== "info");
}

registerPanel({
  id: "notes",
  title: (trace) => (warnings(trace).length ? `Notes (${warnings(trace).length})` : "Notes"),
  create(section, { state }) {
    const rows = warnings(state.trace);
    const notes = table<Note>({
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
    section.append(rows.length ? notes : make("p", "", "Nothing was lost, repaired or in doubt."));
    return {};
  },
});
