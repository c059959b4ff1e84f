// The viewer as the Python package puts it in a notebook.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { BUILD, ROOT, launchBrowser } from "./harness.js";
import { becomes, cells, listed, scratch } from "./page.js";

const TRACE = `${ROOT}/tests/fixtures/two-streams.json`;
const SCRIPT = "import gpuline, sys; print(gpuline.open(sys.argv[1]).timeline(to_ns=10**9)._repr_html_())";

test("it works in a sandboxed frame", async (t) => {
  const env = { ...process.env, PYTHONPATH: `${BUILD}/lib/gpuline/python` };
  writeFileSync(`${scratch}/notebook.html`, execFileSync("python3", ["-c", SCRIPT, TRACE], { env }));
  const browser = await launchBrowser();
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1100, height: 640 } });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(`file://${scratch}/notebook.html`);
  const frame = await (await page.$("iframe")).contentFrame();
  await frame.click("[data-tab=events]");
  await becomes(async () => (await cells(frame, "#events")).length, listed(TRACE).length);
  assert.deepEqual(errors, []);
});
