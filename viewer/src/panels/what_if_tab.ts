// Fetches the replay that the URL asks for, has it drawn under the real run, and says what it gains.
import type { DrawnReplay, Replayed, WhatIf } from "../data/findings";
import { get, isReport } from "../data/routes";
import { button, make, named } from "../dom";
import type { Child } from "../dom";
import { counted, duration, percent } from "../format";
import type { State } from "../state";
import { registerPanel } from "./panel";
import type { Host } from "./panel";
import { addQuestion, ask, questionsOf, takeFreshness } from "./what_if";

const SPEEDS = [
  ["twice as fast", "2x"],
  ["1.25 times as fast", "1.25x"],
  ["1.5 times as fast", "1.5x"],
  ["4 times as fast", "4x"],
  ["gone", "gone"],
  ["half as fast", "0.5x"],
];
const MARGIN_SHARE = 0.02;

function wanted(state: State): { query: WhatIf; title: string } | null {
  const [without, rank = ""] = state.choice("without").split(" ");
  if (rank) return { query: { without, rank: Number(rank) }, title: `with rank ${rank} on time` };
  if (without) return { query: { without }, title: `without ${without}` };
  const questions = questionsOf(state);
  return questions.length
    ? { query: { questions: questions.join("\n") }, title: `with ${questions.join(" and ")}` }
    : null;
}

function toDraw(replayed: Replayed, title: string): DrawnReplay {
  const rowsOfTrack = new Map<number, number[]>();
  replayed.rows.forEach(({ track, is_aside }, index) => {
    const others = rowsOfTrack.get(track) ?? [];
    rowsOfTrack.set(track, is_aside ? [...others, index] : [index, ...others]);
  });
  return { ...replayed, title, rowsOfTrack };
}

function verdict({ start_ns, end_ns, saving_ns, what_if, drawn_until_ns, title }: DrawnReplay): Child[] {
  const length = end_ns - start_ns;
  const change = `${duration(Math.abs(saving_ns))} ${saving_ns < 0 ? "more" : "less"} (${percent(Math.abs(saving_ns), length)})`;
  const spans = what_if ? ` (${counted(what_if.matches, "span")})` : "";
  const cut =
    drawn_until_ns === null
      ? ""
      : ` Only the work before ${duration(drawn_until_ns)} is drawn; mark a range to see another part.`;
  return [
    make(
      "h3",
      "",
      `The run would take ${duration(length - saving_ns)} instead of ${duration(length)}: ${change}`,
    ),
    make(
      "p",
      "",
      `That is from ${duration(start_ns)} to ${duration(end_ns)}, any start-up included, ${title}${spans}.${cut}`,
    ),
  ];
}

function bringIntoSight({ state, timeline }: Host, { start_ns, end_ns, saving_ns, rows }: Replayed): void {
  const first = rows.reduce((least, { spans }) => Math.min(least, spans[0]), state.firstView.from);
  const [from, to] = [
    first < end_ns - saving_ns ? Math.max(start_ns, first) : start_ns,
    end_ns - Math.min(saving_ns, 0),
  ];
  state.setView(from, to + (to - from) * MARGIN_SHARE);
  const row = timeline.rows.findIndex(({ type }) => type === "replay");
  if (row > 0) timeline.scrollTo(timeline.rows[row - 1], timeline.rows[row]);
}

function followQuestion(host: Host, asked: HTMLElement, answer: HTMLElement): void {
  const { state } = host;
  host.errands.add({
    subject: () => wanted(state) && [wanted(state), state.analysed.range],
    async run(signal) {
      const [question, isAskedNow] = [wanted(state), takeFreshness()];
      const chip = (words: string): HTMLElement =>
        Object.assign(
          button(`× ${words}`, () =>
            ask(
              state,
              questionsOf(state).filter((each) => each !== words),
              "",
            ),
          ),
          { title: "Take this back" },
        );
      asked.replaceChildren(
        ...(question && state.choice("without") ? [question.title] : questionsOf(state)).map(chip),
      );
      answer.replaceChildren(question ? make("p", "", "Replaying…") : "");
      if (state.replay) Object.assign(state, { replay: null }).onChange();
      if (!question) return;
      try {
        state.replay = toDraw(
          await get("what_if", { ...state.analysed.range, ...question.query }, signal),
          question.title,
        );
      } catch (error) {
        if (signal.aborted) return;
        answer.replaceChildren(make("p", "caveat", (error as Error).message));
        return host.showPanel("what-if");
      }
      answer.replaceChildren(...verdict(state.replay));
      state.onChange();
      if (isAskedNow) bringIntoSight(host, state.replay);
    },
  });
}

function questionForm(state: State): HTMLElement {
  const name = named(
    "what-if-name",
    Object.assign(make("input", ""), { placeholder: "gemm|conv", ariaLabel: "Names", required: true }),
  );
  const speed = named(
    "what-if-speed",
    make("select", "", ...SPEEDS.map(([words, value]) => new Option(words, value))),
  );
  speed.ariaLabel = "Speed";
  const form = make(
    "form",
    "",
    "What if the spans named ",
    name,
    " were ",
    speed,
    make("button", "", "Replay"),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    addQuestion(state, name.value, speed.value);
    name.value = "";
  };
  return form;
}

const HELP =
  "The name is a regular expression, and its case counts. Each one that you add applies with the others. " +
  "You can also right-click a span, or press Replay beside a fix. The replayed run is drawn under the real one.";

registerPanel({
  id: "what-if",
  title: "What if",
  isOfOneRun: true,
  create(section, host) {
    const [asked, answer] = [make("div", "buttons"), make("div", "answer")];
    if (isReport) {
      section.append(make("p", "", "A report cannot replay the run; gpuline view can."));
    } else {
      section.append(make("div", "", questionForm(host.state), asked, make("p", "remark", HELP)), answer);
      followQuestion(host, asked, answer);
    }
    return {};
  },
});
