// The panels' routes in a saved report. The panels ask only for its whole range, and say so.
import type { StoredPanels } from "../analyses";
import type { Query, Route } from "../routes";

function refuse(what: string): never {
  throw new Error(`${what} needs gpuline view; a report does not hold it.`);
}

export function panelAnswers(stored: () => StoredPanels): Partial<Record<Route, (query: Query) => unknown>> {
  return {
    "panel/offers": () => stored().offers,
    "panel/origin": () => refuse("A span's operator, stack and source line"),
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
