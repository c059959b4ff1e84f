// Opens the trace, from the server or from the page itself if that is a saved report.
import { describeTrace } from "./controls/toolbar";
import { unpack } from "./data/report/contents";
import { Report } from "./data/report/report";
import { get, useReport } from "./data/routes";
import { attempt, byId } from "./dom";
import { State } from "./state";
import { Viewer } from "./viewer";
import "./panels/index";
import "./timeline/kinds/index";

async function open(): Promise<Viewer> {
  const saved = document.getElementById("report")?.textContent;
  if (saved) {
    const report = new Report(await unpack(saved));
    useReport((route, query) => report.answer(route, query));
    byId("save-csv").hidden = true;
    byId<HTMLInputElement>("argument").placeholder = "no filter in a report";
  }
  const trace = await get("trace", {});
  describeTrace(trace);
  return new Viewer(new State(trace));
}

attempt(open());
