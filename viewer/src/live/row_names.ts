// Rows are pinned, hidden, folded and moved by their tracks' numbers, which differ from one edition to the next.
// So those choices are carried over by the rows' names, and kept for a row that is absent for a while.
import type { Trace } from "../data/api";
import type { State } from "../state";
import { PINNED } from "../timeline/rows";

const SETS = ["folded", "pinned", "hidden", "order"] as const;

/** From each key, as timeline/rows.ts makes them, to a name that no other row has. */
function namesByKey(trace: Trace): Map<string, string> {
  const names = new Map([[PINNED, PINNED]]);
  const counts = new Map<string, number>();
  let [host, heading] = ["", ""];
  function add(key: string, ...path: string[]): void {
    const name = JSON.stringify(path);
    counts.set(name, (counts.get(name) ?? 0) + 1);
    names.set(key, `${name} ${counts.get(name)}`);
  }
  for (const { type, id, label } of trace.rows) {
    if (type === "host") add(`h${id}`, (host = label));
    if (type === "heading") add(`g${id}`, host, (heading = label));
    if (type === "heading") add(`ig${id}`, host, heading, "", "idle");
    if (type === "track") add(String(id), host, heading, label);
  }
  return names;
}

export class RowNames {
  private readonly absent = new Map<string, string[]>();

  /** From the state's trace to this one. */
  carryOver(state: State, trace: Trace): void {
    const names = namesByKey(state.trace);
    const keys = new Map([...namesByKey(trace)].map(([key, name]) => [name, key]));
    for (const set of SETS) {
      const chosen = [
        ...[...state[set]].flatMap((key) => names.get(key) ?? []),
        ...(this.absent.get(set) ?? []),
      ];
      state[set] = new Set(chosen.flatMap((name) => keys.get(name) ?? []));
      this.absent.set(
        set,
        chosen.filter((name) => !keys.has(name)),
      );
    }
  }
}
