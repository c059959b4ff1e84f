// The first tab: what sets the pace, how idle the devices were, the steps, and the best fixes. All of it is `explain`'s.
import type { DeviceWindow, ExplainedDevice, Explanation, Finding, Fix } from "../data/findings";
import { get } from "../data/routes";
import { activates, attempt, button, make, swatch } from "../dom";
import type { Child } from "../dom";
import { counted, duration, percent, whole } from "../format";
import { colourOf, isDark } from "../timeline/colours";
import { CAUSE_FILLS } from "../timeline/idle_causes";
import { PATH_PARTS } from "../timeline/kinds/path";
import { caveats, explained, goToEvidence, ownerOf, paceBase, savingOf, windowsOf } from "./explanation";
import { mostLate } from "./frame_choices";
import { registerPanel, showMeanwhile } from "./panel";
import type { Host } from "./panel";
import { togglePath } from "./path";
import { stepsChart } from "./steps_chart";
import { replayButton } from "./what_if";

const FIXES_SHOWN = 3;
const DEVICES_SHOWN = 8;
const KEY_PARTS_MAX = 3;
const KEY_SHARE_MIN = 0.0005;
/** As in the text of `explain`: the shares from which the kernels' verdict and unknown idle time are given. */
const KERNELS_SHARE_MIN = 2 / 3;
const UNKNOWN_SHARE_MIN = 1 / 20;
const LOOKS_OF_PACE: Record<string, string | undefined> = {
  kernels: "kernel",
  copies: "host to device",
  communication: "communication",
};

interface Part {
  words: string;
  share: number;
  fill: string;
  action?: () => void;
}

function shareBar(parts: Part[]): HTMLElement {
  const pieces = parts.map(({ words, share, fill }) => {
    const piece = Object.assign(make("i", ""), { title: `${words} ${percent(share, 1)}` });
    Object.assign(piece.style, { width: `${100 * share}%`, background: fill });
    return piece;
  });
  return make("div", "share-bar", ...pieces);
}

function largest(parts: Part[]): Part[] {
  return parts.filter(({ share }) => share >= KEY_SHARE_MIN).sort((a, b) => b.share - a.share);
}

function keyOf(parts: Part[]): HTMLElement {
  const items = parts.slice(0, KEY_PARTS_MAX).map(({ words, share, fill, action }) => {
    const item = make("span", "", swatch(fill), `${words} ${percent(share, 1)}`);
    return action ? activates(item, action) : item;
  });
  return make("p", "parts", ...items);
}

function link(words: string, action: () => void): HTMLElement {
  return Object.assign(button(words, action), { className: "link" });
}

function paceBlock(host: Host, explanation: Explanation): Child[] {
  const { bound, path_shares } = explanation;
  if (!bound) return [make("h3", "", "The trace does not show what sets the pace")];
  const [verdict, ...reason] = bound.message.split(": ");
  if (bound.by === "display" || !path_shares)
    return [make("h3", "", verdict), make("p", "remark", reason.join(": "))];
  function fillOf(by: string): string {
    const look = host.state.trace.looks.find(({ meaning }) => meaning === LOOKS_OF_PACE[by]);
    return look ? colourOf(look) : PATH_PARTS[by === "host" ? 1 : 2].fill;
  }
  const parts = largest(
    Object.entries(path_shares).map(([words, share]) => ({ words, share, fill: fillOf(words) })),
  );
  return [
    Object.assign(make("h3", "", verdict), { title: bound.message }),
    shareBar(parts),
    keyOf(parts),
    make(
      "p",
      "remark",
      "Of the ",
      link("critical path", () => togglePath(host.state)),
      ` ${paceBase(explanation)}.`,
    ),
  ];
}

/** What the trace does not cover is neither idle nor busy. */
function coveredNs({ from_ns, to_ns, not_recorded_ns }: DeviceWindow): number {
  return to_ns - from_ns - not_recorded_ns;
}

function deviceName({ name, rank, pid }: ExplainedDevice, isAlone: boolean): string {
  return `${rank === null || isAlone ? "" : `rank ${rank}, `}${name}${pid === null ? "" : `, for pid ${pid},`}`;
}

function idleParts(host: Host, findings: Finding[], windows: DeviceWindow[]): Part[] {
  const sum = (of: (window: DeviceWindow) => number): number => windows.reduce((ns, each) => ns + of(each), 0);
  const parts = Object.keys(windows[0].idle_causes).map((cause) => {
    const evidence = findings.find((each) => each.cause === cause && each.of === "idle")?.evidence[0];
    return {
      words: cause,
      share: sum((window) => window.idle_causes[cause]) / sum(coveredNs),
      fill: CAUSE_FILLS[cause] ?? "",
      action: evidence && (() => attempt(goToEvidence(host, evidence))),
    };
  });
  return largest(parts);
}

function idleBlock(host: Host, explanation: Explanation): Child[] {
  const { devices, findings } = explanation;
  const timed = devices.flatMap((device) =>
    device.window && coveredNs(device.window) > 0 ? [{ device, window: device.window }] : [],
  );
  if (!timed.length)
    return devices.length ? [make("h3", "", "The trace does not show when the GPU was idle")] : [];
  const windows = timed.map(({ window }) => window);
  const sum = (of: (window: DeviceWindow) => number): number => windows.reduce((ns, each) => ns + of(each), 0);
  const [idle, covered, missing] = [
    sum((each) => each.idle_ns),
    sum(coveredNs),
    sum((each) => each.not_recorded_ns),
  ];
  const parts = idleParts(host, findings, windows);
  const ranges = windowsOf(explanation);
  const startUp = ranges ? ranges.steady.from - ranges.all.from : 0;
  // Without steps or a marked range, each device has a time of its own.
  const isShared = windows.every(
    ({ from_ns, to_ns }) => from_ns === ranges?.all.from && to_ns === ranges.all.to,
  );
  const base = [
    ranges && isShared
      ? `${timed.length > 1 ? "Each from" : "From"} ${duration(ranges.all.from)} to ${duration(ranges.all.to)}`
      : `${timed.length > 1 ? "Each from" : "From"} its first operation to its last`,
    isShared && startUp > 0 && `with ${duration(startUp)} of start-up`,
    missing > 0 && `less ${duration(missing)} not recorded`,
  ];
  const subject =
    timed.length > 1 ? `${timed.length} devices were` : `${deviceName(timed[0].device, true)} was`;
  const each = timed
    .sort((a, b) => b.window.idle_ns / coveredNs(b.window) - a.window.idle_ns / coveredNs(a.window))
    .slice(0, timed.length > 1 ? DEVICES_SHOWN : 0)
    .map(({ device, window }) =>
      make(
        "div",
        "device",
        make("span", "", deviceName(device, false)),
        shareBar(idleParts(host, findings, [window])),
        make("span", "", `${percent(window.idle_ns, coveredNs(window))} of ${duration(coveredNs(window))}`),
      ),
    );
  return [
    make(
      "h3",
      "",
      `${subject} idle ${percent(idle, covered)} of ${duration(covered)}${timed.length > 1 ? " in all" : ""}`,
    ),
    shareBar(parts),
    keyOf(parts),
    make("p", "remark", `${base.filter(Boolean).join(", ")}.`),
    ...each,
    timed.length > DEVICES_SHOWN ? make("p", "remark", `These are the ${DEVICES_SHOWN} most idle.`) : "",
  ];
}

function fixBlock(host: Host, explanation: Explanation, fix: Fix, place: number): HTMLElement {
  const finding = explanation.findings[fix.finding];
  const owner =
    fix.all_ranks || (explanation.devices.length === 1 && finding.of !== "ranks") ? "" : ownerOf(finding);
  const show = (): void => {
    for (const other of block.parentElement?.children ?? []) other.classList.toggle("chosen", other === block);
    attempt(goToEvidence(host, finding.evidence[0]));
  };
  const heading = make("b", "", `${place + 1}. ${finding.cause}${owner && ` (${owner})`}`);
  const line = make(
    "div",
    "headline",
    make("span", "", heading, fix.message && ` ${savingOf(fix)}`),
    button("Evidence", show),
    replayButton(host, explanation, finding, fix),
  );
  const block = make(
    "div",
    "fix",
    line,
    make("p", "message", finding.message),
    make("p", "remark advice", finding.advice),
  );
  block.onclick = ({ target }) => target instanceof HTMLButtonElement || getSelection()?.toString() || show();
  return block;
}

/** What may matter more than the fixes, though it has no saving. */
function otherLeads(host: Host, { bound, kernels, findings, devices }: Explanation): HTMLElement[] {
  const allNs = devices.reduce((ns, { window }) => ns + (window ? window.to_ns - window.from_ns : 0), 0);
  const leads = findings
    .filter(({ cause, ns }) => cause === "unknown" && ns > allNs * UNKNOWN_SHARE_MIN)
    .map(({ ns, message, advice, evidence }) => [
      `${duration(ns)} is unknown: ${message} ${advice} `,
      link("Evidence", () => attempt(goToEvidence(host, evidence[0]))),
    ]);
  if (bound?.by === "kernels" && bound.share > KERNELS_SHARE_MIN && kernels?.message)
    leads.unshift([`${kernels.message} `, link("Operators", () => host.showPanel("ops"))]);
  return leads.map((words) => make("p", "lead", ...words));
}

function fixesBlock(host: Host, explanation: Explanation): Child[] {
  const { fixes, findings, bound } = explanation;
  const all = findings.length ? link("all findings", () => host.showPanel("findings")) : "";
  const best = fixes.slice(0, FIXES_SHOWN).map((fix, place) => fixBlock(host, explanation, fix, place));
  const nothing =
    bound?.by === "display"
      ? "Nothing: faster frames would not be shown sooner."
      : "No cause that this trace shows would save much after start-up.";
  return [
    make("h3", "", "Most worth fixing ", all),
    ...(best.length ? best : [make("p", "", nothing)]),
    ...otherLeads(host, explanation),
  ];
}

/** A trace of frames alone shows no pace, and then the late frames are what there is to say. */
async function lateFrames(host: Host, signal: AbortSignal): Promise<Child[]> {
  // Frames gives the cause of a failure.
  const frames = await get("frames", host.state.analysed.range, signal).catch(() => null);
  signal.throwIfAborted();
  const series = frames && mostLate(frames.series);
  if (!series?.late) return [];
  const words = `The longest took ${duration(series.longest_ns)}, and the median ${duration(series.median_ns)}. `;
  return [
    make(
      "h3",
      "",
      `${whole(series.late)} of ${counted(series.frames, "frame")} ${series.late > 1 ? "were" : "was"} late`,
    ),
    make(
      "p",
      "remark",
      words,
      link("See the frames.", () => host.showPanel("frames")),
    ),
  ];
}

function noSteps(host: Host, { bound, why_no_steps }: Explanation): Child[] {
  const frames = link("See the frames.", () => host.showPanel("frames"));
  // The option is not one of the viewer's.
  const why = why_no_steps?.replace("--step", "explain --step") ?? "";
  return [make("h3", "", "No steps"), make("p", "remark", bound?.by === "display" ? frames : why)];
}

/** It goes first, since the rest is of what has ended and says nothing of a run that hangs. */
function standstillBlock({ standstill }: Explanation): Child[] {
  if (!standstill) return [];
  return [
    make("h3", "", "Where the trace ends"),
    ...standstill.messages.map((text) => make("p", "standstill", text)),
  ];
}

async function showOverview(section: HTMLElement, host: Host, signal: AbortSignal): Promise<void> {
  const { state } = host;
  showMeanwhile(section, state, make("p", "remark", "Looking for what sets the pace…"));
  const explanation = await explained(host, signal);
  const { steps } = explanation;
  const late = explanation.bound ? [] : await lateFrames(host, signal);
  const marked =
    state.measured && !state.analysed.remark ? [make("p", "remark", "These are of the marked range.")] : [];
  section.replaceChildren(
    make("div", "pace", ...late, ...paceBlock(host, explanation), ...idleBlock(host, explanation)),
    make("div", "steps", ...(steps ? stepsChart(state, steps) : noSteps(host, explanation))),
    make(
      "div",
      "fixes",
      ...standstillBlock(explanation),
      ...marked,
      ...caveats(state, explanation),
      ...fixesBlock(host, explanation),
    ),
  );
}

registerPanel({
  id: "overview",
  title: "Overview",
  isOfOneRun: true,
  create: (section, host) => ({
    // Leaving the tab breaks the work off, so that the next one need not wait for it.
    subject: () => [host.state.measured, section.hidden, isDark()],
    show: (signal) => showOverview(section, host, signal),
  }),
});
