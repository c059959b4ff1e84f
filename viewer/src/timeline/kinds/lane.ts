// One depth of a track: its spans, their bins where they are too many, or a counter's samples.
import { trackNamed } from "../../data/places";
import { get } from "../../data/routes";
import { graphAxis, graphTip, paintGraph } from "../graph";
import { paintMarkTexts } from "../marks";
import { paintBins, paintQueue, paintSpans } from "../paint_lanes";
import { registerRowKind } from "../row_kind";

const LANES_MAX = 256;

registerRowKind("lane", {
  async load(sources, picture) {
    const names = sources.slice(0, LANES_MAX);
    const { lanes, labels } = await get("lanes", { ...picture.range, lanes: names.join() });
    picture.labels = labels;
    names.forEach((name, i) => picture.lanes.set(name, lanes[i]));
  },
  paint(brush, row, top, height) {
    const lane = brush.picture.lanes.get(row.source);
    if (lane?.spans && lane.stages) paintQueue(brush, lane.spans, lane.stages, top, height);
    else if (lane?.spans) paintSpans(brush, lane.spans, top, height);
    else if (lane?.bins) paintBins(brush, lane.bins, top, height);
    else if (lane?.samples) paintGraph(brush, row, top, height);
    if (lane?.spans && trackNamed(brush.state.trace, row.source)?.type !== "display")
      paintMarkTexts(brush, lane.spans, top + height / 2);
  },
  axis: graphAxis,
  tip: graphTip,
});
