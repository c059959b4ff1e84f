// The page's theme, and the colour of each span in it. The hues are those of src/view/palette.c.
import type { Look } from "../data/api";

const THEME_NAMES = [
  "page",
  "band",
  "line",
  "ink",
  "faint",
  "accent",
  "vblank",
  "path",
  "warn",
  "slow",
] as const;
export type Theme = Record<(typeof THEME_NAMES)[number], string>;

/** Light, then dark. Regions are quiet in both, so that the devices' work stands out. */
const REGION_SHADES = [
  ["#c9d3e3", "#d8cfe6", "#c8ddd6", "#e6dac3", "#e4cdd0", "#cfdcc0", "#c4dbe4", "#d6d6d6"],
  ["#333e52", "#413852", "#2f4641", "#4a412d", "#4b363b", "#3a4532", "#2d4450", "#3d4046"],
];
const KERNEL_SHADES = [
  ["#0072b2", "#0a5c99", "#1f7fc4", "#2f62b0", "#124d80", "#3a6f9f"],
  ["#3fa7f5", "#2b8fe0", "#74c0fc", "#6b9cf7", "#38b6e0", "#93b9f2"],
];
const [DARK_INK, LIGHT_INK] = ["#14171c", "#ffffff"];

export function isDark(): boolean {
  return matchMedia("(prefers-color-scheme: dark)").matches;
}

export function readTheme(): Theme {
  const style = getComputedStyle(document.documentElement);
  return Object.fromEntries(THEME_NAMES.map((name) => [name, style.getPropertyValue(`--${name}`)])) as Theme;
}

/** The one colour that stands for a kind of work, as in the legend. */
export function colourOf(look: Look, dark = isDark()): string {
  return dark ? look.dark_fill : look.fill;
}

/** The hue tells the kind of work; within it, each name keeps one shade. */
export function shadeOf(look: Look, name: string, dark = isDark()): string {
  const isQuiet = look.meaning === "region" || (look.meaning === "on a CPU" && name !== "running");
  if (!isQuiet && look.meaning !== "kernel") return colourOf(look, dark);
  const shades = (isQuiet ? REGION_SHADES : KERNEL_SHADES)[Number(dark)];
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
  return shades[hash % shades.length];
}

/** Whichever of the two inks has more contrast with "#rrggbb", by WCAG's luminance. */
export function inkOn(fill: string): string {
  const [red, green, blue] = [1, 3, 5].map((at) => (parseInt(fill.slice(at, at + 2), 16) / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.21 ? DARK_INK : LIGHT_INK;
}
