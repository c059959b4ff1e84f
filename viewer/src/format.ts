const UNITS: [string, number][] = [
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
  ["ns", 1],
];

function unitOf(ns: number): [string, number] {
  return UNITS.find(([, size]) => Math.abs(ns) >= size) ?? ["ns", 1];
}

export function duration(ns: number | null): string {
  if (ns === null) return "unknown";
  const [unit, size] = unitOf(ns);
  return `${size === 1 ? Math.round(ns) : Number((ns / size).toPrecision(4))} ${unit}`;
}

/** With just enough digits to tell apart times that are `step` apart. */
export function tickLabel(ns: number, step: number, largest: number): string {
  const [unit, size] = unitOf(largest);
  return `${(ns / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9)))} ${unit}`;
}

/** Not by `toLocaleString`, whose first use takes longer than the first picture does. */
export function whole(value: number | bigint): string {
  const text = String(typeof value === "number" ? Number(value.toFixed(3)) : value);
  return text.replace(/\d+/, (digits) => digits.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** "5us", "1.5 ms" or bare nanoseconds; NaN for anything else. */
export function parseDuration(text: string): number {
  const match = /^\s*(\d*\.?\d+)\s*(s|ms|us|µs|ns)?\s*$/.exec(text);
  const unit = UNITS.find(([name]) => name === (match?.[2] ?? "ns").replace("u", "µ"));
  return match && unit ? Math.round(Number(match[1]) * unit[1]) : NaN;
}

/** A C++ function's name without the "void" and the namespaces before it, which would fill a bar. */
export function shortName(name: string): string {
  return name.startsWith("void ") ? name.replace(/^void (\w+::|\(anonymous namespace\)::)*/, "") : name;
}

/** Six digits of a number that may be tiny, and all of a whole one. */
export function amount(value: number): string {
  return Number.isSafeInteger(value) || (Math.abs(value) >= 1e3 && Math.abs(value) < 1e15)
    ? whole(value)
    : String(Number(value.toPrecision(6)));
}

type StackFrame = [name: string, file: string, line: number];

function isStack(value: unknown): value is StackFrame[] {
  const isFrame = (frame: unknown): boolean =>
    Array.isArray(frame) && frame.map((part) => typeof part).join() === "string,string,number";
  return Array.isArray(value) && value.length > 0 && value.every(isFrame);
}

/** An argument's value. A stack has a line for each frame. */
export function valueText(value: unknown): string {
  if (isStack(value))
    return value.map(([name, file, line]) => (file ? `${name}  ${file}:${line}` : name)).join("\n");
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** "key=value" for each argument that is not a time. */
export function fieldsText({ args }: { args: Record<string, unknown> }): string {
  return Object.entries(args)
    .filter(([key]) => !key.endsWith("_ns"))
    .map(([key, value]) => `${key}=${String(value)}`)
    .join(" ");
}

/** As the command line writes it: only none is 0%, and only all is 100%. */
export function percent(part: number, all: number): string {
  if (part === 0 || all === 0) return "0%";
  if (part === all) return "100%";
  const share = (100 * part) / all;
  return share < 0.05 ? "<0.1%" : share >= 99.95 && part < all ? ">99.9%" : `${share.toFixed(1)}%`;
}

export function counted(count: number, noun: string): string {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** In powers of 1000, as the command line has them. */
export function bytes(count: number): string {
  const units = ["B", "kB", "MB", "GB", "TB", "PB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(Math.abs(count) / 0.99995, 1)) / 3), units.length - 1);
  return `${Number((count / 1000 ** power).toPrecision(4))} ${units[power]}`;
}

/** With three or four digits, as `ops` has its rates. */
export function rate(value: number): string {
  return value.toFixed(value < 9.995 ? 2 : value < 999.95 ? 1 : 0);
}
