// The search over the whole trace: its count, its marks on the overview bar, and the steps from match to match.
import { isSearch } from "../data/report/search";
import { get, getSpan } from "../data/routes";
import type { Selection } from "../data/routes";
import { byId } from "../dom";
import { whole } from "../format";
import type { Host } from "../panels/panel";
import type { Command } from "./commands";

const MARK_BINS = 1024;

class Search {
  private tally: { count: number; before: number } | null = null;
  /** The server gives the place of the first match that was gone to. Further steps are counted from there. */
  private walk = { query: "", first: "", steps: 0, current: "" };

  constructor(private readonly host: Host) {
    host.errands.add({ subject: () => [this.query, this.walk.first], run: (signal) => this.count(signal) });
    host.errands.add({ subject: () => host.state.selected, run: () => this.showCount() });
  }

  get query(): Selection {
    return this.host.state.query(this.host.state.whole);
  }

  private get isOnMatch(): boolean {
    return this.walk.query === JSON.stringify(this.query) && this.walk.current === this.host.state.selected;
  }

  private async count(signal: AbortSignal): Promise<void> {
    const { host, query } = this;
    this.tally = null;
    if (this.walk.query !== JSON.stringify(query)) host.timeline.marks = [];
    byId("matches").hidden = !isSearch(query);
    byId("match-count").textContent = "counting…";
    host.redraw();
    if (!isSearch(query)) return;
    try {
      const found = await get("search", { ...query, bins: MARK_BINS, id: this.walk.first }, signal);
      [this.tally, host.timeline.marks] = [found, found.counts];
    } catch {
      // The picture has the same search, and says what is wrong with it.
      if (!signal.aborted) byId("matches").hidden = true;
    }
    this.showCount();
    host.redraw();
  }

  private showCount(): void {
    if (!this.tally) return;
    const { count, before } = this.tally;
    const place = ((((before + this.walk.steps) % count) + count) % count) + 1;
    byId("match-count").textContent =
      count && this.isOnMatch
        ? `${whole(place)} of ${whole(count)}`
        : `${whole(count)} ${count === 1 ? "match" : "matches"}`;
  }

  /** From the selected span if that is in view, and else from the view's edge. */
  private async origin(by: number): Promise<{ id: string } | { at: number }> {
    const { selected, view } = this.host.state;
    const span = selected && !this.isOnMatch ? await getSpan(selected) : null;
    const isInView = span && Number(span.start_ns) <= view.to && Number(span.end_ns) >= view.from;
    return this.isOnMatch || isInView
      ? { id: selected }
      : { at: by > 0 ? Math.floor(view.from) : Math.ceil(view.to) };
  }

  async step(by: 1 | -1): Promise<void> {
    const { query, isOnMatch } = this;
    const { id } = await get("next", { ...query, ...(await this.origin(by)), back: Number(by < 0) });
    if (id === null) return;
    this.walk = isOnMatch
      ? { ...this.walk, steps: this.walk.steps + by, current: id }
      : { query: JSON.stringify(query), first: id, steps: 0, current: id };
    await this.host.bringIntoSight(id);
    this.host.errands.update();
  }
}

export function searchCommands(host: Host): Command[] {
  const search = new Search(host);
  const applies = (): boolean => isSearch(search.query);
  return [
    { title: "Go to the next match", keys: ["N"], button: "match-next", applies, run: () => search.step(1) },
    {
      title: "Go to the previous match",
      keys: ["B"],
      button: "match-previous",
      applies,
      run: () => search.step(-1),
    },
  ];
}
