// The table of every panel: its headings sort it, and its rows lead somewhere, by mouse or by keyboard.
// The whole of it is sorted, but only a page of rows is made at a time.
import { button, make } from "../dom";
import type { Child } from "../dom";
import { whole } from "../format";
import type { State } from "../state";

const PAGE_ROWS = 200;

/** Null is unknown: it is shown as nothing, and sorts last both ways. */
export type Value = number | string | null;

export interface Column<Row> {
  title: string;
  /** What it sorts by. Numbers are set to the right, and sort with the largest first. */
  value(row: Row): Value;
  /** What a cell shows, if not its value. */
  cell?(row: Row): Child;
  /** The heading's tooltip. */
  hint?: string;
  /** For numbers such as a start or a rank. */
  leastFirst?: boolean;
}

export interface TableOptions<Row> {
  /** Its order is kept in the URL under this name. */
  id: string;
  state: State;
  columns: Column<Row>[];
  /** They stay in this order until the user sorts them. */
  rows: Row[];
  /** The title of the column by which `rows` are in order already. */
  sortedBy?: string;
  /** What a click or Enter on this row does, if anything. */
  action?(row: Row): (() => void) | null;
  /** If `rows` are not all there are, which they are: "the 100 with most time, of 2,310". */
  cut?: string;
  /** To give a row a class or a `data-` attribute. */
  decorate?(line: HTMLTableRowElement, row: Row): void;
}

export interface Order {
  title: string;
  isRising: boolean;
}

export function numberColumn<Row>(
  title: string,
  value: (row: Row) => number | null,
  format: (value: number) => string = whole,
): Column<Row> {
  const cell = (row: Row): string => {
    const number = value(row);
    return number === null ? "" : format(number);
  };
  return { title, value, cell };
}

/** Making one takes 40 ms, so it waits for the first sort. */
let collator: Intl.Collator | undefined;

/** Rows that are equal keep their order. In a column of both, numbers come before texts, as in SQL. */
export function sorted<Row>(rows: Row[], column: Column<Row>, isRising: boolean): Row[] {
  const texts = (collator ??= new Intl.Collator("en", { numeric: true }));
  function compare(one: Value, other: Value): number {
    if (one === null || other === null) return Number(one === null) - Number(other === null);
    const sign = isRising ? 1 : -1;
    if (typeof one !== typeof other) return typeof one === "number" ? -sign : sign;
    return sign * (typeof one === "number" ? one - Number(other) : texts.compare(one, String(other)));
  }
  const keyed = rows.map((row) => ({ row, value: column.value(row) }));
  return keyed.sort((one, other) => compare(one.value, other.value)).map(({ row }) => row);
}

export class Table<Row> {
  readonly element = make("table", "grid");
  protected readonly body = make("tbody", "");
  private readonly foot = make("tfoot", "");
  private readonly headings: HTMLElement[];
  private readonly isNumber: boolean[];
  private inOrder: Row[] = [];

  constructor(protected readonly options: TableOptions<Row>) {
    const { id, columns, rows, cut } = options;
    this.isNumber = columns.map((column) => rows.some((row) => typeof column.value(row) === "number"));
    this.headings = columns.map((column, index) => {
      const sorter = button(column.title, () => this.sortBy(column));
      sorter.className = "sorts";
      sorter.title = column.hint ?? `Sort by ${column.title}`;
      return make("th", this.isNumber[index] ? "number" : "", sorter);
    });
    this.element.dataset.table = id;
    if (cut) this.element.append(make("caption", "", `These are ${cut}. Sorting orders only these.`));
    this.element.append(make("thead", "", make("tr", "", ...this.headings)), this.body, this.foot);
    this.body.addEventListener("focusin", ({ target }) => this.takeTab(target as HTMLElement));
    this.fill();
  }

  private firstOrder(column: Column<Row>): Order {
    const isNumber = this.isNumber[this.options.columns.indexOf(column)];
    return { title: column.title, isRising: !isNumber || Boolean(column.leastFirst) };
  }

  /** In the URL it is the column's title, after a minus if the largest come first. */
  private get chosenOrder(): Order | null {
    const { state, id, columns } = this.options;
    const text = state.choice(`sort.${id}`);
    const order = { title: text.replace(/^-/, ""), isRising: !text.startsWith("-") };
    return text && columns.some(({ title }) => title === order.title) ? order : null;
  }

  private get order(): Order | null {
    const given = this.options.columns.find(({ title }) => title === this.options.sortedBy);
    return this.chosenOrder ?? (given ? this.firstOrder(given) : null);
  }

  private sortBy(column: Column<Row>): void {
    const { order } = this;
    const isRising = order?.title === column.title ? !order.isRising : this.firstOrder(column).isRising;
    this.options.state.choose(`sort.${this.options.id}`, `${isRising ? "" : "-"}${column.title}`);
    this.fill();
  }

  /** The rows to show, given what sorts any list of them. */
  protected arrange(sort: (rows: Row[]) => Row[]): Row[] {
    return sort(this.options.rows);
  }

  protected fill(atLeast = 0): void {
    const { order, chosenOrder } = this;
    const column = this.options.columns.find(({ title }) => title === order?.title);
    this.inOrder = this.arrange((rows) =>
      column && chosenOrder ? sorted(rows, column, chosenOrder.isRising) : rows,
    );
    this.headings.forEach((heading, index) => {
      const isSorted = this.options.columns[index] === column;
      heading.ariaSort = isSorted ? (order?.isRising ? "ascending" : "descending") : null;
    });
    this.body.replaceChildren();
    this.addRows(Math.max(atLeast, PAGE_ROWS));
    this.body.firstElementChild?.setAttribute("tabindex", "0");
  }

  private addRows(count: number): void {
    const start = this.body.childElementCount;
    this.body.append(...this.inOrder.slice(start, start + count).map((row) => this.lineOf(row)));
    const left = this.inOrder.length - this.body.childElementCount;
    const more = button(`Show more (${whole(left)} left)`, () => {
      this.addRows(PAGE_ROWS);
      this.body.rows[start + count].focus();
    });
    const cell = Object.assign(make("th", "", more), { colSpan: this.headings.length });
    this.foot.replaceChildren(...(left ? [make("tr", "", cell)] : []));
  }

  /** Tab stops at one row, so that it need not pass them all. */
  private takeTab(line: HTMLElement): void {
    if (line.parentElement !== this.body) return;
    this.body.querySelector("tr[tabindex='0']")?.setAttribute("tabindex", "-1");
    line.tabIndex = 0;
  }

  protected lineOf(row: Row): HTMLTableRowElement {
    const cells = this.options.columns.map((column, index) => {
      const content = column.cell?.(row) ?? String(column.value(row) ?? "");
      const cell = make("td", this.isNumber[index] ? "number" : "", content);
      if (!this.isNumber[index]) cell.title = String(column.value(row) ?? "");
      return cell;
    });
    const action = this.options.action?.(row) ?? null;
    const line = Object.assign(make("tr", action ? "jumps" : "", ...cells), { tabIndex: -1, onclick: action });
    line.onkeydown = (event) => {
      if (event.altKey || event.target !== line) return;
      const targets: Record<string, Element | null | undefined> = {
        ArrowUp: line.previousElementSibling,
        ArrowDown: line.nextElementSibling,
        Home: this.body.firstElementChild,
        End: this.body.lastElementChild,
      };
      if (event.key === "Enter") action?.();
      else if (event.key in targets) (targets[event.key] as HTMLElement | null)?.focus();
      else return;
      event.preventDefault();
    };
    this.options.decorate?.(line, row);
    return line;
  }
}

export function table<Row>(options: TableOptions<Row>): HTMLTableElement {
  return new Table(options).element;
}
