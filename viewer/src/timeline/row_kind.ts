// The kinds of row that have contents. Each is one file in kinds/ that calls `registerRowKind`.
import type { Child } from "../dom";
import type { State } from "../state";
import type { Brush } from "./paint_lanes";
import type { Row } from "./rows";
import type { Picture } from "./timeline";

export interface RowKind {
  /** Fetches what these rows show, and puts it into the picture. */
  load?(sources: string[], picture: Picture): Promise<void>;
  paint(brush: Brush, row: Row, top: number, height: number): void;
  /** The values at the row's top and bottom, if it is a graph. */
  axis?(picture: Picture, row: Row): string[];
  /** The tooltip for a time at which the row has no span. */
  tip?(picture: Picture, row: Row, time: number): Child[];
  /** The rows that the kind adds above those of the trace. */
  ownRows?(state: State): Pick<Row, "label" | "source" | "height">[];
  /** The rows that it adds under a track. */
  rowsUnder?(state: State, track: number): Pick<Row, "label" | "source" | "height">[];
  /** Takes one of its own rows away. */
  remove?(state: State, row: Row): void;
}

export const rowKinds = new Map<string, RowKind>();

export function registerRowKind(type: string, kind: RowKind): void {
  rowKinds.set(type, kind);
}
