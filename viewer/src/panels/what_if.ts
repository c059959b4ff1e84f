// The ways to ask for a replay, of spans at another speed or of the run without a cause.
// The URL holds the question: `what_if` has lines as `--what-if` takes them, and `without` a cause and perhaps a rank.
import type { Explanation, Finding, Fix } from "../data/findings";
import { isReport } from "../data/routes";
import { button } from "../dom";
import type { Child } from "../dom";
import type { State } from "../state";
import type { Host } from "./panel";

/** The user has just asked, so the answer is brought into sight. One that comes from a URL leaves the view alone. */
let isFresh = false;

export function takeFreshness(): boolean {
  const was = isFresh;
  isFresh = false;
  return was;
}

export function ask(state: State, questions: string[], without: string): void {
  isFresh = true;
  state.choose("what_if", questions.join("\n"));
  state.choose("without", without);
}

export function questionsOf(state: State): string[] {
  return state.choice("what_if").split("\n").filter(Boolean);
}

/** A new speed for a name takes the place of its old one. */
export function addQuestion(state: State, pattern: string, speed: string): void {
  const others = questionsOf(state).filter((each) => each.slice(0, each.lastIndexOf("=")) !== pattern);
  ask(state, [...others, `${pattern}=${speed}`], "");
}

export function removeWhatIf(state: State): void {
  ask(state, [], "");
}

/** How the URL names a finding's replay, or "" if there is none to draw. */
export function remedyOf({ replay }: Explanation, finding: Finding, fix?: Fix): string {
  if (isReport || replay?.sampled !== false) return "";
  if (fix?.all_ranks) return finding.cause;
  if (!finding.saving_ns) return "";
  if (finding.cause !== "late-rank") return finding.cause;
  return finding.rank === null ? "" : `${finding.cause} ${finding.rank}`;
}

export function toggleRemedy(state: State, remedy: string): void {
  ask(state, [], state.choice("without") === remedy ? "" : remedy);
}

export function replayButton({ state }: Host, explanation: Explanation, finding: Finding, fix?: Fix): Child {
  const remedy = remedyOf(explanation, finding, fix);
  const title = "Draw the run as it would be without this, under the real one";
  return (
    remedy &&
    Object.assign(
      button("Replay", () => toggleRemedy(state, remedy)),
      { title },
    )
  );
}
