// The critical path's block in Findings. The URL says whether it is drawn.
import type { Path } from "../data/api";
import type { Explanation } from "../data/findings";
import { get, isReport } from "../data/routes";
import { button, make, swatch } from "../dom";
import type { Child } from "../dom";
import { duration, percent, shortName } from "../format";
import type { State } from "../state";
import { PATH_PARTS } from "../timeline/kinds/path";
import { explained, paceBase, windowsOf } from "./explanation";
import type { Host } from "./panel";
import { numberColumn, table } from "./table";

/** Less start-up than this changes no share by a digit that is shown. */
const START_UP_SHARE_MIN = 0.0005;

export function togglePath(state: State): void {
  state.path = null;
  state.choose("path", state.choice("path") ? "" : "1");
}

/** The pace is a share of a path too, but of another time and in other parts. */
function againstPace(state: State, { critical_path: path }: Path, explanation: Explanation): Child[] {
  const { bound } = explanation;
  const steady = windowsOf(explanation)?.steady;
  if (!bound || bound.by === "display" || !steady || steady.from >= steady.to) return [];
  const pace = `The pace's ${percent(bound.share, 1)}`;
  const parts = "counts each short latency with the launch or the operation that it follows.";
  const earlyNs = steady.from - Number(path.start_ns);
  if (earlyNs <= (steady.to - steady.from) * START_UP_SHARE_MIN) return [make("p", "", `${pace} ${parts}`)];
  const mark = button("Leave that out", () => state.measure(steady.from, steady.to));
  const early = `This has ${duration(earlyNs)} of start-up or earlier work. `;
  return [
    make("p", "", early, isReport ? "" : mark),
    make("p", "", `${pace} is ${paceBase(explanation)}, and ${parts}`),
  ];
}

function pathFigures(state: State, drawn: Path, explanation: Explanation): Child[] {
  const { pieces, parts, critical_path: path } = drawn;
  const length = path.device_ns + path.host_ns + path.latency_ns;
  if (!length) return [make("p", "", "There is no critical path here.")];
  const key = PATH_PARTS.map(({ key, words, fill }) =>
    make("span", "", swatch(fill), `${percent(path[key], length)} ${words}`),
  );
  const isCut = pieces[0][1] !== path.start_ns || parts[0] !== path.start_ns;
  return [
    make("h3", "", `The critical path is ${duration(length)} long`),
    make("p", "key", ...key),
    ...againstPace(state, drawn, explanation),
    make("p", "", "Its row is at the top, and its spans are underlined."),
    isCut ? make("p", "", "Only its end is drawn. Mark a shorter range to see another part.") : "",
    table<(typeof path.names)[number]>({
      id: "path",
      state,
      rows: path.names,
      sortedBy: "time",
      columns: [
        numberColumn("time", ({ ns }) => ns, duration),
        numberColumn(
          "share",
          ({ ns }) => ns,
          (ns) => percent(ns, length),
        ),
        { title: "kind", value: ({ kind }) => kind },
        { title: "name", value: ({ name }) => shortName(name) },
      ],
      // Time in no span has a name in brackets.
      action: ({ name }) => (name.startsWith("(") ? null : () => state.searchFor(name)),
    }),
  ];
}

export function pathBlock(host: Host): HTMLElement {
  const { state } = host;
  const figures = make("div", "");
  function draw(path: Path | null): void {
    if (state.path === path) return;
    state.path = path;
    state.onChange();
  }
  host.errands.add({
    subject: () => state.choice("path") && state.analysed.range,
    async run(signal) {
      draw(null);
      if (!state.choice("path")) return figures.replaceChildren();
      figures.replaceChildren(make("p", "", "Following the path…"));
      const path = await get("path", state.analysed.range, signal);
      draw(path);
      figures.replaceChildren(...pathFigures(state, path, await explained(host, signal)));
    },
  });
  return make(
    "div",
    "path",
    button("Show or hide the critical path", () => togglePath(state)),
    figures,
  );
}
