// The commands for what Overview, Findings and What if offer.
import { getSpan, isReport } from "../data/routes";
import { byId } from "../dom";
import { explained, goToEvidence } from "../panels/explanation";
import type { Host } from "../panels/panel";
import { togglePath } from "../panels/path";
import { goToStep } from "../panels/steps_chart";
import { addQuestion, remedyOf, removeWhatIf, toggleRemedy } from "../panels/what_if";
import { wholeName } from "../state";
import type { Command } from "./commands";

const PLACES = ["best", "second best", "third best"];

function fixCommands(host: Host, words: string, place: number): Command[] {
  async function chosen() {
    const explanation = await explained(host);
    const fix = explanation.fixes.at(place);
    if (!fix) throw new Error(`There is no ${words} fix here.`);
    return { explanation, fix, finding: explanation.findings[fix.finding] };
  }
  async function replay(): Promise<void> {
    const { explanation, finding, fix } = await chosen();
    const remedy = remedyOf(explanation, finding, fix);
    if (!remedy)
      throw new Error(
        "This fix has no replay to draw. If the savings are from a sample, mark a shorter range.",
      );
    toggleRemedy(host.state, remedy);
  }
  return [
    {
      title: `Go to the evidence for the ${words} fix`,
      keys: [String(place + 1)],
      run: async () => goToEvidence(host, (await chosen()).finding.evidence[0]),
    },
    { title: `Replay the run with the ${words} fix`, applies: () => !isReport, run: replay },
  ];
}

export function findingCommands(host: Host): Command[] {
  const { state } = host;
  async function goToSlowest(): Promise<void> {
    const { steps, why_no_steps } = await explained(host);
    const measured = steps?.list.filter((step) => step.is_measured) ?? [];
    const slowest = measured.sort((a, b) => Number(b.length_ns) - Number(a.length_ns)).at(0);
    if (!slowest) throw new Error(why_no_steps ?? "There are no steps here.");
    goToStep(state, slowest);
  }
  const ofSelected = (words: string, speed: string): Command => ({
    title: `What if spans of this name were ${words}`,
    inMenu: true,
    applies: () => !isReport && state.selected !== "",
    async run() {
      addQuestion(state, wholeName((await getSpan(state.selected)).name), speed);
      host.showPanel("what-if");
    },
  });
  return [
    ...PLACES.flatMap((words, place) => fixCommands(host, words, place)),
    { title: "Go to the longest step", run: goToSlowest },
    { title: "Show or hide the critical path", keys: ["C"], run: () => togglePath(state) },
    {
      title: "Ask what if",
      applies: () => !isReport,
      run() {
        host.showPanel("what-if");
        byId("what-if-name").focus();
      },
    },
    ofSelected("twice as fast", "2x"),
    ofSelected("gone", "gone"),
    {
      title: "Remove the what-if",
      inMenu: true,
      applies: () => Boolean(state.choice("what_if") || state.choice("without")),
      run: () => removeWhatIf(state),
    },
  ];
}
