// Why the GPU waited: the findings with their evidence, and the critical path.
import type { Evidence, Explanation, Finding, Fix } from "../data/findings";
import { attempt, make } from "../dom";
import { duration } from "../format";
import { caveats, explained, goToEvidence, ownerOf, paceBase, savingOf } from "./explanation";
import { registerPanel, showMeanwhile } from "./panel";
import type { Host } from "./panel";
import { pathBlock } from "./path";
import { numberColumn, table } from "./table";
import { replayButton } from "./what_if";

function findingBlock(host: Host, explanation: Explanation, finding: Finding, fix?: Fix): HTMLElement {
  const owner = ownerOf(finding);
  const startUp = finding.startup_ns ? `, of which ${duration(finding.startup_ns)} in start-up` : "";
  const saving = fix?.message ? `; a fix ${savingOf(fix)}` : "";
  const evidence = table<Evidence>({
    id: `evidence.${finding.cause}`,
    state: host.state,
    rows: finding.evidence,
    columns: [
      numberColumn("time", ({ ns }) => ns, duration),
      numberColumn("count", ({ count }) => count),
      { title: "evidence", value: ({ message }) => message },
    ],
    action: (each) => () => attempt(goToEvidence(host, each)),
  });
  return make(
    "div",
    "finding",
    make("h3", "", `${finding.cause}${owner && ` (${owner})`}: ${duration(finding.ns)}${startUp}${saving}`),
    make("p", "", `${finding.advice} `, replayButton(host, explanation, finding, fix)),
    evidence,
  );
}

async function showFindings(
  section: HTMLElement,
  host: Host,
  path: HTMLElement,
  signal: AbortSignal,
): Promise<void> {
  const { state } = host;
  showMeanwhile(section, state, make("p", "", "Looking for causes…"));
  const explanation = await explained(host, signal);
  const { findings, fixes, bound } = explanation;
  const others = findings.filter((_, index) => !fixes.some((fix) => fix.finding === index));
  const blocks = [
    ...fixes.map((fix) => findingBlock(host, explanation, findings[fix.finding], fix)),
    ...others.map((finding) => findingBlock(host, explanation, finding)),
  ];
  const nothing =
    explanation.devices.length || state.trace.heat_tracks.length
      ? "No GPU, rank or thread lost time in what was recorded here."
      : "";
  const base = bound?.by === "display" ? "" : ` That is ${paceBase(explanation)}.`;
  section.replaceChildren(
    make(
      "div",
      "causes",
      ...caveats(state, explanation),
      bound ? make("p", "", bound.message + base) : "",
      ...(blocks.length ? blocks : [make("p", "", nothing)]),
    ),
    path,
  );
}

registerPanel({
  id: "findings",
  title: "Findings",
  isOfOneRun: true,
  create(section, host) {
    const path = pathBlock(host);
    return {
      subject: () => [host.state.measured, section.hidden],
      show: (signal) => showFindings(section, host, path, signal),
    };
  },
});
