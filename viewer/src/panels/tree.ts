// The figures of `tree`, as a table whose rows fold. Sorting orders the children of each node.
import type { Tree, TreeNode } from "../data/analyses";
import { get } from "../data/routes";
import { make } from "../dom";
import { counted, duration, shortName, whole } from "../format";
import { toggle } from "../state";
import type { Range, State } from "../state";
import { AnalysisPanel, Switch, filled, pathKey, remarkOf } from "./analysis";
import type { Contents } from "./analysis";
import { knownOffers } from "./offers";
import { registerPanel } from "./panel";
import type { Host } from "./panel";
import { Table, numberColumn } from "./table";
import type { Column } from "./table";

const ID = "tree";
const INDENT_PX = 12;
/** A node starts open if it has this share of the host's time or of the GPU's. */
const OPEN_SHARE = 0.15;

interface Row extends TreeNode {
  key: string;
  depth: number; // among those that are shown
  isOpen: boolean;
  parent: Row | null;
  children: Row[];
}

const wrappersOf = (host: Host): Switch => new Switch(host, ID, "wrappers");

/** The nodes that the user has opened or closed. */
function flippedKeys(state: State): Set<string> {
  return new Set(state.choice("tree.flipped").split("_").filter(Boolean));
}

/** A wrapper that is skipped leaves its children to its parent. */
function rowsOf(tree: Tree, flipped: Set<string>, hasWrappers: boolean): Row[] {
  const all: Row[] = [];
  const above: { key: string; row: Row | null }[] = [{ key: "", row: null }]; // by level
  for (const node of tree.nodes) {
    const { key: parentKey, row: parent } = above[node.level];
    const key = pathKey(parentKey, node.kind + node.name);
    above[node.level + 1] = { key, row: parent };
    if (node.is_wrapper && !hasWrappers) continue;
    const share = Math.max(
      node.inclusive_ns / (tree.inclusive_ns || 1),
      Number(node.gpu_ns) / (tree.gpu_ns || 1),
    );
    const isOpen = share >= OPEN_SHARE !== flipped.has(key);
    const row = { ...node, key, depth: parent ? parent.depth + 1 : 0, isOpen, parent, children: [] };
    above[node.level + 1].row = row;
    parent?.children.push(row);
    all.push(row);
  }
  // Children that took a wrapper's place are not yet in order among their new siblings.
  const byTime = (a: Row, b: Row): number =>
    b.inclusive_ns - a.inclusive_ns || Number(b.gpu_ns) - Number(a.gpu_ns);
  for (const { children } of all) children.sort(byTime);
  return all.sort(byTime);
}

function nameCell(row: Row): HTMLElement {
  const twisty = make("span", "twisty", row.children.length ? (row.isOpen ? "▾" : "▸") : "");
  const cell = make("span", isOnGpu(row) ? "on-gpu" : "", twisty, shortName(row.name));
  cell.style.paddingLeft = `${row.depth * INDENT_PX}px`;
  return cell;
}

function isOnGpu({ kind }: Row): boolean {
  return ["kernel", "copy", "memset"].includes(kind);
}

function columnsOf(tree: Tree): Column<Row>[] {
  const hasRanks = Number(tree.ranks) > 1;
  const onHost = (row: Row, ns: number): number | null =>
    isOnGpu(row) || (row.kind === "other" && !ns) ? null : ns;
  const overRanks: Column<Row>[] = [
    numberColumn("ranks", (row) => (row.ranks === tree.ranks ? null : row.ranks)),
    numberColumn("least", (row) => row.min_ns, duration),
    numberColumn("mean", (row) => row.mean_ns, duration),
    numberColumn("greatest", (row) => row.max_ns, duration),
    { ...numberColumn<Row>("slowest rank", (row) => row.slowest_rank), leastFirst: true },
  ];
  return [
    numberColumn("inclusive", (row) => onHost(row, row.inclusive_ns), duration),
    numberColumn("exclusive", (row) => onHost(row, row.exclusive_ns), duration),
    numberColumn("GPU", (row) => row.gpu_ns || null, duration),
    numberColumn("calls", (row) => row.calls || null),
    ...(hasRanks ? overRanks : []),
    { title: "name", value: (row) => row.name, cell: nameCell },
  ];
}

/** It is given all nodes, and shows those whose parents are open. */
class TreeTable extends Table<Row> {
  protected arrange(sort: (rows: Row[]) => Row[]): Row[] {
    const withChildren = (row: Row): Row[] => [
      row,
      ...(row.isOpen ? sort(row.children).flatMap(withChildren) : []),
    ];
    return sort(this.options.rows.filter(({ parent }) => !parent)).flatMap(withChildren);
  }

  private focus(row: Row): void {
    this.body.querySelector<HTMLElement>(`[data-key="${row.key}"]`)?.focus();
  }

  private flip(row: Row): void {
    const { state } = this.options;
    const flipped = flippedKeys(state);
    toggle(flipped, row.key);
    state.choose("tree.flipped", [...flipped].join("_"));
    row.isOpen = !row.isOpen;
    this.fill(this.body.childElementCount);
    this.focus(row);
  }

  protected lineOf(row: Row): HTMLTableRowElement {
    const line = super.lineOf(row);
    const folds = row.children.length > 0;
    line.dataset.key = row.key;
    line.ariaLevel = String(row.depth + 1);
    if (folds) line.ariaExpanded = String(row.isOpen);
    line.querySelector(".twisty")?.addEventListener("click", (event) => {
      if (!folds) return;
      event.stopPropagation();
      this.flip(row);
    });
    line.addEventListener("keydown", (event) => {
      if (event.altKey || (event.key !== "ArrowLeft" && event.key !== "ArrowRight")) return;
      event.preventDefault();
      if (folds && row.isOpen === (event.key === "ArrowLeft")) this.flip(row);
      else if (event.key === "ArrowLeft" && row.parent) this.focus(row.parent);
    });
    return line;
  }
}

class TreePanel extends AnalysisPanel {
  private readonly wrappers = wrappersOf(this.host);
  private readonly box = this.wrappers.box();
  private readonly label = make("label", "", this.box, "Python frames that only call another");

  constructor(section: HTMLElement, host: Host) {
    super(section, host);
    this.label.hidden = true;
    this.controls.append(this.label);
  }

  protected settings(): boolean {
    return this.wrappers.isOn;
  }

  protected async contents(range: Range, signal: AbortSignal): Promise<Contents> {
    const { host } = this;
    const tree = await get("panel/tree", range, signal);
    this.box.checked = this.wrappers.isOn;
    this.label.hidden = !tree.nodes.some((node) => node.is_wrapper);
    if (!tree.nodes.length)
      return { totals: "", body: [remarkOf("There is no region, call or GPU work here.")] };
    const rows = rowsOf(tree, flippedKeys(host.state), this.wrappers.isOn);
    const { length } = tree.nodes;
    const { element } = new TreeTable({
      id: ID,
      state: host.state,
      rows,
      columns: filled(columnsOf(tree), rows),
      sortedBy: "inclusive",
      cut: tree.nodes_left_out
        ? `the ${whole(length)} largest nodes, of ${whole(length + tree.nodes_left_out)}`
        : undefined,
      action: ({ span }) => (span ? () => host.reveal(span) : null),
    });
    element.role = "treegrid";
    const onGpu = tree.gpu_ns === null ? "" : ` and ${duration(tree.gpu_ns)} on the GPU`;
    const over =
      Number(tree.ranks) > 1 ? `the threads of ${counted(Number(tree.ranks), "rank")}` : "the threads";
    return {
      totals: `${duration(tree.inclusive_ns)} on the host${onGpu}, summed over ${over}.`,
      body: [
        make(
          "div",
          "scrolls",
          ...tree.notes.map(({ code, message }) => remarkOf(`${code}: ${message}`)),
          element,
        ),
      ],
    };
  }
}

registerPanel({
  id: ID,
  title: "Tree",
  isOfOneRun: true,
  needs: ({ host }) => host,
  create: (section, host) => new TreePanel(section, host),
  commands: (host) => [
    {
      title: "Show or hide the tree's Python frames that only call another",
      applies: () => knownOffers?.host === true,
      run: () => wrappersOf(host).flip(),
    },
  ],
});
