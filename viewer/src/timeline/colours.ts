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

/** Light, then dark. The host's spans are quiet in both, so that the devices' work stands out. */
const QUIET_SHADES = [
  ["#bccbe6", "#d3c5e8", "#b8dbcf", "#e8d6b3", "#e8c3c8", "#c7dab0", "#b3d8e6", "#cfd0d4"],
  ["#39486a", "#4b3f66", "#32554c", "#574b2e", "#5a3c44", "#42532f", "#2b474d", "#474b54"],
];
/** The same hues, for where a quiet one would be lost or has nothing to give way to. */
const STRONG_SHADES = [
  ["#7899d6", "#a488d4", "#5fb398", "#cfa64f", "#d6848f", "#8fb562", "#58accc", "#989ca8"],
  ["#6584c2", "#9077c4", "#4d9c84", "#ab8c42", "#b86c7a", "#7a9c4f", "#4794b5", "#828896"],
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

/** A CPU's row names each span after the task that ran. */
export function isTask(look: Look, name: string): boolean {
  return look.meaning === "on a CPU" && name !== "running";
}

/** The hue tells the kind of work; within it, each name keeps one shade, and "step 1" has that of "step 2". */
export function shadeOf(look: Look, name: string, dark = isDark(), isStrong = false): string {
  const isHosts = look.meaning === "region" || isTask(look, name);
  if (!isHosts && look.meaning !== "kernel") return colourOf(look, dark);
  const shades = (isHosts ? (isStrong || isTask(look, name) ? STRONG_SHADES : QUIET_SHADES) : KERNEL_SHADES)[
    Number(dark)
  ];
  let end = name.length;
  while (isHosts && end > 0 && name[end - 1] >= "0" && name[end - 1] <= "9") end--;
  let hash = 0;
  for (let i = 0; i < end; i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
  return shades[hash % shades.length];
}

/** Whichever of the two inks has more contrast with "#rrggbb", by WCAG's luminance. */
export function inkOn(fill: string): string {
  const [red, green, blue] = [1, 3, 5].map((at) => (parseInt(fill.slice(at, at + 2), 16) / 255) ** 2.2);
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.21 ? DARK_INK : LIGHT_INK;
}
