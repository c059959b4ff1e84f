// All that is known of the selected span.
import type { LinkedSpan, Span } from "../data/api";
import { rankPrefix } from "../data/places";
import { get, isReport } from "../data/routes";
import { attempt, button, facts, make, named } from "../dom";
import { duration, shortName, valueText, whole } from "../format";
import type { State } from "../state";
import { spanFacts } from "../timeline/tooltip";
import { jobEvents } from "./job_events";
import { remarkOf } from "./analysis";
import { hasFlame, showFlameOf } from "./leads";
import { hasOrigin, originBlock } from "./origin";
import { registerPanel } from "./panel";
import type { Host } from "./panel";
import { table } from "./table";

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

function linksTable(host: Host, span: LinkedSpan): HTMLElement {
  return table({
    id: "links",
    state: host.state,
    rows: span.links,
    columns: [
      { title: "link", value: (link) => `${link.link} ${link.is_cause ? "from" : "to"}` },
      { title: "span", value: (link) => rankPrefix(host.state.trace, link.id) + shortName(link.name) },
    ],
    cut: span.has_more_links ? `the first ${span.links.length} links` : undefined,
    action: (link) => () => host.reveal(link.id, { otherEnd: span }),
    decorate: (line, link) => (line.dataset.id = link.id),
  });
}

/** It may take a while, so the rest does not wait for it. */
function originColumn(host: Host, span: Span, signal: AbortSignal): HTMLElement {
  const column = named("origin", make("div", ""));
  originBlock(host, span, signal).then(
    (children) => {
      const flame = button("Flame graph of this span", () => showFlameOf(host, span.id));
      column.append(...children, hasFlame(span) ? make("p", "", flame) : "");
    },
    (error: Error) => column.append(remarkOf(error.message)),
  );
  return column;
}

function showSelected(section: HTMLElement, host: Host, signal: AbortSignal): void {
  const { state } = host;
  const span = host.timeline.selection;
  const reveal: Host["reveal"] = (id) => host.reveal(id);
  if (!span) return section.replaceChildren(make("p", "", "Click a span to see all of it."));
  const args = Object.entries(span.args).map(([key, value]): [string, string] => [key, valueText(value)]);
  const durations = make("div", "");
  durations.append(button("All with this name", () => attempt(showDurations(durations, span.id, reveal))));
  section.replaceChildren(
    make(
      "div",
      "",
      make("h3", "", shortName(span.name).slice(0, HEADING_MAX)),
      spanFacts(state.trace, span),
      make("p", "full-name", span.name),
    ),
    hasOrigin(span) ? originColumn(host, span, signal) : "",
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
      make("h3", "", span.links.length || span.links_outside ? "Links" : "No links"),
      span.links.length ? linksTable(host, span) : "",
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
    show: (signal) => showSelected(section, host, signal),
  }),
});
