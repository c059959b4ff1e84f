// A small SVG picture that fills its place, and is drawn again when that changes size.
import { make } from "../dom";
import type { Child } from "../dom";

export function shape(
  tag: string,
  attributes: Record<string, string | number>,
  ...children: Child[]
): SVGElement {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
  element.append(...children);
  return element;
}

export function chart(label: string, draw: (width: number, height: number) => SVGElement[]): HTMLElement {
  const picture = shape("svg", { role: "img", "aria-label": label });
  const place = make("div", "chart", picture);
  const watcher = new ResizeObserver(() => {
    if (!place.isConnected) watcher.disconnect();
    else if (place.clientWidth) picture.replaceChildren(...draw(place.clientWidth, place.clientHeight));
  });
  watcher.observe(place);
  return place;
}
