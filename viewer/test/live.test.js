// The page on a run that is still going.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { BUILD, GPULINE } from "./harness.js";
import { becomes, cells, hash, openUrl, scratch, view } from "./page.js";

/** gpuline record, on a program that does what it is told. */
async function record(t, name) {
  const trace = `${scratch}/${name}.gpuline`;
  const launcher = spawn(
    GPULINE,
    ["record", "-q", "--no-drop", "-o", trace, "--", `${BUILD}/tests/live_cases`],
    {
      stdio: ["pipe", "pipe", "ignore"],
    },
  );
  const exited = once(launcher, "exit");
  const answers = createInterface(launcher.stdout)[Symbol.asyncIterator]();
  async function tell(...lines) {
    for (const line of lines) {
      launcher.stdin.write(`${line}\n`);
      await answers.next();
    }
  }
  async function finish() {
    launcher.stdin.end();
    assert.equal((await exited)[0], 0);
  }
  t.after(finish);
  await tell("regions 0");
  return { trace, tell, finish };
}

const names = async (page) => [...new Set((await cells(page, "#events")).map((row) => row.at(-1)))];
const lists = async (page, name) => (await names(page)).includes(name);
const follows = async (page) => (await page.getAttribute("#follow", "aria-pressed")) === "true";

test("the overview of a followed run stays until the next is there", async (t) => {
  const run = await record(t, "overview");
  await run.tell("regions 3");
  const page = await view(t, run.trace, "#tab=overview");
  await page.waitForSelector("#overview .pace");
  await page.evaluate(() => {
    const section = document.querySelector("#overview");
    window.wasFull = [];
    const note = () => window.wasFull.push(section.querySelector(".pace") !== null);
    new MutationObserver(note).observe(section, { childList: true });
  });
  await page.waitForFunction(() => window.wasFull.length >= 3);
  assert.equal(await page.evaluate(() => window.wasFull.includes(false)), false);
});

test("the page follows a run until the user moves, keeps what it has then, and ends on the trace", async (t) => {
  const run = await record(t, "short");
  const page = await view(t, run.trace, "#tab=events");
  await run.tell("begin first", "end");
  await becomes(() => names(page), ["first"]);
  const steps = await page.evaluate(() => history.length);
  await run.tell("begin second", "end");
  await becomes(() => lists(page, "second"), true);
  assert.equal(await page.evaluate(() => history.length), steps);

  const other = await openUrl(t, `${page.server.url}#tab=events`);
  await page.click("#zoom-in");
  assert.equal(await follows(page), false);
  await run.tell("begin third", "end");
  await becomes(() => lists(other, "third"), true);
  await other.close();
  await page.click("#zoom-all");
  await becomes(() => names(page), ["first", "second"]);
  await page.click("#events tr:has-text('second')");
  await becomes(() => page.getAttribute("#timeline", "aria-label"), "Timeline, at second");

  await page.click("#show-help");
  await page.fill("#command-text", "follow the run");
  await page.keyboard.press("Enter");
  await becomes(() => lists(page, "third"), true);
  assert.equal(await page.textContent("#title"), "short.gpuline");
  assert.equal(hash(page).get("selected"), null);
  await run.tell("begin last", "end");
  await run.finish();
  await becomes(() => page.isVisible("#follow"), false);
  assert.equal(await page.title(), "short.gpuline · gpuline");
  await page.click("#zoom-all");
  await becomes(() => names(page), ["first", "second", "third", "last"]);
});

test("of a long run the end is followed, its pinned row stays so, and the rest is read on request", async (t) => {
  const run = await record(t, "long");
  await run.tell("begin early", "end", "mixed 1 640");
  const page = await view(t, run.trace, "#tab=events&search=early");
  await becomes(() => names(page), ["early"]);
  const shownTrace = async () => (await (await page.waitForResponse(/api\/edition/)).json()).trace;
  const mainThread = (trace) => trace.tracks.find(({ type }) => type === "thread");
  const before = mainThread(await shownTrace());
  await page.evaluate((id) => (location.hash += `&pinned=${id}`), before.id);
  await becomes(() => follows(page), false);
  await page.click("#follow");

  await run.tell("begin outer", "regions 1200000");
  await becomes(async () => (await page.textContent("#title")).startsWith("Excerpt"), true);
  await becomes(() => names(page), []);
  const after = mainThread(await shownTrace());
  assert.deepEqual([after.name, hash(page).get("pinned")], [before.name, String(after.id)]);

  await page.click("#read-whole");
  await becomes(() => names(page), ["early"]);
  assert.equal(await follows(page), false);
});
