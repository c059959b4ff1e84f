// What the panels of the analyses share: a bar that says what the figures are of, with the panel's choices, and a
// body that is replaced when the answer comes.
import type { Command } from "../controls/commands";
import { isReport } from "../data/routes";
import { button, make } from "../dom";
import type { Child } from "../dom";
import { duration, percent } from "../format";
import type { Range, State } from "../state";
import type { Host, Panel } from "./panel";
import { numberColumn } from "./table";
import type { Column } from "./table";

export interface Contents {
  /** Follows the range in the bar: "1.089 ms of GPU time". */
  totals: string;
  body: Child[];
  /** If it is not of the range. */
  title?: string;
}

export function rangeTitle(state: State, range: Range | null): string {
  const { from, to } = range ?? state.whole;
  const all = state.trace.excerpt_of_ns ? "This excerpt" : "The whole trace";
  return `${range ? "The marked range" : all}: ${duration(to - from)}`;
}

/** One of a panel's settings. The URL leaves out the first value, which is the default. */
export class Choice {
  constructor(
    private readonly host: Host,
    private readonly panel: string,
    private readonly key: string,
    private readonly labels: Record<string, string>,
  ) {}

  /** Empty if the user has made none. */
  get chosen(): string {
    const value = this.host.state.choice(`${this.panel}.${this.key}`);
    return Object.keys(this.labels).includes(value) ? value : "";
  }

  choose(value: string): void {
    this.host.state.choose(`${this.panel}.${this.key}`, value);
    this.host.showPanel(this.panel);
  }

  buttons(): HTMLElement {
    const all = Object.entries(this.labels).map(([value, label]) =>
      Object.assign(
        button(label, () => this.choose(value)),
        { value },
      ),
    );
    return Object.assign(make("span", "choices", ...all), { role: "group", ariaLabel: this.key });
  }

  commands(title: (label: string) => string, applies: (value: string) => boolean): Command[] {
    return Object.entries(this.labels).map(([value, label]) => ({
      title: title(label),
      applies: () => applies(value),
      run: () => this.choose(value),
    }));
  }
}

export function press(buttons: HTMLElement, value: string): void {
  for (const each of buttons.querySelectorAll("button")) each.ariaPressed = String(each.value === value);
}

/** A setting that is on or off. */
export class Switch {
  constructor(
    private readonly host: Host,
    private readonly panel: string,
    private readonly key: string,
  ) {}

  get isOn(): boolean {
    return this.host.state.choice(`${this.panel}.${this.key}`) !== "";
  }

  flip(): void {
    this.host.state.choose(`${this.panel}.${this.key}`, this.isOn ? "" : "1");
    this.host.showPanel(this.panel);
  }

  box(): HTMLInputElement {
    return Object.assign(make("input", ""), { type: "checkbox", onchange: () => this.flip() });
  }
}

export abstract class AnalysisPanel implements Panel {
  protected readonly controls = make("span", "controls");
  private readonly heading = make("h3", "");
  private readonly totals = Object.assign(make("span", "totals"), { role: "status" });
  private readonly body = make("div", "analysis-body");

  constructor(
    private readonly section: HTMLElement,
    protected readonly host: Host,
  ) {
    section.classList.add("analysis");
    section.append(make("div", "analysis-bar", this.heading, this.totals, this.controls), this.body);
  }

  /** The settings on which the answer depends. */
  protected settings(): unknown {
    return null;
  }

  protected abstract contents(range: Range, signal: AbortSignal): Promise<Contents>;

  subject(): unknown {
    return [this.host.state.measured, this.settings()];
  }

  async show(signal: AbortSignal): Promise<void> {
    const { state } = this.host;
    const { range, remark } = state.analysed;
    const title = rangeTitle(state, isReport ? null : state.measured);
    this.section.ariaBusy = "true";
    this.totals.textContent = "working…";
    const contents = await this.contents(range, signal).catch((error: unknown): Contents => {
      if (signal.aborted) throw error;
      return { totals: "", body: [remarkOf((error as Error).message)] };
    });
    this.heading.textContent = this.heading.title = contents.title ?? title;
    this.totals.textContent = this.totals.title = [remark, contents.totals].filter(Boolean).join(" ");
    this.body.replaceChildren(...contents.body);
    this.section.ariaBusy = null;
  }
}

export function remarkOf(text: string): HTMLElement {
  return make("p", "remark", text);
}

/** With a bar behind the figure. */
export function shareColumn<Row>(title: string, part: (row: Row) => number, all: number): Column<Row> {
  function cell(row: Row): Child {
    const share = Math.min(part(row), all);
    const element = make("span", "share", percent(share, all));
    element.style.setProperty("--share", `${all ? (100 * share) / all : 0}%`);
    return element;
  }
  return { ...numberColumn(title, part), cell };
}

/** Leaves out the columns that no row has a value for. */
export function filled<Row>(columns: Column<Row>[], rows: Row[]): Column<Row>[] {
  return columns.filter((column) => rows.some((row) => column.value(row) !== null));
}

/** A short name for a path of names, for the URL. */
export function pathKey(parentKey: string, name: string): string {
  let hash = 0x811c9dc5;
  for (const text of [parentKey, name])
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36);
}
