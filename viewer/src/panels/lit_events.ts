// Lights the span under the pointer in the list of events, and a job's kernel events with it. With nothing under
// the pointer, a selected job is lit. The list never moves: what is not in sight in it shows at its foot.
import type { Span } from "../data/api";
import { eventsOfJob, isJob } from "../data/jobs";
import { attempt } from "../dom";
import type { Host } from "./panel";

export class LitEvents {
  private hovered: Span[] = [];
  private selected: Span[] = [];
  private selectedId = "";

  constructor(
    private readonly host: Host,
    private readonly panel: HTMLElement,
    private readonly body: HTMLElement,
    private readonly foot: HTMLElement,
    private readonly rowOf: (span: Span) => HTMLElement,
  ) {
    host.timeline.onHover.push((span, events) => {
      this.hovered = span ? [span, ...events] : [];
      this.update();
    });
  }

  /** After the list has grown, scrolled or come into sight, or the selection has changed. */
  update(): void {
    const { selection } = this.host.timeline;
    if (this.selectedId !== (selection?.id ?? "")) {
      [this.selectedId, this.selected] = [selection?.id ?? "", []];
      if (selection && isJob(selection)) attempt(this.follow(selection));
    }
    this.light(this.hovered.length ? this.hovered : this.selected);
  }

  private async follow(job: Span): Promise<void> {
    const events = await eventsOfJob(job);
    if (job.id !== this.selectedId) return;
    this.selected = [job, ...events];
    this.update();
  }

  private light(spans: Span[]): void {
    const { body, foot, panel } = this;
    const listed = (span: Span): Element | null => body.querySelector(`[data-id="${span.id}"]`);
    const guests = new Map([...foot.children].map((row) => [(row as HTMLElement).dataset.id, row]));
    for (const row of body.querySelectorAll(".lit")) row.classList.remove("lit");
    if (panel.hidden) return foot.replaceChildren();
    // The foot covers as many rows as it holds, and those may be among the lit ones.
    const { top, bottom } = panel.getBoundingClientRect();
    let away: Span[] = [];
    for (let count = -1; count < away.length;) {
      count = away.length;
      away = spans.filter((span) => {
        const box = listed(span)?.getBoundingClientRect();
        return !box || box.top < top + box.height || box.bottom > bottom - count * box.height;
      });
    }
    // A row that is there already stays, as it may have the focus, or be in the midst of a click.
    const rows = away.map((span) => guests.get(span.id) ?? this.rowOf(span));
    if (rows.length !== guests.size || rows.some((row, i) => row !== foot.children[i]))
      foot.replaceChildren(...rows);
    for (const row of [...rows, ...spans.filter((span) => !away.includes(span)).map(listed)])
      row?.classList.add("lit");
  }
}
