// Gives each registered panel a tab and a section, and keeps the open one up to date.
import type { Command } from "../controls/commands";
import { edition } from "../data/edition";
import { button, byId, coalesced, make } from "../dom";
import { PANEL_AWAY } from "../state";
import { press } from "./analysis";
import { getOffers, knownOffers } from "./offers";
import { offeredPanels } from "./panel";
import type { Host, Panel, PanelKind } from "./panel";

const LARGE_PANEL_SHARE = 0.6;

function hasSomething(kind: PanelKind): boolean {
  return !kind.needs || (knownOffers !== null && kind.needs(knownOffers));
}

export function panelCommands(host: Host): Command[] {
  const { state } = host;
  function resize(): void {
    const large = Math.round(innerHeight * LARGE_PANEL_SHARE);
    state.height = state.height >= large ? 0 : large;
  }
  return [
    ...offeredPanels(state.trace).flatMap((kind) => [
      { title: `Open ${kind.title}`, applies: () => hasSomething(kind), run: () => host.showPanel(kind.id) },
      ...(kind.commands?.(host) ?? []),
    ]),
    {
      title: "Analyse the other run",
      applies: () => state.trace.is_comparison,
      run: () => state.choose("run", state.run === "a" ? "b" : ""),
    },
    { title: "Make the panel large, or small again", keys: ["L"], button: "panel-size", run: resize },
    {
      title: "Put the panel away, or bring it back",
      keys: ["Q"],
      button: "panel-toggle",
      run: () => void (state.height = state.height === PANEL_AWAY ? 0 : PANEL_AWAY),
    },
  ];
}

class Tab {
  readonly section = make("section", "");
  readonly handle: HTMLElement;
  private readonly panel: Panel;
  private shown?: string;
  private running?: { subject: string; stop: AbortController };

  constructor(
    readonly kind: PanelKind & { title: string },
    private readonly host: Host,
  ) {
    this.handle = button(kind.title, () => host.showPanel(kind.id));
    this.handle.dataset.tab = this.section.id = kind.id;
    byId("tabs").append(this.handle);
    byId("panels").append(this.section);
    this.panel = kind.create(this.section, host);
  }

  private get subject(): string {
    const { state } = this.host;
    return JSON.stringify([
      this.panel.subject?.(),
      state.choicesRead,
      edition,
      this.kind.isOfOneRun && state.run,
    ]);
  }

  private readonly show = coalesced(async () => {
    const { subject, panel } = this;
    if (this.section.hidden || (panel.subject && subject === this.shown)) return;
    const { stop } = (this.running = { subject, stop: new AbortController() });
    this.shown = undefined;
    try {
      await panel.show?.(stop.signal);
      this.shown = subject;
    } catch (error) {
      if (!stop.signal.aborted) throw error;
    }
  });

  update(): void {
    if (this.running?.subject !== this.subject) this.running?.stop.abort();
    this.show();
  }
}

export class Tabs {
  private readonly tabs: Tab[];
  private hasStarted = false;

  constructor(private readonly host: Host) {
    this.tabs = offeredPanels(host.state.trace).map((kind) => new Tab(kind, host));
    for (const each of byId("runs").querySelectorAll("button"))
      each.onclick = () => host.state.choose("run", each.value === "b" ? "b" : "");
  }

  get current(): string {
    return this.tabs.find(({ section }) => !section.hidden)?.section.id ?? "";
  }

  /** The first, if there is none of this id. */
  open(wanted: string): void {
    const { id } = (this.tabs.find(({ section }) => section.id === wanted) ?? this.tabs[0]).section;
    for (const { handle, section } of this.tabs) {
      handle.classList.toggle("current", section.id === id);
      section.hidden = section.id !== id;
    }
    this.showHandles();
    this.update();
  }

  /** Panels are filled only from now on, so that the first picture waits for none. */
  start(): void {
    this.hasStarted = true;
    this.update();
    getOffers().then(
      () => this.showHandles(),
      () => undefined,
    ); // a failure shows elsewhere too
  }

  /** One that a URL opens has its tab in any case. */
  private showHandles(): void {
    for (const { handle, section, kind } of this.tabs) handle.hidden = section.hidden && !hasSomething(kind);
  }

  /** A new edition may offer other panels, as when a job's ranks have started. The URL has all that is chosen. */
  renew(): void {
    const kinds = offeredPanels(this.host.state.trace);
    if (kinds.map(({ id }) => id).join() !== this.tabs.map(({ section }) => section.id).join())
      return location.reload();
    kinds.forEach(({ title }, i) => (this.tabs[i].handle.textContent = title));
    if (this.hasStarted) this.start();
  }

  /** Of one panel, or of all. */
  update(id?: string): void {
    const { run } = this.host.state;
    byId("runs").hidden = !run || !this.tabs.some(({ section, kind }) => !section.hidden && kind.isOfOneRun);
    press(byId("runs"), run ?? "");
    if (!this.hasStarted) return;
    for (const tab of this.tabs) if (!id || tab.section.id === id) tab.update();
  }
}
