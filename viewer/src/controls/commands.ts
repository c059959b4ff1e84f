// Everything that the user can ask for, once. Keys, buttons, the context menu and the palette all run these.
import { neighbourOf, rangeOfSpan } from "../data/api";
import { getSpan, isReport, request } from "../data/routes";
import type { Query } from "../data/routes";
import { byId, save } from "../dom";
import type { Host } from "../panels/panel";
import { panelCommands } from "../panels/tabs";
import { toggle } from "../state";
import { pictureAsPng, pictureAsSvg } from "../timeline/export";
import { rowKinds } from "../timeline/row_kind";
import { canHide, isPinned, moveRow, toggleThreads } from "../timeline/rows";
import type { Row } from "../timeline/rows";
import { followCommands } from "../live/commands";
import { findingCommands } from "./finding_commands";
import { searchCommands } from "./search";

/** What a command acts on: the place of the pointer, or else the middle of the view and the current row. */
export interface Target {
  time: number;
  row?: Row;
}

export interface Command {
  title: string;
  keys?: string[]; // as KeyboardEvent.key has them, with letters in capitals
  button?: string; // the id of an element that runs it
  inMenu?: boolean;
  applies?(target: Target): boolean;
  run(target: Target): Promise<void> | void;
}

const ZOOM_STEP = 1.5;
const PAN_STEP_PX = 120;
const SEARCHED_NAME_MAX = 200;

function viewCommands({ state, timeline }: Host): Command[] {
  async function fit(): Promise<void> {
    // It asks for the span, since the timeline's own copy comes only after the next picture.
    const range = state.measured ?? rangeOfSpan(await getSpan(state.selected));
    if (range) state.frame(range);
  }
  return [
    {
      title: "Zoom in",
      keys: ["+", "=", "W"],
      button: "zoom-in",
      inMenu: true,
      run: ({ time }) => state.zoom(1 / ZOOM_STEP, time),
    },
    {
      title: "Zoom out",
      keys: ["-", "S"],
      button: "zoom-out",
      inMenu: true,
      run: ({ time }) => state.zoom(ZOOM_STEP, time),
    },
    {
      title: "Zoom to the marked range or the selected span",
      keys: ["F"],
      button: "zoom-fit",
      inMenu: true,
      applies: () => Boolean(state.measured ?? state.selected),
      run: fit,
    },
    {
      title: "Zoom out to everything",
      keys: ["0"],
      button: "zoom-all",
      inMenu: true,
      run: () => state.setView(state.whole.from, state.whole.to),
    },
    { title: "Pan left", keys: ["A", "ArrowLeft"], run: () => state.pan(-PAN_STEP_PX * timeline.nsPerPixel) },
    { title: "Pan right", keys: ["D", "ArrowRight"], run: () => state.pan(PAN_STEP_PX * timeline.nsPerPixel) },
    {
      title: "Start the marked range here",
      keys: ["["],
      inMenu: true,
      run: ({ time }) => state.markStart(time),
    },
    { title: "End the marked range here", keys: ["]"], inMenu: true, run: ({ time }) => state.markEnd(time) },
  ];
}

function spanCommands(host: Host): Command[] {
  const { state, timeline } = host;
  const hasSelection = (): boolean => state.selected !== "";
  async function step(by: number): Promise<void> {
    const span = await getSpan(state.selected);
    if (!(by < 0 ? span.is_first : span.is_last)) await host.bringIntoSight(neighbourOf(span.id, by));
  }
  /** A selection comes along, to the span that is above or below it. */
  async function changeRow(by: number): Promise<void> {
    const { rows, current } = timeline;
    const from = current ?? timeline.rowOf(state.selected);
    const row = from ? rows[rows.indexOf(from) + by] : timeline.visibleRows().at(0);
    if (!row) return;
    timeline.current = row;
    timeline.scrollTo(row);
    const id = state.selected && (await timeline.spanFrom(row, (await getSpan(state.selected)).start_ns ?? 0));
    if (id) host.select(id);
  }
  async function enter({ row }: Target): Promise<void> {
    if (row?.foldable && row.type !== "lane") return toggle(state.folded, row.key);
    if (row && row !== timeline.rowOf(state.selected))
      return host.select(await timeline.spanFrom(row, state.view.from));
    const range = state.selected && rangeOfSpan(await getSpan(state.selected));
    if (range) state.frame(range);
  }
  async function searchName(): Promise<void> {
    const { name } = await getSpan(state.selected);
    Object.assign(state, { search: name.slice(0, SEARCHED_NAME_MAX), regex: "" });
  }
  return [
    { title: "Select the previous span", keys: [",", "ArrowLeft"], applies: hasSelection, run: () => step(-1) },
    { title: "Select the next span", keys: [".", "ArrowRight"], applies: hasSelection, run: () => step(1) },
    { title: "Go to the row above", keys: ["ArrowUp"], run: () => changeRow(-1) },
    { title: "Go to the row below", keys: ["ArrowDown"], run: () => changeRow(1) },
    { title: "Select a span of this row, or zoom to it", keys: ["Enter"], run: enter },
    { title: "Search for the selected span's name", inMenu: true, applies: hasSelection, run: searchName },
    {
      title: "Clear the selection and the marked range",
      keys: ["Escape"],
      inMenu: true,
      applies: () => Boolean(state.selected || state.measured || state.lit || state.kept),
      run: () => void Object.assign(state, { measured: null, lit: null, selected: "", kept: "" }),
    },
  ];
}

function rowCommands({ state, timeline }: Host): Command[] {
  function onRow(
    test: (row: Row) => boolean,
    act: (row: Row) => void,
  ): Pick<Command, "inMenu" | "applies" | "run"> {
    return {
      inMenu: true,
      applies: ({ row }) => row !== undefined && test(row),
      run: ({ row }) => row && act(row),
    };
  }
  function pin({ key }: Row): void {
    if (isPinned(state, key)) state.pinned.delete(key);
    else state.pinned.add(key);
    if (state.kept === key) state.kept = "";
  }
  function move(row: Row, by: number): void {
    moveRow(state, row.key, by);
    timeline.layOut();
    if (timeline.current) timeline.scrollTo(timeline.current);
  }
  const folds = (row: Row): boolean => timeline.rows.some((each) => each.key === row.key && each.foldable);
  return [
    { title: "Fold or unfold the row", keys: ["O"], ...onRow(folds, ({ key }) => toggle(state.folded, key)) },
    {
      title: "Fold or unfold all nested rows",
      keys: ["T"],
      button: "fold-all",
      inMenu: true,
      run: () => toggleThreads(state),
    },
    {
      title: "Pin or unpin the row",
      keys: ["P"],
      button: "row-pin",
      ...onRow((row) => row.type === "lane", pin),
    },
    {
      title: "Hide the row",
      keys: ["H"],
      button: "row-hide",
      ...onRow(canHide, ({ key }) => state.hidden.add(key)),
    },
    { title: "Move the row up", keys: ["K"], ...onRow(canHide, (row) => move(row, -1)) },
    { title: "Move the row down", keys: ["J"], ...onRow(canHide, (row) => move(row, 1)) },
    {
      title: "Remove the row",
      keys: ["Delete"],
      ...onRow(
        (row) => rowKinds.get(row.type)?.remove !== undefined,
        (row) => rowKinds.get(row.type)?.remove?.(state, row),
      ),
    },
    {
      title: "Show the hidden rows",
      keys: ["U"],
      inMenu: true,
      applies: () => state.hidden.size > 0,
      run: () => state.hidden.clear(),
    },
  ];
}

function pageCommands(host: Host): Command[] {
  const { timeline } = host;
  async function download(name: string, query: Query): Promise<void> {
    save(name, await (await request(name, query)).blob());
  }
  const applies = (): boolean => !isReport;
  return [
    { title: "Search names", keys: ["/"], run: () => byId("search").focus() },
    { title: "Filter the rows", run: () => byId("row-filter").focus() },
    ...panelCommands(host),
    {
      title: "Save the picture as PNG",
      button: "save-png",
      run: async () => save("timeline.png", await pictureAsPng(timeline)),
    },
    {
      title: "Save the picture as SVG",
      button: "save-svg",
      run: () => save("timeline.svg", pictureAsSvg(timeline)),
    },
    {
      title: "Save the listed events as CSV",
      button: "save-csv",
      applies,
      run: () => download("spans.csv", host.listed()),
    },
  ];
}

/** Of those that share a key, the last that applies has it. */
export function allCommands(host: Host): Command[] {
  return [
    viewCommands,
    spanCommands,
    rowCommands,
    searchCommands,
    findingCommands,
    followCommands,
    pageCommands,
  ].flatMap((some) => some(host));
}
