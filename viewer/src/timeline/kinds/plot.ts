// A field of the events of one name, as a graph. The filter applies, so one core's or one ring's can be plotted.
import { get } from "../../data/routes";
import { literal } from "../../state";
import { GRAPH_HEIGHT, graphAxis, graphTip, paintGraph } from "../graph";
import { registerRowKind } from "../row_kind";

registerRowKind("plot", {
  ownRows: (state) =>
    state.plots
      .split("\n")
      .filter(Boolean)
      .map((source) => ({ label: `× ${source.replace("\t", ": ")}`, source, height: GRAPH_HEIGHT })),
  remove: (state, row) => state.togglePlot(row.source),
  async load(plots, { range, lanes }) {
    for (const plot of plots) {
      const [name, field] = plot.split("\t");
      lanes.set(plot, await get("plot", { ...range, name: `^${literal(name)}$`, kind: "", field }));
    }
  },
  paint: paintGraph,
  axis: graphAxis,
  tip: graphTip,
});
