// What differs between two runs, as `diff` gives it. A name's row lights its spans in both.
import type { Change, Diff } from "../data/api";
import { get } from "../data/routes";
import { make } from "../dom";
import { duration, whole } from "../format";
import { literal } from "../state";
import type { State } from "../state";
import { registerPanel } from "./panel";
import { numberColumn, table } from "./table";
import type { Column } from "./table";

/** As src/cli/view.c has it. */
const CHANGES_SHOWN = 100;

function showDiff(section: HTMLElement, state: State, diff: Diff): void {
  const columns: Column<Change>[] = [
    numberColumn("run A", (row) => row.a_ns, duration),
    numberColumn("run B", (row) => row.b_ns, duration),
    numberColumn(
      "change",
      (row) => row.change_ns,
      (ns) => `${ns > 0 ? "+" : ""}${duration(ns)}`,
    ),
    { title: "is", value: (row) => row.verdict },
    { title: "kind", value: (row) => row.kind },
    { title: `in a ${diff.per}`, value: (row) => row.name },
  ];
  const counts: Column<Change> = {
    title: "count",
    value: (row) => Number(row.b_count) - Number(row.a_count),
    cell: ({ a_count: a = 0, b_count: b = 0 }) => (a === b ? whole(a) : `${whole(a)} to ${whole(b)}`),
  };
  function light(search: string, kind: string): void {
    Object.assign(state, { search, regex: search && "1", kind });
    state.setView(state.whole.from, state.whole.to);
  }
  const totals = table({
    id: "diff-totals",
    state,
    columns,
    rows: [...diff.totals, ...diff.causes],
    action: () => () => light("", ""),
  });
  const names = table({
    id: "diff-names",
    state,
    columns: [...columns.slice(0, -2), counts, ...columns.slice(-2)],
    rows: diff.names,
    cut: diff.names.length < CHANGES_SHOWN ? undefined : `the ${CHANGES_SHOWN} names that changed most`,
    action: (row) => () => light(`^${literal(row.name)}$`, row.kind === "label" ? "region" : row.kind),
  });
  section.replaceChildren(make("div", "", totals), make("div", "", names));
}

registerPanel({
  id: "changes",
  title: "Changes",
  isOffered: (trace) => trace.is_comparison,
  create: (section, { state }) => ({
    subject: () => null,
    async show() {
      const diff = await get("diff", {});
      if (diff) showDiff(section, state, diff);
    },
  }),
});
