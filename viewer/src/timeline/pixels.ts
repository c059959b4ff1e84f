// Bars are filled straight into pixels: a frame has tens of thousands, and the canvas takes far longer for each.
import type { Surface } from "./surface";

type Box = Record<"word" | "left" | "right" | "top" | "bottom", number>;

/** With red and blue exchanged. */
function swapped(rgb: number): number {
  return (rgb >> 16) | (rgb & 0xff00) | ((rgb & 0xff) << 16);
}

/** "#rrggbb" as a little-endian pixel with no alpha. */
export function pixelOf(colour: string): number {
  return swapped(parseInt(colour.slice(1), 16));
}

export class Pixels {
  private readonly canvas = document.createElement("canvas");
  private image = new ImageData(1, 1);
  private words = new Uint32Array(this.image.data.buffer);
  private scale = 1;

  clear(width: number, height: number, scale: number): void {
    this.scale = scale;
    if (width === this.image.width && height === this.image.height) {
      this.words.fill(0);
      return;
    }
    this.image = new ImageData(Math.max(width, 1), Math.max(height, 1));
    this.words = new Uint32Array(this.image.data.buffer);
    this.canvas.width = this.image.width;
    this.canvas.height = this.image.height;
  }

  /** In CSS pixels, and never narrower than one of the screen's. A paler bar does not cover a stronger one. */
  fill(pixel: number, alpha: number, left: number, right: number, top: number, bottom: number): void {
    const { words, scale } = this;
    const { width, height } = this.image;
    const x0 = Math.floor(left * scale + 0.01);
    const y0 = Math.max(Math.round(top * scale), 0);
    const x1 = Math.min(Math.max(Math.floor(right * scale + 0.01), x0 + 1), width);
    const y1 = Math.min(Math.round(bottom * scale), height);
    const opacity = Math.round(alpha * 255);
    const word = pixel | (opacity << 24);
    for (let row = y0 * width; row < y1 * width; row += width)
      if (opacity === 255 && x1 - x0 > 16) words.fill(word, row + Math.max(x0, 0), row + Math.max(x1, 0));
      else
        for (let at = row + Math.max(x0, 0); at < row + x1; at++)
          if (words[at] >>> 24 <= opacity) words[at] = word;
  }

  drawOn(surface: Surface): void {
    if (!(surface instanceof CanvasRenderingContext2D)) return this.traceOn(surface);
    this.canvas.getContext("2d")?.putImageData(this.image, 0, 0);
    surface.drawImage(this.canvas, 0, 0, this.image.width / this.scale, this.image.height / this.scale);
  }

  /** The same pixels as shapes: a path for each colour, of runs that are grown downwards while they repeat. */
  private traceOn(surface: Surface): void {
    const { words, scale } = this;
    const { width, height } = this.image;
    const boxes = new Map<number, Box[]>();
    const lastAt = new Map<number, Box>(); // by its left edge
    for (let y = 0; y < height; y++)
      for (let x = 0, end = 0; x < width; x = end) {
        const word = words[y * width + x];
        while (end < width && words[y * width + end] === word) end++;
        const above = lastAt.get(x);
        if (above?.word === word && above.right === end && above.bottom === y) above.bottom++;
        else if (word >>> 24) {
          const box = { word, left: x, right: end, top: y, bottom: y + 1 };
          lastAt.set(x, box);
          if (!boxes.has(word)) boxes.set(word, []);
          boxes.get(word)?.push(box);
        }
      }
    surface.save();
    for (const [word, alike] of boxes) {
      surface.beginPath();
      for (const { left, right, top, bottom } of alike)
        surface.rect(left / scale, top / scale, (right - left) / scale, (bottom - top) / scale);
      surface.fillStyle = `#${swapped(word & 0xffffff)
        .toString(16)
        .padStart(6, "0")}`;
      surface.globalAlpha = (word >>> 24) / 255;
      surface.fill();
    }
    surface.restore();
  }
}
