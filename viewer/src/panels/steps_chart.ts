// The steps as bars: how long each took, and how much of that its GPU was busy. A bar leads to its step.
import type { Step, Steps } from "../data/findings";
import { activates, make, swatch } from "../dom";
import type { Child } from "../dom";
import { counted, duration, percent, shortName, whole } from "../format";
import type { State } from "../state";

const BARS_MAX = 100;
/** A long warm-up would flatten the rest, so it is cut at this multiple of the longest other step. */
const WARM_UP_FACTOR = 1.5;

const lengthOf = ({ start_ns, end_ns }: Step): number => end_ns - start_ns;

export function goToStep(state: State, { start_ns: from, end_ns: to }: Step): void {
  state.lit = { from, to };
  state.frame(state.lit);
}

/** As `explain` says it. */
function title({ phases, count, warm_up, cut, median_ns, unlisted, list }: Steps): string {
  const measured = unlisted ? count - warm_up - cut : list.filter((step) => step.is_measured).length;
  return (phases.length ? phases : [{ phase: null, count: measured, median_ns }])
    .map(
      (each) =>
        `${counted(each.count, `${each.phase ?? ""} step`.trim())} of ${each.count > 1 ? "usually " : ""}${duration(each.median_ns)}`,
    )
    .join(" and ");
}

function excess({ difference, difference_ns }: Steps["slow"][number]): string {
  return `${duration(difference_ns)} more of ${shortName(difference ?? "")}`;
}

/** With its name, since step 4 may be ProfilerStep#9 on the timeline. */
function stepName(steps: Steps, index: number): string {
  const { name, phase } = steps.list.at(index) ?? {};
  const about = [
    steps.source === "annotations" && name && shortName(name),
    phase,
    index < steps.warm_up && "warm-up",
  ].filter(Boolean);
  return `Step ${steps.first_number + index}${about.length ? ` (${about.join(", ")})` : ""}`;
}

function describe(steps: Steps, index: number): string {
  const { length_ns, gpu_busy_ns } = steps.list[index];
  const slow = steps.slow.find((each) => each.index === index);
  const parts = [
    length_ns === null ? "events are missing in it" : duration(length_ns),
    length_ns !== null && gpu_busy_ns !== null && `GPU busy ${percent(gpu_busy_ns, length_ns)}`,
    slow?.difference && excess(slow),
  ];
  return `${stepName(steps, index)}: ${parts.filter(Boolean).join(", ")}`;
}

/** Where steps are many, a bar stands for the longest of several. */
function shownSteps(list: Step[], each: number): number[] {
  const shown: number[] = [];
  list.forEach((step, index) => {
    const bar = Math.floor(index / each);
    if (index % each === 0 || lengthOf(step) > lengthOf(list[shown[bar]])) shown[bar] = index;
  });
  return shown;
}

function part(className: string, share: number): HTMLElement {
  const element = make("i", className);
  element.style.height = `${100 * Math.min(share, 1)}%`;
  return element;
}

export function stepsChart(state: State, steps: Steps): Child[] {
  const { list } = steps;
  const each = Math.ceil(list.length / BARS_MAX);
  const longest = (some: Step[]): number => Math.max(...some.map(lengthOf), 1);
  const top = Math.min(
    longest(list),
    WARM_UP_FACTOR * Math.max(longest(list.filter((step) => step.is_measured)), steps.median_ns),
  );
  const slowest = steps.slow.at(0);
  const remarks = [
    steps.warm_up > 0 && `${whole(steps.warm_up)} more of warm-up ${steps.warm_up > 1 ? "are" : "is"} pale.`,
    steps.slow_count > 1 && `${whole(steps.slow_count)} are slow.`,
    slowest &&
      `${stepName(steps, slowest.index)} is ${steps.slow_count > 1 ? "slowest" : "slow"}${slowest.difference ? `, with ${excess(slowest)}` : ""}.`,
    each > 1 && `A bar is the longest of ${each}.`,
    steps.unlisted > 0 && `The last ${whole(steps.unlisted)} are not drawn.`,
    steps.source === "kernels" && "They were found by their kernels.",
  ];
  const remark = remarks.filter(Boolean).join(" ") || "Click a step to go there.";
  const caption = Object.assign(make("p", "remark caption", remark), { title: remark });
  const bars = shownSteps(list, each).map((index, place) => {
    const step = list[index];
    const isSlow = steps.slow.some((slow) => slow.index === index);
    const bar = make(
      "span",
      step.is_measured ? (isSlow ? "slow" : "") : "pale",
      part("length", lengthOf(step) / top),
      part("busy", Number(step.gpu_busy_ns) / top),
    );
    activates(bar, () => goToStep(state, step));
    Object.assign(bar, { tabIndex: place ? -1 : 0, role: "button", ariaLabel: describe(steps, index) });
    bar.onpointerenter = bar.onfocus = () => (caption.textContent = bar.ariaLabel);
    bar.onpointerleave = bar.onblur = () => (caption.textContent = remark);
    return bar;
  });
  const median = make("hr", "");
  median.style.bottom = `${(100 * steps.median_ns) / top}%`;
  const hasBusy = list.some((step) => step.gpu_busy_ns);
  const key = [
    make("span", "", `0 to ${duration(top)}`),
    hasBusy ? make("span", "", swatch("var(--accent)"), "GPU busy") : "",
    make("span", "", `╌ median${steps.phase ? ` of ${steps.phase}` : ""}`),
  ];
  return [
    make("h3", "", title(steps)),
    make("div", "step-chart", median, ...bars),
    make("p", "parts", ...key),
    caption,
  ];
}
