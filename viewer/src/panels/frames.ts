// Frames: their rate, a graph of their times, the worst of them, and their costliest passes. The chosen frame is
// the range that is lit on the timeline, so the URL holds it, and Esc lets go of it.
import type { Command } from "../controls/commands";
import type { Frame, FrameRate, Frames, Pass, Series } from "../data/frames";
import { get, getSpan, isReport, remembering } from "../data/routes";
import { button, make, named } from "../dom";
import type { Child } from "../dom";
import { counted, duration, percent, shortName, whole } from "../format";
import { literal } from "../state";
import type { Range, State } from "../state";
import { FrameChoices, markerNamed } from "./frame_choices";
import type { Key } from "./frame_choices";
import { FrameGraph, frameWords, lengthOf, startText } from "./frame_graph";
import { registerPanel } from "./panel";
import type { Host, Panel } from "./panel";
import { numberColumn, table } from "./table";

const WORST_MAX = 200;

/** A frame with no end is a moment. */
function rangeOf({ start_ns, end_ns }: Frame): Range {
  return { from: start_ns, to: Math.max(end_ns, start_ns + 1) };
}

function rateWords({ fps, low_1_fps, low_01_fps, jitter_ns, stutters }: FrameRate): string[] {
  const rates = Object.entries({ fps, "at the 1% low": low_1_fps, "at the 0.1% low": low_01_fps });
  return [
    ...rates.flatMap(([words, rate]) => (rate === null ? [] : `${rate.toFixed(1)} ${words}`)),
    jitter_ns === null ? "" : `jitter ${duration(jitter_ns)}`,
    stutters === null ? "" : counted(stutters, "stutter"),
  ].filter(Boolean);
}

function figuresOf(series: Series, { vblanks }: Frames): HTMLElement[] {
  const counts = [
    `${counted(series.frames, "frame")}, median ${duration(series.median_ns)}`,
    `${whole(series.late)} ${series.late_after_ns === null ? "janky" : `over ${duration(series.late_after_ns)}`}`,
    series.missed_vblanks === null ? "" : `${counted(series.missed_vblanks, "vblank")} missed`,
    vblanks === null ? "no vblanks were recorded" : "",
    series.frames_left_out ? `${whole(series.frames_left_out)} left out, as events are missing there` : "",
  ].filter(Boolean);
  const [rate, shown] = [rateWords(series), series.shown ? rateWords(series.shown) : []];
  return [
    named(
      "frame-rate",
      make(
        "p",
        "",
        make("b", "", rate.join(" · ")),
        shown.length ? `; on the display, ${shown.join(" · ")}` : "",
      ),
    ),
    named("frame-counts", make("p", "", counts.join(" · "))),
    named("frame-limit", make("p", "", series.limit_message ?? "")),
  ];
}

function passesTable(state: State, { passes, pass_names }: Series): Child {
  if (!passes.length) return "";
  const search = ({ name }: Pass): void =>
    Object.assign(state, { search: `^${literal(name)}$`, regex: "1" }).onChange();
  const options = { id: "passes", state, rows: passes, sortedBy: "a frame" };
  const list = table({
    ...options,
    columns: [
      numberColumn<Pass>("a frame", (pass) => pass.per_frame_ns, duration),
      numberColumn<Pass>(
        "share",
        (pass) => pass.share,
        (share) => percent(share, 1),
      ),
      numberColumn<Pass>("count", (pass) => pass.count),
      { title: "costliest passes", value: (pass) => shortName(pass.name) },
    ],
    action: (pass) => () => search(pass),
    cut:
      pass_names > passes.length ? `the ${whole(passes.length)} costliest, of ${whole(pass_names)}` : undefined,
  });
  return named("frame-passes", make("div", "", list));
}

class FramesPanel implements Panel {
  readonly choices: FrameChoices;
  private readonly body = make("div", "frame-body");
  private readonly caption = named("frame-caption", make("p", ""));
  private readonly state: State;
  private readonly ask = remembering((query: Range, signal) => get("frames", query, signal));
  private series?: Series;
  private frames: Frame[] = [];
  private graph?: FrameGraph;
  private chosen?: Frame;

  constructor(
    section: HTMLElement,
    private readonly host: Host,
  ) {
    this.state = host.state;
    this.choices = new FrameChoices(host.state);
    section.append(this.choices.element, this.body);
  }

  subject(): unknown {
    return [this.state.measured, this.state.lit, this.choices.values()];
  }

  async show(signal?: AbortSignal): Promise<void> {
    const { range } = this.state.analysed;
    let report: Frames;
    this.choices.fill();
    try {
      report = await this.ask({ ...range, ...this.choices.query() }, signal);
    } catch (error) {
      if (signal?.aborted || !(error instanceof Error)) throw error;
      return this.showNone(error.message.replace(/^--name /, ""));
    }
    const place = this.choices.offerSeries(report);
    const series = report.series.at(place);
    if (!series) {
      const lost = report.frames_left_out
        ? ` ${whole(report.frames_left_out)} are left out, as events are missing there.`
        : "";
      this.showNone(
        `There are no frames here.${lost}${isReport ? "" : " Any mark or region can be chosen to mark one."}`,
      );
    } else if (series !== this.series) {
      this.series = series;
      this.frames = report.frames.filter((frame) => frame.series === place);
      this.showSeries(series, report);
    }
    this.markChosen();
    await this.choices.offerMarkers();
  }

  private showNone(why: string): void {
    Object.assign(this, { series: undefined, graph: undefined, frames: [] });
    this.body.replaceChildren(named("no-frames", make("p", "remark", why)));
  }

  private get worst(): Frame[] {
    return [...this.frames].sort((a, b) => Number(b.late) - Number(a.late) || lengthOf(b) - lengthOf(a));
  }

  private showSeries(series: Series, report: Frames): void {
    const { state, frames } = this;
    this.graph = new FrameGraph(series, frames, (frame) => this.choose(frame));
    const worst = table<Frame>({
      id: "frames",
      state,
      rows: this.worst.slice(0, WORST_MAX),
      columns: [
        numberColumn("worst frames", (frame) => frame.duration_ns, duration),
        { ...numberColumn("at", (frame) => frame.start_ns, startText), leastFirst: true },
        ...(report.vblanks === null ? [] : [numberColumn<Frame>("missed", (frame) => frame.missed_vblanks)]),
        { title: "why it was late", value: (frame) => frame.message ?? null },
      ],
      action: (frame) => () => this.choose(frame),
      cut: frames.length > WORST_MAX ? `the ${WORST_MAX} worst, of ${whole(frames.length)}` : undefined,
      decorate: (line, frame) => {
        line.dataset.start = String(frame.start_ns);
        line.classList.toggle("late", frame.late);
        line.classList.toggle("chosen", frame === this.chosen);
      },
    });
    this.body.replaceChildren(
      named("frame-graphs", make("div", "", ...figuresOf(series, report), this.graph.element, this.caption)),
      named("worst-frames", make("div", "", worst)),
      passesTable(state, series),
    );
  }

  private markChosen(): void {
    const { lit, analysed } = this.state;
    const place = this.frames.findIndex(
      (frame) => frame.start_ns === lit?.from && rangeOf(frame).to === lit.to,
    );
    const chosen = (this.chosen = place < 0 ? undefined : this.frames[place]);
    this.graph?.mark(place);
    for (const line of this.body.querySelectorAll<HTMLElement>("tr[data-start]"))
      line.classList.toggle("chosen", line.dataset.start === String(chosen?.start_ns));
    const call = chosen?.call;
    this.caption.replaceChildren(
      call ? button("Go to the call", () => this.host.reveal(call)) : "",
      chosen ? frameWords(chosen) : analysed.remark || "Click a frame to go to it.",
    );
    this.caption.title = this.caption.textContent;
  }

  /** Its row is held in sight, beside whichever rows the user is looking at. */
  private choose(frame: Frame): void {
    const { state, series } = this;
    let group = "";
    const tracks = state.trace.tracks.filter((track) => {
      group = track.group ?? group;
      return (
        track.name === series?.track &&
        track.type !== "running" &&
        group.includes(series.process) &&
        group.includes(String(series.pid ?? ""))
      );
    });
    state.kept = tracks.length === 1 ? String(tracks[0].id) : "";
    state.lit = rangeOf(frame);
    state.frame(state.lit);
    this.markChosen();
  }

  async goToWorst(): Promise<void> {
    await this.show();
    if (this.frames.length) this.choose(this.worst[0]);
  }

  /** From the chosen frame, or else from the edge of the view. */
  async step(by: 1 | -1, lateOnly: boolean): Promise<void> {
    await this.show();
    const { view } = this.state;
    const from = this.chosen?.start_ns ?? (by > 0 ? view.from - 1 : view.to);
    const further = this.frames.filter(
      (frame) => (frame.late || !lateOnly) && by * (frame.start_ns - from) > 0,
    );
    const frame = further.at(by > 0 ? 0 : -1);
    if (frame) this.choose(frame);
  }
}

let panel: FramesPanel;

function commands(host: Host): Command[] {
  const inPanel = (title: string, run: () => Promise<void> | void, more: Partial<Command> = {}): Command => ({
    title: `Frames: ${title}`,
    run: () => (host.showPanel("frames"), run()),
    ...more,
  });
  const focus = (key: Key): Promise<void> => panel.show().then(() => panel.choices.focus(key));
  const served = { applies: () => !isReport };
  const canMark = (): boolean => {
    const span = host.timeline.selection;
    return (
      !isReport &&
      ["mark", "region"].includes(span?.kind ?? "") &&
      ["thread", "async"].includes(span?.track_type ?? "")
    );
  };
  return [
    inPanel("go to the worst frame", () => panel.goToWorst()),
    inPanel("go to the next frame", () => panel.step(1, false), { keys: ["}"] }),
    inPanel("go to the previous frame", () => panel.step(-1, false), { keys: ["{"] }),
    inPanel("go to the next late frame", () => panel.step(1, true), { keys: [">"] }),
    inPanel("go to the previous late frame", () => panel.step(-1, true), { keys: ["<"] }),
    inPanel("choose whose frames are shown", () => focus("series")),
    inPanel("choose what marks a frame", () => focus("marker"), served),
    inPanel("choose the display", () => focus("crtc"), served),
    inPanel("set the time after which a frame is late", () => focus("budget"), served),
    inPanel(
      "let the selected span's name mark a frame",
      async () => panel.choices.setMarker(markerNamed((await getSpan(host.state.selected)).name)),
      { applies: canMark, inMenu: true },
    ),
  ];
}

registerPanel({
  id: "frames",
  title: "Frames",
  isOfOneRun: true,
  create: (section, host) => (panel = new FramesPanel(section, host)),
  commands,
});
