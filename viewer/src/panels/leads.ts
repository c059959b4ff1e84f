// Ways from a panel to another place: to the span behind a total that names none, and to a span's flame graph.
import type { Page, PageStart, Span } from "../data/api";
import { get, isReport } from "../data/routes";
import type { Selection } from "../data/routes";
import type { Host } from "./panel";

/** Goes to the first span of a selection that passes the test, or else to its very first. */
export async function revealFirst(
  host: Host,
  selection: Selection,
  test: (span: Span) => boolean,
): Promise<void> {
  let first: Span | undefined;
  for (let next: PageStart | null = { start: 0, skip: 0 }; next;) {
    const page: Page = await get("list", { ...selection, ...next });
    const found = page.spans.find(test);
    if (found) return host.bringIntoSight(found.id);
    first ??= page.spans.at(0);
    next = page.next;
  }
  if (!first) throw new Error("The timeline has no span for this row.");
  await host.bringIntoSight(first.id);
}

export function hasFlame(span: Span | null): boolean {
  return !isReport && span?.track_type === "thread" && span.duration_ns > 0;
}

/** With "", it follows the marked range again. */
export function showFlameOf(host: Host, id: string): void {
  host.state.choose("flame.of", id);
  host.showPanel("flame");
}
