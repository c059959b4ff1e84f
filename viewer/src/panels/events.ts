// The events of a range that match the search, fetched a page at a time as the list scrolls.
// They may be millions, so in any order but that of their starts, the server sorts them and gives the first page.
import type { PageStart, Span } from "../data/api";
import { isJob, isKernelEvent, lacksStart } from "../data/jobs";
import { rowName } from "../data/places";
import { onNewEdition } from "../data/edition";
import { get } from "../data/routes";
import type { Selection } from "../data/routes";
import { activates, button, coalesced, gridRow, make } from "../dom";
import { duration, fieldsText, shortName, whole } from "../format";
import { LitEvents } from "./lit_events";
import { registerPanel } from "./panel";
import type { Host, Panel } from "./panel";

const NUMBER_COLUMNS = 3;
const LOOKAHEAD_PX = 400;
/** The columns of `list` by their titles, with a minus where the largest come first. */
const FIRST_ORDERS = {
  "start (ns)": "start_ns",
  "end (ns)": "end_ns",
  duration: "-duration_ns",
  kind: "kind",
  row: "track",
  name: "name",
};
const BY_START = FIRST_ORDERS["start (ns)"];

const reversed = (order: string): string => (order.startsWith("-") ? order.slice(1) : `-${order}`);

class EventList implements Panel {
  private readonly body = make("tbody", "");
  private readonly footer = make("p", "");
  private readonly guests = make("tfoot", "");
  private query: Selection = { from: 0, to: 0 };
  private order = BY_START;
  private stop = new AbortController();
  private readonly headings = new Map<string, HTMLElement>(); // by their first orders
  private next: PageStart | null = null;
  private readonly lit: LitEvents;
  private readonly fill = coalesced(() => this.fetchPages().then(() => this.lit.update()));

  constructor(
    private readonly panel: HTMLElement,
    private readonly host: Host,
  ) {
    Object.entries(FIRST_ORDERS).forEach(([title, order], place) => {
      const sorter = button(title, () => this.sortBy(this.order === order ? reversed(order) : order));
      Object.assign(sorter, { className: "sorts", title: `Sort by ${title}` });
      this.headings.set(order, make("th", place < NUMBER_COLUMNS ? "number" : "", sorter));
    });
    const heading = make("tr", "", ...this.headings.values());
    this.panel.append(make("table", "grid", make("thead", "", heading), this.body, this.guests), this.footer);
    this.lit = new LitEvents(host, panel, this.body, this.guests, (span) => this.rowOf(span));
    this.panel.onscroll = this.fill;
    this.panel.tabIndex = -1; // or in Firefox, Tab would stop at the list before it reaches a row
    onNewEdition(() => (this.query = { from: 0, to: 0 }));
  }

  private sortBy(order: string): void {
    this.host.state.choose("sort.events", order === BY_START ? "" : order);
    this.show();
  }

  show(): void {
    const query = this.host.listed();
    const order = this.host.state.choice("sort.events") || BY_START;
    for (const [first, heading] of this.headings) {
      const direction = order.startsWith("-") ? "descending" : "ascending";
      heading.ariaSort = order === first || order === reversed(first) ? direction : null;
    }
    if (order !== this.order || JSON.stringify(query) !== JSON.stringify(this.query)) {
      [this.query, this.order] = [query, order];
      this.stop.abort();
      this.stop = new AbortController();
      this.next = { start: 0, skip: 0 };
      this.body.replaceChildren();
      this.footer.textContent = "";
    }
    this.fill();
  }

  private rowOf(span: Span): HTMLElement {
    const times = [lacksStart(span) ? null : span.start_ns, span.end_ns].map((ns) =>
      ns === null ? "" : whole(ns),
    );
    const row = gridRow("td", NUMBER_COLUMNS, [
      ...times,
      duration(lacksStart(span) ? null : span.duration_ns),
      span.kind,
      rowName(this.host.state.trace, span),
      isKernelEvent(span) || isJob(span) ? `${span.name}  ${fieldsText(span)}` : shortName(span.name),
    ]);
    row.dataset.id = span.id;
    return activates(row, () => this.host.reveal(span.id, { hold: "list" }));
  }

  private counted(count: number): string {
    return `${whole(count)} in ${this.query.name && !this.host.state.measured ? "the whole trace" : "this range"}`;
  }

  private async fetchSorted(): Promise<void> {
    const { signal } = this.stop;
    this.next = null;
    this.footer.textContent = "Sorting…";
    const page = await get("sorted", { ...this.query, order: this.order }, signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    if (!page || signal.aborted) return;
    const { spans, count } = page;
    this.body.append(...spans.map((span) => this.rowOf(span)));
    this.footer.textContent = `${spans.length < count ? `The first ${whole(spans.length)} in this order, of ` : ""}${this.counted(count)}`;
  }

  private async fetchPages(): Promise<void> {
    const { panel, query } = this;
    if (this.next && this.order !== BY_START) return this.fetchSorted();
    while (
      this.next &&
      !panel.hidden &&
      panel.scrollHeight - panel.scrollTop < panel.clientHeight + LOOKAHEAD_PX
    ) {
      const page = await get("list", { ...query, ...this.next });
      if (query !== this.query) return;
      this.body.append(...page.spans.map((span) => this.rowOf(span)));
      this.next = page.next;
      this.footer.textContent = page.next ? "Looking for more…" : this.counted(this.body.childElementCount);
    }
  }
}

registerPanel({ id: "events", title: "Events", create: (section, host) => new EventList(section, host) });
