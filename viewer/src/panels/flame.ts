// A flame graph of the marked range or of one span, by GPU, idle or host time: the folded stacks, added up.
import type { Command } from "../controls/commands";
import type { Offers, Place } from "../data/analyses";
import { get, getSpan, isReport } from "../data/routes";
import { attempt, button, make } from "../dom";
import { counted, duration, shortName } from "../format";
import type { Range } from "../state";
import { AnalysisPanel, Choice, Switch, press, remarkOf } from "./analysis";
import type { Contents } from "./analysis";
import { FlameGraph, framesOf, pathOf } from "./flame_graph";
import type { Frame } from "./flame_graph";
import { hasFlame, showFlameOf } from "./leads";
import { getOffers, knownOffers } from "./offers";
import { registerPanel } from "./panel";
import type { Host } from "./panel";

const ID = "flame";
const WEIGHTS = { gpu: "GPU time", idle: "idle time", time: "host time", samples: "samples" };
const MEANINGS: Record<string, string> = {
  gpu: "of GPU time, under what launched it",
  idle: "in which a GPU waited, under what its next launcher did",
  time: "on the host, summed over the threads",
  samples: "in samples of stacks",
};

const weightOf = (host: Host): Choice => new Choice(host, ID, "weight", WEIGHTS);
const everyFrameOf = (host: Host): Switch => new Switch(host, ID, "every");

function hasWeight(offers: Offers | null, weight: string): boolean {
  if (!offers) return false;
  return weight === "samples" ? offers.samples : offers.host && (weight === "time" || offers.gpu);
}

/** A frame's example is the span at the end of a stack. The frame's own is the one of its name around that. */
async function spanOf(frame: Frame, example: string, isBrief: boolean): Promise<string> {
  if (isReport) return example;
  const { operation, around } = await get("panel/origin", { id: example });
  const isNamed = ({ name, brief_name }: Place): boolean =>
    (isBrief ? brief_name : name)?.replaceAll(";", ",") === frame.name;
  const namesakes = pathOf(frame).filter(({ name }) => name === frame.name);
  const outermostFirst = [...around.reverse(), ...(operation?.launch ? [operation.launch] : [])];
  return outermostFirst.filter(isNamed).at(namesakes.length - 1)?.id ?? example;
}

async function goTo(host: Host, frame: Frame, weight: string): Promise<void> {
  if (!frame.span) return;
  const id = await spanOf(frame, frame.span, !everyFrameOf(host).isOn);
  if (weight !== "idle") return host.bringIntoSight(id);
  const { fromNs: from, lengthNs } = frame;
  host.state.lit = { from, to: from + lengthNs };
  host.state.frame({ from: from - lengthNs, to: from + 2 * lengthNs });
  await host.bringIntoSight(id, { hold: "view" });
}

class FlamePanel extends AnalysisPanel {
  private readonly weight = weightOf(this.host);
  private readonly buttons = this.weight.buttons();
  private readonly every = everyFrameOf(this.host);
  private readonly box = this.every.box();
  private readonly leave = button("Back to the range", () => showFlameOf(this.host, ""));

  constructor(section: HTMLElement, host: Host) {
    super(section, host);
    const label = make("label", "", this.box, "every frame");
    label.title = "With the libraries' Python frames, and with each step and each module apart";
    label.hidden = isReport;
    this.controls.append(this.leave, label, "by", this.buttons);
  }

  protected settings(): { weight: string; id: string; every: string } {
    const id = this.host.state.choice("flame.of");
    return { weight: this.weight.chosen, id, every: this.every.isOn ? "1" : "" };
  }

  protected async contents(range: Range, signal: AbortSignal): Promise<Contents> {
    const { host } = this;
    const { id, every, weight: chosen } = this.settings();
    const offers = await getOffers();
    const weight = chosen || (Object.keys(WEIGHTS).find((each) => hasWeight(offers, each)) ?? "time");
    for (const each of this.buttons.querySelectorAll("button")) each.hidden = !hasWeight(offers, each.value);
    press(this.buttons, weight);
    this.box.checked = this.every.isOn;
    this.leave.hidden = !id;

    const flame = await get("panel/flame", { ...range, weight, id, every }, signal);
    const span = id ? await getSpan(id) : null;
    const title = span ? `Within ${shortName(span.name)}: ${duration(span.duration_ns)}` : undefined;
    if (!flame.total_ns)
      return { title, totals: "", body: [remarkOf(`There is no time here ${MEANINGS[weight]}.`)] };
    const frames = framesOf(flame, weight);
    const opened = frames.find(({ key }) => key === host.state.choice("flame.at")) ?? frames[0];
    const graph = new FlameGraph(frames[0], opened, {
      isBrief: !every,
      endsOnGpu: weight === "gpu",
      onChoose(frame) {
        host.state.choose("flame.at", frame.key);
        attempt(goTo(host, frame, weight));
      },
    });
    const cut = flame.frames_left_out
      ? ` The narrowest ${counted(flame.frames_left_out, "frame")} are not drawn.`
      : "";
    return { title, totals: `${duration(flame.total_ns)} ${MEANINGS[weight]}.${cut}`, body: [graph.element] };
  }
}

function commands(host: Host): Command[] {
  const { state, timeline } = host;
  return [
    ...weightOf(host).commands(
      (label) => `Draw a flame graph by ${label}`,
      (weight) => hasWeight(knownOffers, weight),
    ),
    {
      title: "Draw a flame graph of the selected span",
      inMenu: true,
      applies: () => state.selected !== "" && hasFlame(timeline.selection),
      run: () => showFlameOf(host, state.selected),
    },
    {
      title: "Draw a flame graph of the marked range",
      inMenu: true,
      applies: () => state.measured !== null && !isReport && knownOffers?.host === true,
      run: () => showFlameOf(host, ""),
    },
    {
      title: "Show every frame in the flame graph, or fewer again",
      applies: () => !isReport && knownOffers?.host === true,
      run: () => everyFrameOf(host).flip(),
    },
  ];
}

registerPanel({
  id: ID,
  title: "Flame",
  isOfOneRun: true,
  needs: ({ host, samples }) => host || samples,
  create: (section, host) => new FlamePanel(section, host),
  commands,
});
