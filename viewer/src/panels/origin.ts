// Where the selected span came from: a kernel's operator, module and source line, and the stack of its launch.
import type { Operation, Origin, Place } from "../data/analyses";
import type { Span } from "../data/api";
import { get } from "../data/routes";
import { activates, button, make } from "../dom";
import type { Child } from "../dom";
import { shortName } from "../format";
import { remarkOf } from "./analysis";
import type { Host } from "./panel";

const OPERATIONS = ["kernel", "copy", "memset"];

export function hasOrigin(span: Span): boolean {
  return OPERATIONS.includes(span.kind) || span.track_type === "thread";
}

function operationFacts(operation: Operation, go: (place: Place) => void): HTMLElement {
  const { operator_span, forward, step } = operation;
  const pairs: [string, string | null | undefined, Place?][] = [
    ["operator", operation.operator, operator_span ?? undefined],
    ["inputs", operation.shapes],
    [
      "gradient of",
      forward?.name ?? (operation.is_backward ? "an operator that is not in the trace" : null),
      forward ?? undefined,
    ],
    ["module", operation.module],
    ["line", operation.line],
    ["step", step?.name, step ?? undefined],
    ["category", operation.category],
  ];
  const rows = pairs.flatMap(([label, text, place]) => {
    const row = make("tr", "", make("th", "", label), make("td", "", text ?? ""));
    return text ? [place ? activates(row, () => go(place)) : row] : [];
  });
  return make("table", "origin", make("tbody", "", ...rows));
}

/** A stack has an order of its own, so it is a list. Libraries' frames are left out until they are asked for. */
function stackList({ around, stack }: Origin, go: (place: Place) => void): Child[] {
  const spans = around.map((place) => {
    const item = make("li", place.brief_name === null ? "foreign" : "", shortName(place.name));
    return activates(item, () => go(place));
  });
  const frames = stack.map(([name, file, line, isOwn]) =>
    make("li", isOwn ? "" : "foreign", file ? `${name}  ${file}:${line}` : name),
  );
  return [["Within", spans] as const, ["Stack", frames] as const].flatMap(([title, items]) => {
    if (!items.length) return [];
    const own = items.filter((item) => !item.classList.contains("foreign"));
    const list = make("ol", "stack", ...(own.length ? own : items));
    const more = button(`and ${items.length - own.length} of libraries`, () => {
      list.replaceChildren(...items);
      more.remove();
    });
    return [
      make("h3", "", `${title}, innermost first`),
      list,
      list.childElementCount < items.length ? more : "",
    ];
  });
}

function remarkOn({ launch, is_of_graph, has_capture }: Operation): string {
  if (!launch) return "Its launch is not in the trace.";
  if (has_capture) return "It ran in a graph, and these are of the call that was captured.";
  return is_of_graph ? "It ran in a graph. For its operator, open the trace of the capture too." : "";
}

export async function originBlock(host: Host, span: Span, signal: AbortSignal): Promise<Child[]> {
  const go = ({ id }: Place): void => host.reveal(id, { otherEnd: span });
  const origin = await get("panel/origin", { id: span.id }, signal);
  const { operation } = origin;
  // A call's own stack is among its arguments.
  if (!operation) return stackList({ ...origin, stack: [] }, go);
  const remark = remarkOn(operation);
  return [
    make("h3", "", "Launched by"),
    operationFacts(operation, go),
    remark && remarkOf(remark),
    ...stackList(origin, go),
  ];
}
