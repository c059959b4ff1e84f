// The events of a range that match the search, fetched a page at a time as the list scrolls.
import type { PageStart, Span } from "../data/api";
import { isJob, isKernelEvent, lacksStart } from "../data/jobs";
import { rowName } from "../data/places";
import { get } from "../data/routes";
import type { Selection } from "../data/routes";
import { activates, coalesced, gridRow, make } from "../dom";
import { duration, fieldsText, shortName, whole } from "../format";
import { LitEvents } from "./lit_events";
import { registerPanel } from "./panel";
import type { Host, Panel } from "./panel";

const NUMBER_COLUMNS = 3;
const LOOKAHEAD_PX = 400;

class EventList implements Panel {
  private readonly body = make("tbody", "");
  private readonly footer = make("p", "");
  private readonly guests = make("tfoot", "");
  private query: Selection = { from: 0, to: 0 };
  private next: PageStart | null = null;
  private readonly lit: LitEvents;
  private readonly fill = coalesced(() => this.fetchPages().then(() => this.lit.update()));

  constructor(
    private readonly panel: HTMLElement,
    private readonly host: Host,
  ) {
    const heading = gridRow("th", NUMBER_COLUMNS, [
      "start (ns)",
      "end (ns)",
      "duration",
      "kind",
      "row",
      "name",
    ]);
    this.panel.append(make("table", "grid", make("thead", "", heading), this.body, this.guests), this.footer);
    this.lit = new LitEvents(host, panel, this.body, this.guests, (span) => this.rowOf(span));
    this.panel.onscroll = this.fill;
  }

  show(): void {
    const query = this.host.listed();
    if (JSON.stringify(query) !== JSON.stringify(this.query)) {
      this.query = query;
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

  private async fetchPages(): Promise<void> {
    const { panel, query } = this;
    while (
      this.next &&
      !panel.hidden &&
      panel.scrollHeight - panel.scrollTop < panel.clientHeight + LOOKAHEAD_PX
    ) {
      const page = await get("list", { ...query, ...this.next });
      if (query !== this.query) return;
      this.body.append(...page.spans.map((span) => this.rowOf(span)));
      this.next = page.next;
      this.footer.textContent = page.next
        ? "Looking for more…"
        : `${whole(this.body.childElementCount)} in ${query.name && !this.host.state.measured ? "the whole trace" : "this range"}`;
    }
  }
}

registerPanel({ id: "events", title: "Events", create: (section, host) => new EventList(section, host) });
