// What the user chooses of frames: whose, what marks one, when it is late, and on which display.
import type { Frames, Series } from "../data/frames";
import { get, isReport } from "../data/routes";
import { chooser, make, named, showMessage } from "../dom";
import { parseDuration, shortName, whole } from "../format";
import { literal } from "../state";
import type { State } from "../state";

const KEYS = ["marker", "budget", "crtc", "series"] as const;
export type Key = (typeof KEYS)[number];
const NAME_MAX = 60;

export function markerNamed(name: string): string {
  return `^${literal(name)}$`;
}

/** A kernel's name for a thread has the process's in it. */
function whose({ process, track, pid }: Series): string {
  if (!process) return pid === null ? track : `process ${pid}, ${track}`;
  return track.startsWith(process) ? track : `${process}, ${track}`;
}

/** The one that is shown until another is chosen. */
export function mostLate(series: Series[]): Series | undefined {
  return [...series].sort((a, b) => b.late - a.late || b.frames - a.frames).at(0);
}

export class FrameChoices {
  readonly element = make("div", "panel-head");
  private readonly series = chooser("frame-series", "Of", (value) => this.set("series", value));
  private readonly markers = chooser("frame-markers", "Marked by", (value) => this.setMarker(value));
  private readonly displays = chooser("frame-display", "Display", (value) => this.set("crtc", value));
  private readonly fields = {
    marker: this.field("marker", "or a regular expression", (text) => this.setMarker(text)),
    budget: this.field("budget", "late after: 8ms", (text) => this.setBudget(text)),
  };
  private candidates: [value: string, words: string][] | undefined;

  constructor(private readonly state: State) {
    const served = [this.markers.element, this.fields.marker, this.fields.budget, this.displays.element];
    const remark = make(
      "span",
      "remark",
      "Choosing what marks a frame, or when it is late, needs gpuline view.",
    );
    this.element.append(this.series.element, ...(isReport ? [remark] : served));
  }

  private field(key: Key, placeholder: string, take: (text: string) => void): HTMLInputElement {
    const input = Object.assign(named(`frame-${key}`, make("input", "")), {
      placeholder,
      ariaLabel: placeholder,
    });
    input.onchange = () => take(input.value);
    return input;
  }

  private get(key: Key): string {
    return this.state.choice(`frames.${key}`);
  }

  private set(key: Key, value: string): void {
    this.state.choose(`frames.${key}`, value);
  }

  setMarker(pattern: string): void {
    this.set("series", "");
    this.set("marker", pattern);
  }

  private setBudget(text: string): void {
    if (text && !(parseDuration(text) > 0)) showMessage("Give a time such as 8ms or 16.7ms.");
    else this.set("budget", text);
  }

  focus(key: Key): void {
    const { markers, fields, displays, series } = this;
    ({ marker: markers.select, budget: fields.budget, crtc: displays.select, series: series.select })[
      key
    ].focus();
  }

  values(): string[] {
    return KEYS.map((key) => this.get(key));
  }

  query(): { marker?: string; budget?: number | string; crtc?: string } {
    if (isReport) return {};
    return {
      marker: this.get("marker"),
      budget: parseDuration(this.get("budget")) || "",
      crtc: this.get("crtc"),
    };
  }

  fill(): void {
    for (const key of ["marker", "budget"] as const)
      if (this.fields[key] !== document.activeElement) this.fields[key].value = this.get(key);
    const [marker, candidates] = [this.get("marker"), this.candidates ?? []];
    const isTyped = marker && !candidates.some(([value]) => value === marker);
    this.markers.offer(
      [
        ["", "presents, or the usual names"],
        ...candidates,
        ...(isTyped ? [[marker, "the expression"] as [string, string]] : []),
      ],
      marker,
    );
    this.markers.element.hidden = false;
  }

  async offerMarkers(): Promise<void> {
    if (isReport || this.candidates) return;
    const { marks, regions } = await get("frame_markers", {});
    this.candidates = [...marks, ...regions].map(({ name, count }) => [
      markerNamed(name),
      `${shortName(name).slice(0, NAME_MAX)} (${whole(count)})`,
    ]);
    this.fill();
  }

  /** Gives the place of the chosen one. At first that has the most late frames, or else the most frames. */
  offerSeries({ series, crtc }: Frames): number {
    const names = series.map(({ pid, track }) => `${pid ?? ""}/${track}`);
    const first = mostLate(series);
    const place = names.includes(this.get("series"))
      ? names.indexOf(this.get("series"))
      : series.findIndex((each) => each === first);
    this.series.offer(
      series.map((each, i) => [names[i], `${whose(each)}: ${whole(each.late)} of ${whole(each.frames)} late`]),
      names[place],
    );
    this.series.element.hidden = !series.length;
    const displays = this.state.trace.tracks.filter(({ vblanks }) => Number(vblanks) > 1);
    this.displays.offer(
      displays.map(({ name }) => [name.replace(/\D/g, ""), name]),
      String(crtc),
    );
    return place;
  }
}
