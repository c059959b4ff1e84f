// The picture on the screen as a file, with a footer that names the trace and gives the legend.
import { readTheme } from "./colours";
import { paintOn } from "./paint";
import type { Key } from "./paint_lanes";
import { contextOf, FONT } from "./surface";
import type { Surface } from "./surface";
import { SvgSurface } from "./svg";
import type { Timeline } from "./timeline";

const LINE_PX = 18;
const MARGIN_PX = 10;
const SWATCH_PX = 9;
const ENTRY_GAP_PX = 14;

/** Returns where the footer ends. The legend takes as many lines as it needs. */
function paintFooter(surface: Surface, key: Key, width: number, top: number): number {
  const theme = readTheme();
  const entries: [string, string][] = [[document.title, ""], ...key];
  let [x, y] = [MARGIN_PX, top + LINE_PX * 0.75];
  surface.font = FONT;
  const placed = entries.map(([words, fill]) => {
    const indent = fill ? SWATCH_PX + 4 : 0;
    const room = indent + surface.measureText(words).width;
    if (x > MARGIN_PX && x + room > width - MARGIN_PX) [x, y] = [MARGIN_PX, y + LINE_PX];
    const left = x;
    x += room + ENTRY_GAP_PX;
    return { words, fill, indent, left, middle: y };
  });
  const bottom = Math.ceil(y + LINE_PX * 0.75);
  surface.fillStyle = theme.page;
  surface.fillRect(0, top, width, bottom - top);
  surface.fillStyle = theme.line;
  surface.fillRect(0, top, width, 1);
  for (const { words, fill, indent, left, middle } of placed) {
    if (fill) {
      surface.fillStyle = fill;
      surface.fillRect(Math.round(left), Math.round(middle - SWATCH_PX / 2), SWATCH_PX, SWATCH_PX);
    }
    surface.fillStyle = fill ? theme.ink : theme.faint;
    surface.fillText(words, left + indent, middle);
  }
  return bottom;
}

/** Returns its height. */
function paintWithFooter(surface: Surface, timeline: Timeline): number {
  const { clientWidth, clientHeight } = timeline.canvas;
  return paintFooter(surface, paintOn(surface, timeline), clientWidth, clientHeight);
}

export function pictureAsSvg(timeline: Timeline): Blob {
  const surface = new SvgSurface();
  const height = paintWithFooter(surface, timeline);
  return new Blob([surface.document(timeline.canvas.clientWidth, height)], { type: "image/svg+xml" });
}

export function pictureAsPng(timeline: Timeline): Promise<Blob> {
  const canvas = document.createElement("canvas");
  // The height is known only once the legend is, and resizing a canvas empties it.
  const height = paintWithFooter(contextOf(canvas, 1, 1), timeline);
  paintWithFooter(contextOf(canvas, timeline.canvas.clientWidth, height), timeline);
  return new Promise((resolve, reject) =>
    canvas.toBlob((png) => (png ? resolve(png) : reject(new Error("The browser could not make a PNG.")))),
  );
}
