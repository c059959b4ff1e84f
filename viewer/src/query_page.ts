// SQL over the trace. A row that names a span or a time leads there.
import { keepDigits, request } from "./api";
import { byId, make } from "./dom";
import { whole } from "./format";
import type { State } from "./state";

type Row = Record<string, string | number | null>;
interface Answer {
  columns: string[];
  rows: Row[];
  has_more: boolean;
}

const SPAN_COLUMNS = ["id", "span_id", "to_id", "from_id", "call_id"];

export class QueryPage {
  private readonly text = byId<HTMLTextAreaElement>("query-text");
  private readonly status = byId("query-status");
  private readonly cancel = byId<HTMLButtonElement>("query-cancel");
  private running: AbortController | null = null;

  constructor(
    private readonly state: State,
    private readonly reveal: (id: string) => void,
  ) {
    byId("query-run").onclick = () => void this.run();
    this.cancel.onclick = () => this.running?.abort();
    this.text.onkeydown = (event) => {
      event.stopPropagation();
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) void this.run();
    };
  }

  private async run(): Promise<void> {
    this.running?.abort();
    const running = (this.running = new AbortController());
    this.status.textContent = "running…";
    this.cancel.disabled = false;
    try {
      const response = await request("api/sql", { query: this.text.value }, running.signal);
      this.show(JSON.parse(await response.text(), keepDigits) as Answer);
    } catch (error) {
      if (running !== this.running) return;
      this.status.textContent = running.signal.aborted ? "cancelled" : (error as Error).message;
      byId("query-rows").replaceChildren();
    }
    this.cancel.disabled = true;
  }

  private jumpOf(row: Row): (() => void) | null {
    // The id of a row of `tracks` is no span's.
    const span = "file" in row ? undefined : SPAN_COLUMNS.find((column) => typeof row[column] === "number");
    const from = row.start_ns ?? row.time_ns;
    if (span) return () => this.reveal(String(row[span]));
    if (typeof from !== "number") return null;
    return () => this.state.frame({ from, to: Number(row.end_ns ?? from + Number(row.duration_ns ?? 0)) });
  }

  private show({ columns, rows, has_more }: Answer): void {
    const align = (column: string): string => (typeof rows[0]?.[column] === "number" ? "number" : "");
    const lines = rows.map((row) => {
      const line = make("tr", "", ...columns.map((key) => make("td", align(key), String(row[key] ?? ""))));
      line.onclick = this.jumpOf(row);
      line.classList.toggle("jumps", line.onclick !== null);
      return line;
    });
    const heading = make("tr", "", ...columns.map((column) => make("th", align(column), column)));
    byId("query-rows").replaceChildren(make("table", "grid", heading, ...lines));
    this.status.textContent = `${has_more ? "the first " : ""}${whole(rows.length)} row${rows.length === 1 ? "" : "s"}`;
  }
}
