// All that is known of the selected span.
import type { LinkedSpan, Span } from "../data/api";
import { rankPrefix } from "../data/places";
import { get, isReport } from "../data/routes";
import { activates, attempt, button, facts, gridRow, make } from "../dom";
import { duration, shortName, valueText, whole } from "../format";
import type { State } from "../state";
import { spanFacts } from "../timeline/tooltip";
import { jobEvents } from "./job_events";
import { registerPanel } from "./panel";
import type { Host } from "./panel";

const HEADING_MAX = 48;

async function showDurations(into: HTMLElement, id: string, reveal: Host["reveal"]): Promise<void> {
  const all = await get("durations", { id });
  const bars = all.histogram.map((count) => {
    const bar = make("i", "");
    bar.style.height = count ? `max(2px, ${(100 * count) / Math.max(...all.histogram)}%)` : "0";
    return bar;
  });
  into.replaceChildren(
    facts([
      ["count", whole(all.count)],
      ["total", duration(all.total_ns)],
      ["shortest, longest", `${duration(all.min_ns)}, ${duration(all.max_ns)}`],
      ["p50, p90, p99", [all.p50_ns, all.p90_ns, all.p99_ns].map(duration).join(", ")],
    ]),
    make("div", "histogram", ...bars),
    button("Go to the longest", () => reveal(all.longest)),
  );
}

function plotButtons(state: State, span: Span): HTMLElement[] {
  return Object.keys(span.args)
    .filter((key) => typeof span.args[key] === "number" && !key.endsWith("_ns"))
    .map((key) => button(`Plot ${key}`, () => state.togglePlot(`${span.name}\t${key}`)));
}

function showSelected(section: HTMLElement, host: Host, span: LinkedSpan | null, reveal: Host["reveal"]): void {
  const { state } = host;
  if (!span) return section.replaceChildren(make("p", "", "Click a span to see all of it."));
  const args = Object.entries(span.args).map(([key, value]): [string, string] => [key, valueText(value)]);
  const links = span.links.map((link) => {
    const row = gridRow("td", 0, [
      `${link.link} ${link.is_cause ? "from" : "to"}`,
      rankPrefix(state.trace, link.id) + shortName(link.name),
    ]);
    row.dataset.id = link.id;
    return activates(row, () => reveal(link.id, { otherEnd: span }));
  });
  const durations = make("div", "");
  durations.append(button("All with this name", () => attempt(showDurations(durations, span.id, reveal))));
  const more = span.has_more_links
    ? `The first ${links.length} links`
    : links.length || span.links_outside
      ? "Links"
      : "No links";
  section.replaceChildren(
    make(
      "div",
      "",
      make("h3", "", shortName(span.name).slice(0, HEADING_MAX)),
      spanFacts(state.trace, span),
      make("p", "full-name", span.name),
    ),
    make(
      "div",
      "",
      make("h3", "", args.length ? "Arguments" : "No arguments"),
      facts(args),
      make("p", "buttons", ...plotButtons(state, span)),
      jobEvents(host, span),
    ),
    make(
      "div",
      "",
      make("h3", "", more),
      make("table", "grid", make("tbody", "", ...links)),
      span.links_outside ? make("p", "remark", `${span.links_outside} to spans outside this report`) : "",
      make("h3", "", isReport ? "Durations in this report" : "Durations"),
      durations,
    ),
  );
}

registerPanel({
  id: "selected",
  title: "Selected",
  create: (section, host) => ({
    subject: () => host.timeline.selection?.id,
    show: () => showSelected(section, host, host.timeline.selection, (id, jump) => host.reveal(id, jump)),
  }),
});
