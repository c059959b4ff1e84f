// A surface that keeps what is painted on it as SVG.
import { contextOf, FONT, printable } from "./surface";
import type { Surface } from "./surface";

type Attributes = Record<string, string | number>;

const ANCHORS = { start: "start", left: "start", center: "middle", right: "end", end: "end" };

function short(value: number): number {
  return Math.round(value * 100) / 100;
}

function escaped(text: string): string {
  return printable(text).replace(/[&<>"]/g, (each) => `&#${each.charCodeAt(0)};`);
}

function element(tag: string, attributes: Attributes, contents = ""): string {
  const written = Object.entries(attributes).map(
    ([name, value]) => ` ${name}="${typeof value === "number" ? short(value) : escaped(value)}"`,
  );
  return `<${tag}${written.join("")}${contents ? `>${contents}</${tag}>` : "/>"}`;
}

export class SvgSurface implements Surface {
  fillStyle = "#000000";
  strokeStyle = "#000000";
  globalAlpha = 1;
  lineWidth = 1;
  font = FONT;
  textAlign: CanvasTextAlign = "start";
  private dashes: number[] = [];
  private openClips = 0;

  private readonly saved: { openClips: number }[] = [];
  private readonly parts: string[] = [];
  private path = "";
  private readonly ruler = contextOf(document.createElement("canvas"), 1, 1);

  save(): void {
    const { fillStyle, strokeStyle, globalAlpha, lineWidth, font, textAlign, dashes, openClips } = this;
    const style = { fillStyle, strokeStyle, globalAlpha, lineWidth, font, textAlign, dashes, openClips };
    this.saved.push(style);
  }

  restore(): void {
    const style = this.saved.pop();
    if (style) this.parts.push("</g>".repeat(this.openClips - style.openClips));
    Object.assign(this, style);
  }

  setLineDash(dashes: Iterable<number>): void {
    this.dashes = [...dashes];
  }

  private add(tag: string, attributes: Attributes, contents?: string): void {
    if (this.globalAlpha < 1) attributes.opacity = this.globalAlpha;
    this.parts.push(element(tag, attributes, contents));
  }

  private step(command: string, ...numbers: number[]): void {
    if (numbers.every(Number.isFinite)) this.path += command + numbers.map(short).join(" ");
  }

  beginPath(): void {
    this.path = "";
  }

  moveTo(x: number, y: number): void {
    this.step("M", x, y);
  }

  lineTo(x: number, y: number): void {
    this.step(this.path ? "L" : "M", x, y);
  }

  bezierCurveTo(...points: number[]): void {
    this.step("C", ...points);
  }

  closePath(): void {
    if (this.path) this.step("Z");
  }

  rect(x: number, y: number, width: number, height: number): void {
    this.path += outlineOf(x, y, width, height);
  }

  fill(d = this.path): void {
    // Upright boxes that touch must not show a seam.
    const edges: Attributes = /[LC]/.test(d) ? {} : { "shape-rendering": "crispEdges" };
    if (d) this.add("path", { d, fill: this.fillStyle, ...edges });
  }

  stroke(d = this.path): void {
    const dashes: Attributes = this.dashes.length ? { "stroke-dasharray": this.dashes.join(" ") } : {};
    if (d)
      this.add("path", {
        d,
        fill: "none",
        stroke: this.strokeStyle,
        "stroke-width": this.lineWidth,
        ...dashes,
      });
  }

  clip(): void {
    const id = `clip${this.parts.length}`;
    this.parts.push(
      element("clipPath", { id }, element("path", { d: this.path })),
      `<g clip-path="url(#${id})">`,
    );
    this.openClips++;
  }

  fillRect(x: number, y: number, width: number, height: number): void {
    this.fill(outlineOf(x, y, width, height));
  }

  strokeRect(x: number, y: number, width: number, height: number): void {
    this.stroke(outlineOf(x, y, width, height));
  }

  measureText(text: string): TextMetrics {
    this.ruler.font = this.font;
    return this.ruler.measureText(text);
  }

  fillText(text: string, x: number, y: number, most = Infinity): void {
    const attributes: Attributes = { x, y, fill: this.fillStyle };
    if (this.font !== FONT) attributes.style = `font: ${this.font}`;
    if (ANCHORS[this.textAlign] !== "start") attributes["text-anchor"] = ANCHORS[this.textAlign];
    if (this.measureText(text).width > most)
      Object.assign(attributes, { textLength: most, lengthAdjust: "spacingAndGlyphs" });
    if (text) this.add("text", attributes, escaped(text));
  }

  document(width: number, height: number): string {
    const attributes = {
      xmlns: "http://www.w3.org/2000/svg",
      width,
      height,
      viewBox: `0 0 ${width} ${height}`,
      style: `font: ${FONT}; white-space: pre`,
      "dominant-baseline": "central",
    };
    const contents = this.parts.filter(Boolean).join("\n") + "</g>".repeat(this.openClips);
    return `${element("svg", attributes, `\n${contents}\n`)}\n`;
  }
}

function outlineOf(x: number, y: number, width: number, height: number): string {
  if (![x, y, width, height].every(Number.isFinite)) return "";
  return `M${short(x)} ${short(y)}h${short(width)}v${short(height)}h${short(-width)}z`;
}
