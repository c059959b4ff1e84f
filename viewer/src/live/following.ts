// Follows the end of a run that is still going, until the user moves. The page then stays on the edition that it
// has, so nothing changes under the pointer.
import { describeTrace } from "../controls/toolbar";
import type { Trace } from "../data/api";
import { allAnswered, edition, useEdition } from "../data/edition";
import type { Edition } from "../data/edition";
import { get } from "../data/routes";
import { afterNextFrame, button, byId, coalesced, make, named } from "../dom";
import { FOLLOWS } from "../state";
import type { Range } from "../state";
import type { Viewer } from "../viewer";
import { RowNames } from "./row_names";

/** The rest is also as long as the reading took, which leaves the program at least half of a core. */
const REST_MIN_MS = 400;
/** These name spans of one edition. */
const OF_ONE_EDITION = { selected: "", kept: "", sql: "", lit: null };

function traceOf({ trace, from_ns, to_ns }: Edition): Trace {
  const isCut = from_ns > 0;
  return { ...trace, start_ns: from_ns, end_ns: to_ns, excerpt_of_ns: isCut ? trace.end_ns : undefined };
}

function widthOf({ from, to }: Range): number {
  return to - from;
}

export interface Opening {
  trace: Trace;
  follows: boolean;
  isGoing: boolean;
}

/** `first` is the run as it was when gpuline view started. A URL with a view of its own is not followed. */
export async function openRun(first: Trace): Promise<Opening> {
  const fields = new URLSearchParams(location.hash.slice(1));
  if (!fields.has("view") && first.run !== "followed") return { trace: first, follows: false, isGoing: true };
  const follows = !fields.has("view") || fields.has(`_${FOLLOWS}`);
  const latest = await get("edition", { whole: Number(!follows), drop: 0 });
  useEdition(latest.number);
  return { trace: traceOf(latest), follows: follows && latest.is_going, isGoing: latest.is_going };
}

export class Follower {
  private readonly toggle = named(
    "follow",
    button("", () => (this.follows ? this.stop() : this.start())),
  );
  private readonly wholeButton = named(
    "read-whole",
    button("Read the whole run", () => this.readWhole()),
  );
  private readonly controls = named("live", make("span", "", this.toggle, this.wholeButton));
  private readonly rowNames = new RowNames();
  private followed: Range; // the view, as it was last set from here
  private width?: number; // if the user has chosen one
  private wantsWhole = false;
  private spare = 0; // an edition that the server may let go

  constructor(
    private readonly viewer: Viewer,
    { follows, isGoing }: Opening,
  ) {
    const { state } = viewer;
    const { onChange } = state;
    if (isGoing) Object.assign(state, OF_ONE_EDITION); // the URL may be from another
    this.followed = state.view;
    this.wholeButton.title =
      "Read all that has been recorded until now, which takes longer the longer the run is";
    byId("chips").before(this.controls);
    this.controls.hidden = !isGoing;
    byId("panels").addEventListener("pointerdown", () => this.stop());
    byId("panels").addEventListener("keydown", () => this.stop());
    state.onChange = () => {
      if (this.follows && this.hasMoved) state.choose(FOLLOWS, "");
      this.showControls();
      onChange();
    };
    state.choose(FOLLOWS, follows ? "1" : "");
    this.work();
  }

  private get follows(): boolean {
    return this.viewer.state.choice(FOLLOWS) !== "";
  }

  private get hasMoved(): boolean {
    const { view, selected, measured, lit, sql } = this.viewer.state;
    return view !== this.followed || Boolean(selected || measured || lit || sql);
  }

  private showControls(): void {
    this.toggle.textContent = this.follows ? "Following the run" : "Follow the run";
    this.toggle.title = this.follows ? "Stop here" : "Go to the end, and stay there";
    this.toggle.ariaPressed = String(this.follows);
    this.wholeButton.disabled = this.toggle.disabled = this.wantsWhole;
  }

  private start(): void {
    const { state } = this.viewer;
    if (Math.abs(widthOf(state.view) - widthOf(this.followed)) > 1) this.width = widthOf(state.view);
    this.followed = state.view;
    Object.assign(state, OF_ONE_EDITION, { measured: null }).choose(FOLLOWS, "1");
    this.work();
  }

  private stop(): void {
    if (this.follows) this.viewer.state.choose(FOLLOWS, "");
  }

  private readWhole(): void {
    this.wantsWhole = true;
    this.viewer.state.choose(FOLLOWS, "");
    this.work();
  }

  private readonly work = coalesced(async () => {
    try {
      while (this.follows || this.wantsWhole) {
        const start = performance.now();
        await this.renew(this.wantsWhole);
        const restMs = Math.max(performance.now() - start, REST_MIN_MS);
        if (this.follows) await new Promise((resolve) => setTimeout(resolve, restMs));
      }
    } catch (error) {
      this.wantsWhole = false;
      this.viewer.state.choose(FOLLOWS, "");
      throw error;
    }
  });

  private async renew(isWhole: boolean): Promise<void> {
    const { state } = this.viewer;
    await allAnswered();
    const latest = await get("edition", { whole: Number(isWhole), drop: this.spare });
    await allAnswered();
    const isWanted = isWhole || this.follows;
    this.spare = isWanted ? edition : latest.number;
    if (!isWanted) return;
    const trace = traceOf(latest);
    this.rowNames.carryOver(state, trace);
    Object.assign(state, OF_ONE_EDITION, { trace });
    useEdition(latest.number);
    if (isWhole) this.wantsWhole = false;
    else this.goToEnd(latest);
    describeTrace(trace);
    this.controls.hidden = !latest.is_going;

    await this.show(latest);
  }

  /** The old picture stays until the new one has come. A panel takes no click while it has the old spans. */
  private async show({ is_going }: Edition): Promise<void> {
    const { state, timeline } = this.viewer;
    byId("panels").classList.add("outdated");
    try {
      timeline.layOut();
      await timeline.load();
      state.choose(FOLLOWS, this.follows && is_going ? "1" : "");
      this.viewer.renewPanels();
      void afterNextFrame().then(() => performance.mark("new edition"));
    } finally {
      void allAnswered().then(() => byId("panels").classList.remove("outdated"));
    }
  }

  private goToEnd({ from_ns, to_ns, is_going, trace }: Edition): void {
    const { state } = this.viewer;
    const width = this.width ?? (is_going ? trace.view_to_ns - trace.view_from_ns : widthOf(state.view));
    state.view = this.followed = { from: Math.max(to_ns - width, from_ns), to: to_ns };
  }
}
