// The panels' routes in a saved report. The panels ask only for its whole range, and say so.
import { OPERATION_PLACES } from "../analyses";
import type { StoredOrigins, StoredPanels } from "../analyses";
import type { Query, Route } from "../routes";

function refuse(what: string): never {
  throw new Error(`${what} needs gpuline view; a report does not hold it.`);
}

function originOf({ operations, shared }: StoredOrigins, id: string): unknown {
  const { operation, around, stack } = operations.find((each) => each.id === id) ?? refuse("This span's stack");
  const valueOf = (index: number | null): unknown => (index === null ? null : shared[index]);
  const places = OPERATION_PLACES.map((key) => [key, valueOf(operation[key])] as const);
  return {
    operation: { ...operation, ...Object.fromEntries(places) },
    around: around.map(valueOf),
    stack: valueOf(stack),
  };
}

export function panelAnswers(stored: () => StoredPanels): Partial<Record<Route, (query: Query) => unknown>> {
  return {
    "panel/offers": () => stored().offers,
    "panel/origin": ({ id }) => originOf(stored().origins, String(id)),
    "panel/ops": ({ by, peak }) => (peak ? refuse("Another peak") : stored().ops[by]),
    "panel/flame": ({ weight, id, every }) => {
      if (id) refuse("The flame graph of one span");
      if (every) refuse("A flame graph with every frame");
      return stored().flame[weight];
    },
    "panel/tree": () => stored().tree,
    "panel/memory": () => stored().memory,
    "panel/collectives": () => stored().collectives,
  };
}
