// Elements are built from nodes and strings, never from markup, so text from a trace stays text.

const RESIZE_STEP_PX = 40;

export type Child = Node | string;

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export function named<T extends HTMLElement>(id: string, element: T): T {
  element.id = id;
  return element;
}

export function button(label: string, action: () => void): HTMLButtonElement {
  const element = make("button", "", label);
  element.onclick = action;
  return element;
}

export interface Chooser {
  element: HTMLElement;
  select: HTMLSelectElement;
  /** It is hidden while there is nothing to choose between. */
  offer(options: [value: string, words: string][], chosen: string): void;
}

/** A labelled list to choose from. */
export function chooser(id: string, label: string, take: (value: string) => void): Chooser {
  const select = named(id, make("select", ""));
  const element = Object.assign(make("label", "", label, select), { hidden: true });
  select.onchange = () => take(select.value);
  let offered = "";
  function offer(options: [string, string][], chosen: string): void {
    if (offered !== JSON.stringify(options))
      select.replaceChildren(...options.map(([value, words]) => new Option(words, value)));
    offered = JSON.stringify(options);
    select.value = chosen;
    element.hidden = options.length < 2;
  }
  return { element, select, offer };
}

const STEP_KEYS: Record<string, "previousElementSibling" | "nextElementSibling" | undefined> = {
  ArrowUp: "previousElementSibling",
  ArrowLeft: "previousElementSibling",
  ArrowDown: "nextElementSibling",
  ArrowRight: "nextElementSibling",
};

/** Makes a row or a bar answer to a click and to Enter. Tab reaches it, and the arrows go to its neighbours. */
export function activates<T extends HTMLElement>(element: T, action: () => void): T {
  element.classList.add("jumps");
  element.tabIndex = 0;
  element.onclick = action;
  element.onkeydown = (event) => {
    const step = STEP_KEYS[event.key];
    if (event.altKey || (!step && event.key !== "Enter")) return;
    event.preventDefault();
    if (step) (element[step] as HTMLElement | null)?.focus();
    else action();
  };
  return element;
}

/** A handle that is dragged, or moved with the arrows, along one axis. */
export function resizes(handle: HTMLElement, axis: "x" | "y", moveTo: (edge: number) => void): void {
  const [less, more] = axis === "x" ? ["ArrowLeft", "ArrowRight"] : ["ArrowUp", "ArrowDown"];
  handle.onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
  handle.onpointermove = (event) => handle.hasPointerCapture(event.pointerId) && moveTo(event[axis]);
  handle.onkeydown = (event) => {
    if (event.altKey || (event.key !== less && event.key !== more)) return;
    event.preventDefault();
    const { x, y, width, height } = handle.getBoundingClientRect();
    moveTo(
      (axis === "x" ? x + width / 2 : y + height / 2) + (event.key === less ? -RESIZE_STEP_PX : RESIZE_STEP_PX),
    );
  };
}

export function swatch(colour: string): HTMLElement {
  const element = make("i", "swatch");
  element.style.background = colour;
  return element;
}

/** A table of labels and values, without those that are null. */
export function facts(pairs: [string, string | null][]): HTMLElement {
  const rows = pairs.flatMap(([label, value]) =>
    value === null ? [] : [make("tr", "", make("th", "", label), make("td", "", value))],
  );
  return make("table", "", ...rows);
}

/** The first `numbers` cells are set to the right. */
export function gridRow(tag: "td" | "th", numbers: number, cells: string[]): HTMLElement {
  return make("tr", "", ...cells.map((cell, i) => make(tag, i < numbers ? "number" : "", cell)));
}

export function showMessage(text: string): void {
  byId("message").textContent = text;
  byId("message").hidden = !text;
}

export function attempt(work: Promise<unknown>): void {
  work.catch((error: unknown) => showMessage(error instanceof Error ? error.message : String(error)));
}

export function afterNextFrame(): Promise<void> {
  return new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
}

/** Runs `work` once at a time: calls that come meanwhile become one more run after it. */
export function coalesced(work: () => Promise<void>): () => void {
  let running = false;
  let wanted = false;
  async function loop(): Promise<void> {
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
      }
    } finally {
      running = false;
      if (wanted) attempt(loop());
    }
  }
  return () => {
    wanted = true;
    if (!running) attempt(loop());
  };
}

export function save(name: string, contents: Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(contents);
  link.download = name;
  link.click();
  URL.revokeObjectURL(link.href);
}
