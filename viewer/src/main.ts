// Opens the trace, from the server or from the page itself if that is a saved report.
import { describeTrace } from "./controls/toolbar";
import type { Trace } from "./data/api";
import { unpack } from "./data/report/contents";
import { Report } from "./data/report/report";
import { get, useReport } from "./data/routes";
import { attempt, byId } from "./dom";
import { Follower, openRun } from "./live/following";
import { State } from "./state";
import { Viewer } from "./viewer";
import "./panels/index";
import "./timeline/kinds/index";

const LONG_WAIT_MS = 60_000;

/** The server answers when it has imported the trace, and a browser gives up on a request after minutes. */
async function awaitTrace(): Promise<Trace> {
  for (;;) {
    const start = performance.now();
    try {
      return await get("trace", {});
    } catch (error) {
      if (performance.now() - start < LONG_WAIT_MS) throw error;
    }
  }
}

async function open(): Promise<Viewer> {
  const saved = document.getElementById("report")?.textContent;
  if (saved) {
    const report = new Report(await unpack(saved));
    useReport((route, query) => report.answer(route, query));
    byId("save-csv").hidden = true;
    byId<HTMLInputElement>("argument").placeholder = "no filter in a report";
  }
  const first = await awaitTrace();
  const run = first.run && (await openRun(first));
  const trace = run?.trace ?? first;
  describeTrace(trace);
  const viewer = new Viewer(new State(trace));
  if (run) new Follower(viewer, run);
  return viewer;
}

attempt(open());
