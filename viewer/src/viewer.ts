// Joins the parts: a change of state redraws at once, and reaches the panels and the URL when it has settled.
import { Controls } from "./controls/controls";
import { fillToolbar, showLegend, watchToolbar } from "./controls/toolbar";
import { onNewEdition } from "./data/edition";
import { getSpan } from "./data/routes";
import type { Selection } from "./data/routes";
import { afterNextFrame, attempt, byId, coalesced, resizes, showMessage } from "./dom";
import { Errands } from "./errands";
import type { Host, Jump } from "./panels/panel";
import { Tabs } from "./panels/tabs";
import { isSameStep, PANEL_AWAY } from "./state";
import type { Range, State } from "./state";
import { followIdleCauses } from "./timeline/idle_causes";
import { showRowOf, showTimeOf } from "./timeline/jump";
import { paint } from "./timeline/paint";
import { Pointer } from "./timeline/pointer";
import { GUTTER_PX, Timeline } from "./timeline/timeline";

/** In a notebook's frame there is no URL to keep the view in. */
const HAS_ADDRESS = location.protocol !== "about:";
const SETTLE_MS = 200;

export class Viewer implements Host {
  readonly timeline: Timeline;
  readonly errands = new Errands();
  private readonly tabs: Tabs;
  private readonly pointer: Pointer;
  private frameWanted = false;
  private firstPicture?: Promise<void>;
  private settling = 0;
  private overview?: Promise<void>;
  /** While the user picks from the list, it keeps its range, though the view moves. */
  private heldList: { range: Range; view: Range } | null = null;

  constructor(readonly state: State) {
    const { scroller } = (this.timeline = new Timeline(state));
    this.tabs = new Tabs(this);
    this.pointer = new Pointer(this);
    new Controls(this, this.pointer);
    followIdleCauses(this);
    onNewEdition(() => (this.overview = undefined));
    state.onChange = () => {
      showMessage("");
      this.refresh();
    };
    scroller.onscroll = () => {
      // A scroll that the keys made has set `top` already, and leaves their row the current one.
      if (state.top !== Math.round(scroller.scrollTop)) this.pointer.takeRow();
      state.top = Math.round(scroller.scrollTop);
      this.refresh();
    };
    new ResizeObserver(() => this.refresh()).observe(scroller);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.refresh();
    window.onpopstate = () => this.readUrl();
    watchToolbar(state, () => this.tabs.current === "overview" && this.showPanel("events"));
    resizes(byId("labels-grip"), "x", (x) => {
      state.labels = Math.max(Math.round(x) + GUTTER_PX, 0);
      this.refresh();
    });
    resizes(byId("panel-grip"), "y", (y) => {
      state.height = Math.max(Math.round(innerHeight - y - byId("panel-bar").offsetHeight), PANEL_AWAY);
      this.refresh();
    });
    this.readUrl();
  }

  private readUrl(): void {
    const { state } = this;
    if (!state.fromHash(location.hash)) showMessage("The time range in this URL could not be read.");
    this.timeline.scroller.scrollTop = state.top;
    if (!location.hash) state.tab = state.trace.is_comparison ? "changes" : "overview";
    this.tabs.open(state.tab || (state.selected ? "selected" : state.measured ? "measure" : "events"));
    if (HAS_ADDRESS) history.replaceState(null, "", state.toHash());
  }

  private writeUrl(): void {
    const hash = this.state.toHash();
    if (HAS_ADDRESS && location.hash !== hash)
      history[isSameStep(location.hash, hash) ? "replaceState" : "pushState"](null, "", hash);
  }

  private listedRange(): Range {
    const { measured, search, view, whole } = this.state;
    return measured ?? (search ? whole : this.heldList?.view === view ? this.heldList.range : view);
  }

  listed(): Selection {
    return this.state.query(this.listedRange());
  }

  showPanel(id: string): void {
    this.state.tab = id;
    if (this.state.height === PANEL_AWAY) this.state.height = 0;
    this.tabs.open(id);
    this.refresh();
  }

  /** For a new edition, at once. */
  renewPanels(): void {
    this.writeUrl();
    this.tabs.renew();
    if (this.firstPicture) this.errands.update();
  }

  select(id: string): void {
    this.state.selected = id;
    if (id) this.showPanel("selected");
    this.state.onChange();
  }

  reveal(id: string, jump?: Jump): void {
    attempt(this.bringIntoSight(id, jump));
  }

  async bringIntoSight(id: string, jump: Jump = {}): Promise<void> {
    const { state, timeline } = this;
    const span = await getSpan(id);
    const range = this.listedRange();
    state.selected = span.id;
    state.tab ||= this.tabs.current; // or a reload would open the selection's
    showTimeOf(timeline, span, jump);
    this.heldList = jump.hold === "list" ? { range, view: state.view } : null;
    showRowOf(timeline, span, jump.otherEnd);
    state.onChange();
  }

  private readonly load = coalesced(async () => {
    const { state, timeline } = this;
    await timeline.load().finally(() => this.showPicture());
    this.pointer.look();
    this.search();
    if (state.trace.heat_tracks.length > 1) this.loadArrows();
    this.overview ??= timeline.loadOverview().then(
      () => this.redraw(),
      () => undefined,
    ); // a failure shows elsewhere too
    if (state.selected === (timeline.selection?.id ?? "")) return;
    timeline.selection = state.selected ? await getSpan(state.selected) : null;
    timeline.canvas.ariaLabel = timeline.selection ? `Timeline, at ${timeline.selection.name}` : "Timeline";
    this.tabs.update("selected");
    this.tabs.update("events");
    this.redraw();
  });

  /** Nothing else is asked for or built until the first picture is on the screen. */
  private showPicture(): Promise<void> {
    this.firstPicture ??= afterNextFrame().then(() => {
      performance.mark("first picture");
      this.tabs.start();
      this.errands.update();
    });
    this.redraw();
    return this.firstPicture;
  }

  private readonly loadArrows = coalesced(async () => {
    await this.timeline.loadArrows();
    this.redraw();
  });

  private readonly search = coalesced(async () => {
    while (await this.timeline.searchNextLane()) {
      byId("searching").hidden = false;
      this.redraw();
    }
    byId("searching").hidden = true;
  });

  redraw(): void {
    if (this.frameWanted || !this.firstPicture) return;
    this.frameWanted = true;
    requestAnimationFrame(() => {
      this.frameWanted = false;
      const start = performance.now();
      showLegend(paint(this.timeline));
      performance.measure("paint", { start });
    });
  }

  private refresh(): void {
    const { height } = this.state;
    byId("panels").style.height = height ? `${height}px` : "";
    byId("panels").hidden = height === PANEL_AWAY;
    byId("panel-toggle").textContent = height === PANEL_AWAY ? "▴" : "▾";
    fillToolbar(this.state);
    this.timeline.layOut();
    this.pointer.forgetIfMoved();
    this.redraw();
    this.load();
    clearTimeout(this.settling);
    this.settling = setTimeout(() => {
      this.writeUrl();
      this.tabs.update();
      if (this.firstPicture) this.errands.update();
    }, SETTLE_MS);
  }
}
