// The controls above the timeline, and the parts of the page that never change.
import type { Trace } from "../data/api";
import { isSearch } from "../data/report/search";
import { button, byId, make, showMessage, swatch } from "../dom";
import { counted, duration, parseDuration } from "../format";
import type { State } from "../state";
import type { Key } from "../timeline/paint_lanes";

const FIELDS = {
  search: "search",
  kind: "kind",
  least: "least",
  argument: "argument",
  rows: "row-filter",
} as const;
const CHIP_WORDS = { search: "name:", kind: "kind:", least: "at least", argument: "filter:", rows: "rows:" };
const KEYS = Object.keys(FIELDS) as (keyof typeof FIELDS)[];

export function describeTrace(trace: Trace): void {
  const files = trace.name + (trace.files > 1 ? ` and ${trace.files - 1} more` : "");
  const part = `${duration(trace.start_ns)} to ${duration(trace.end_ns)}`;
  const name = trace.excerpt_of_ns ? `Excerpt of ${files}: ${part} of ${duration(trace.excerpt_of_ns)}` : files;
  document.title = `${name} · gpuline`;
  byId("fold-all").hidden = trace.tracks.every(({ depths }) => depths.length < 2);
  byId("title").textContent = byId("title").title = name;
}

let legendShown = "";

/** Only the colours that are in the picture. */
export function showLegend(key: Key): void {
  if (legendShown === (legendShown = [...key].join())) return;
  // Remarks are long, and go last in case the line is too short.
  const entries = [...key]
    .sort(([, one], [, other]) => Number(!one) - Number(!other))
    .map(([words, fill]) => make("span", "", fill && swatch(fill), words));
  byId("legend").replaceChildren(...entries);
  byId("legend").title = [...key.keys()].join("\n");
}

export function fillToolbar(state: State): void {
  for (const key of KEYS) {
    const field = byId<HTMLInputElement>(FIELDS[key]);
    if (field.value !== state[key]) field.value = state[key];
    field.classList.toggle("on", state[key] !== "");
  }
  byId<HTMLInputElement>("regex").checked = Boolean(state.regex);
  byId<HTMLButtonElement>("zoom-fit").disabled = !state.measured && !state.selected;
  showChips(state);
}

/** Whatever changes what is shown has a chip, which says so and turns it off. */
function showChips(state: State): void {
  const { measured, lit, hidden } = state;
  const chips: [words: string | null | false, off: Partial<State>][] = [
    [measured && `marked: ${duration(measured.to - measured.from)}`, { measured: null }],
    [lit && `evidence: ${duration(lit.to - lit.from)}`, { lit: null, kept: "" }],
    [hidden.size > 0 && `${counted(hidden.size, "row")} hidden`, { hidden: new Set() }],
    ...KEYS.map((key): [string, Partial<State>] => [
      state[key] && `${CHIP_WORDS[key]} ${state[key]}`,
      { [key]: "" },
    ]),
  ];
  const on = chips.filter(([words]) => words);
  if (on.map(([words]) => words).join("") === byId("chips").textContent) return;
  byId("chips").replaceChildren(
    ...on.map(([words, off]) => {
      const chip = button(String(words), () => Object.assign(state, off).onChange());
      chip.title = "Turn this off";
      return chip;
    }),
  );
}

export function watchToolbar(state: State, onSearch: () => unknown): void {
  function read(): void {
    for (const key of KEYS) state[key] = byId<HTMLInputElement>(FIELDS[key]).value;
    state.regex = byId<HTMLInputElement>("regex").checked ? "1" : "";
    if (isSearch(state.query(state.view))) onSearch();
    state.onChange();
    if (state.least && Number.isNaN(parseDuration(state.least)))
      showMessage("Give a time such as 5us or 1.5ms.");
  }
  byId("regex").oninput = read;
  for (const id of Object.values(FIELDS)) {
    const field = byId<HTMLInputElement>(id);
    field.oninput = read;
    field.onkeydown = (event) => {
      if (
        event.key !== "Escape" &&
        event.key !== "Enter" &&
        (event.key !== "ArrowDown" || id !== FIELDS.search)
      )
        return;
      event.preventDefault();
      if (event.key === "Enter" && id === FIELDS.search && field.value)
        return byId(event.shiftKey ? "match-previous" : "match-next").click();
      if (event.key === "Escape") field.value = "";
      read();
      byId("timeline").focus();
    };
  }
}
