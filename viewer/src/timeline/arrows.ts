// Messages between ranks, as straight arrows whose slant shows how long each took. Those left out are owned up to.
import { counted } from "../format";
import type { Scene } from "./paint";
import type { Row } from "./rows";

const HEAD_PX = 7;
const REMARK_HEIGHT = 18;

function paintRemark({ context, theme, right, height }: Scene, text: string): void {
  const width = context.measureText(text).width + 12;
  const [x, y] = [right - width - 6, height - REMARK_HEIGHT - 4];
  context.fillStyle = theme.ink;
  context.fillRect(x, y, width, REMARK_HEIGHT);
  context.fillStyle = theme.page;
  context.fillText(text, x + 6, y + REMARK_HEIGHT / 2);
}

export function paintMessages(scene: Scene): void {
  const { context, timeline, ink, x } = scene;
  const { arrows, too_many } = timeline.messages;
  if (too_many) paintRemark(scene, "Arrows are left out: too much is in view. Zoom in to see the messages.");
  if (!arrows.length) return;
  const rows = new Map(
    timeline.rows.flatMap((row) => (row.type === "lane" ? [[row.source, row] as const] : [])),
  );
  // A folded thread has only its first lane.
  const rowOf = (lane: string): Row | undefined => rows.get(lane) ?? rows.get(`${parseInt(lane)}.0`);
  const middle = (row: Row): number => timeline.topOf(row) + row.height / 2;
  let leftOut = 0;
  context.beginPath();
  for (const [fromLane, fromNs, toLane, toNs] of arrows) {
    const [from, to] = [rowOf(fromLane), rowOf(toLane)];
    if (!from || !to) {
      leftOut++;
      continue;
    }
    const [x0, y0, x1, y1] = [x(fromNs), middle(from), x(toNs), middle(to)];
    const angle = Math.atan2(y1 - y0, x1 - x0);
    context.moveTo(x0, y0);
    context.lineTo(x1, y1);
    for (const turn of [-0.4, 0.4]) {
      context.moveTo(x1, y1);
      context.lineTo(x1 - HEAD_PX * Math.cos(angle + turn), y1 - HEAD_PX * Math.sin(angle + turn));
    }
  }
  context.strokeStyle = ink;
  context.globalAlpha = Math.min(Math.max(40 / arrows.length, 0.1), 0.6);
  context.stroke();
  context.globalAlpha = 1;
  if (leftOut) paintRemark(scene, `${counted(leftOut, "arrow")} left out, to or from rows that are not shown.`);
}
