// The panels under the timeline. Each is one file that calls `registerPanel`, and index.ts gives their order.
import type { Command } from "../controls/commands";
import type { Offers } from "../data/analyses";
import type { Span, Trace } from "../data/api";
import type { Selection } from "../data/routes";
import type { Errands } from "../errands";
import { FOLLOWS } from "../state";
import type { State } from "../state";
import type { Timeline } from "../timeline/timeline";

/** What a panel may ask of the viewer. */
export interface Host {
  readonly state: State;
  readonly timeline: Timeline;
  readonly errands: Errands;
  /** Selects a span, and brings it into sight. */
  reveal(id: string, jump?: Jump): void;
  /** The same, for one who waits for it. */
  bringIntoSight(id: string, jump?: Jump): Promise<void>;
  /** Selects a span where it is, or with "" none. */
  select(id: string): void;
  /** What the list of events and the CSV are of. */
  listed(): Selection;
  showPanel(id: string): void;
  redraw(): void;
}

export interface Jump {
  /** What stays as it is: the range of the list, or the time in view if the span shows in it. */
  hold?: "list" | "view";
  /** A span that is to be in sight too, such as the other end of a link. */
  otherEnd?: Span;
}

export interface Panel {
  /** What its contents depend on, as plain data. Without this, `show` runs after every change. */
  subject?(): unknown;
  /** Runs while the panel is open, one call at a time. `signal` is aborted if the subject changes meanwhile. */
  show?(signal: AbortSignal): Promise<void> | void;
}

export interface PanelKind {
  id: string; // of its section, and the `data-tab` of its tab
  title: string | ((trace: Trace) => string);
  isOffered?(trace: Trace): boolean;
  /** Its tab comes once the trace is known to have this, which is soon after the first picture. */
  needs?(offers: Offers): boolean;
  /** Of two runs that are compared, it shows the one that is chosen beside the tabs. */
  isOfOneRun?: boolean;
  /** For the palette, beside the one that opens it. */
  commands?(host: Host): Command[];
  create(section: HTMLElement, host: Host): Panel;
}

/** While a run is followed, the last answer stays instead. Else it would be gone before it could be read. */
export function showMeanwhile(section: HTMLElement, state: State, words: HTMLElement): void {
  if (!state.choice(FOLLOWS) || !section.hasChildNodes()) section.replaceChildren(words);
}

const panelKinds: PanelKind[] = [];

export function registerPanel(kind: PanelKind): void {
  panelKinds.push(kind);
}

export function offeredPanels(trace: Trace): (PanelKind & { title: string })[] {
  return panelKinds
    .filter((kind) => kind.isOffered?.(trace) ?? true)
    .map((kind) => ({ ...kind, title: typeof kind.title === "string" ? kind.title : kind.title(trace) }));
}
