// SQL over the trace. A row that names a span or a time leads there.
import type { SqlAnswer, SqlRow } from "../data/api";
import { get, isReport } from "../data/routes";
import { button, byId, make, named } from "../dom";
import { whole } from "../format";
import { registerPanel } from "./panel";
import type { Host, Panel } from "./panel";
import { table } from "./table";

const FIRST_QUERY =
  "SELECT id, start_ns, duration_ns, track, name\nFROM spans ORDER BY duration_ns DESC LIMIT 100";
const TABLES = "spans, kernels, copies, tracks, arguments, roles, links, counters, jobs, notes";
/** The columns that number spans. Of the tables with an `id`, only `tracks` numbers anything else. */
const SPAN_SOURCE = /^(spans|jobs|samples)\.id$|\.(span|from|to|parent|operator|forward)_id$/;

class QueryPage implements Panel {
  private ran = "";
  private shownAt = 0; // the state's `choicesRead`, as Back can bring another order
  private answer: SqlAnswer | null = null;
  private readonly text = named("query-text", make("textarea", "", FIRST_QUERY));
  private readonly status = named("query-status", make("span", "", TABLES));
  private readonly cancel = named(
    "query-cancel",
    button("Cancel", () => this.running?.abort()),
  );
  private running: AbortController | null = null;

  constructor(
    section: HTMLElement,
    private readonly host: Host,
  ) {
    const run = named(
      "query-run",
      button("Run", () => void this.run()),
    );
    run.title = "Ctrl+Enter";
    this.cancel.disabled = true;
    this.status.role = "status";
    Object.assign(this.text, { ariaLabel: "Query", spellcheck: false });
    section.append(
      make("div", "", this.text, make("p", "", run, " ", this.cancel, " ", this.status)),
      named("query-rows", make("div", "")),
    );
    this.text.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) void this.run();
    };
  }

  /** Runs the URL's query, after a reload or Back. */
  show(): void {
    const { sql, choicesRead } = this.host.state;
    if (sql === this.ran && this.answer && this.shownAt !== choicesRead) this.showRows(this.answer);
    if (sql === this.ran || !sql) return;
    this.text.value = sql;
    void this.run();
  }

  private async run(): Promise<void> {
    // A new query has an order of its own.
    if (this.text.value !== this.host.state.sql) this.host.state.choose("sort.sql", "");
    this.ran = this.host.state.sql = this.text.value;
    this.host.state.onChange();
    this.running?.abort();
    const running = (this.running = new AbortController());
    this.answer = null;
    this.status.textContent = "running…";
    this.cancel.disabled = false;
    try {
      this.showRows(await get("sql", { query: this.text.value }, running.signal));
    } catch (error) {
      if (running !== this.running) return;
      this.status.textContent = running.signal.aborted ? "cancelled" : (error as Error).message;
      byId("query-rows").replaceChildren();
    }
    this.cancel.disabled = true;
  }

  private jumpOf(row: SqlRow, spanColumns: string[]): (() => void) | null {
    const span = spanColumns.find((column) => typeof row[column] === "number");
    const from = row.start_ns ?? row.time_ns;
    if (span) return () => this.host.reveal(String(row[span]));
    if (typeof from !== "number") return null;
    return () => this.host.state.frame({ from, to: Number(row.end_ns ?? from + Number(row.duration_ns ?? 0)) });
  }

  private showRows(answer: SqlAnswer): void {
    const { columns, sources, rows, has_more } = (this.answer = answer);
    const { state } = this.host;
    const spanColumns = columns.filter((_, index) => SPAN_SOURCE.test(sources[index] ?? ""));
    this.shownAt = state.choicesRead;
    byId("query-rows").replaceChildren(
      table<SqlRow>({
        id: "sql",
        state,
        rows,
        columns: columns.map((title) => ({ title, value: (row) => row[title] })),
        cut: has_more ? `the first ${whole(rows.length)} rows; ORDER BY sorts them all` : undefined,
        action: (row) => this.jumpOf(row, spanColumns),
      }),
    );
    this.status.textContent = `${has_more ? "the first " : ""}${whole(rows.length)} row${rows.length === 1 ? "" : "s"}`;
  }
}

registerPanel({
  id: "sql",
  title: "SQL",
  isOffered: () => !isReport,
  create: (section, host) => new QueryPage(section, host),
});
