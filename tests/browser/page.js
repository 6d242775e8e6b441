// Uses the pages of tests/data/views as a person would, and prints "passed: NAME" for each check.
//
// usage: node tests/browser/page.js DIRECTORY     which has waits.html, wall.html and so on
"use strict";

const assert = require("node:assert/strict");
const path = require("node:path");
const {runChecks} = require("../lib/browser.js");

const ROW_HEIGHT = 18;
let browser;

const open = name => browser.open(path.resolve(process.argv[2], `${name}.html`));
const text = selector => browser.text(selector);

const table = section => browser.run(it => [...document.querySelectorAll(`${it} tbody tr`)].map(
  row => [...row.cells].map(cell => cell.textContent).filter(Boolean).join("|")), section);

// A point in the graph: `share` of the way across, in row `row` from the top.
const spot = (share, row) => browser.run((across, down) => {
  const box = document.querySelector("#graph").getBoundingClientRect();

  return {x: box.left + across * box.width, y: box.top + down};
}, share, (row + 0.5) * ROW_HEIGHT);

const middle = selector => browser.middle(selector);
const value = selector => browser.run(it => document.querySelector(it).value, selector);
const back = () => browser.run(() => new Promise(resolve => {
  addEventListener("popstate", () => resolve(), {once: true});
  history.back();
}));

// From the canvas itself, above the row's text.
const colourAt = (share, row) => browser.run((across, down) => {
  const canvas = document.querySelector("#graph");
  const copy = new OffscreenCanvas(1, 1).getContext("2d"); // Chromium warns of many reads of one

  copy.drawImage(canvas, -Math.floor(across * canvas.width), -down);

  const [red, green, blue] = copy.getImageData(0, 0, 1, 1).data;

  return red > green && blue > green ? "purple" : red > blue + 30 ? "warm" :
    green > blue + 10 ? "green" : blue > red + 30 ? "blue" : "grey";
}, share, row * ROW_HEIGHT + 2);

async function tooltipAt(share, row) {
  await browser.hover(await spot(share, row));
  return text("#tooltip");
}

// As the keyboard does it: the list is the browser's own, and takes no clicks from here.
async function choose(selector, steps) {
  await browser.run(it => document.querySelector(it).focus(), selector);
  await browser.press(...Array(steps).fill("ArrowDown"));
}

const checks = {
  async draws() {
    await open("waits");
    assert.match(await text("#summary"), /threads spent 8.00 s off the CPU in 42 waits/);
    assert.match(await tooltipAt(0.25, 3), /^client_wait\n4.00 s, 50.0%\n10 waits, longest 500 ms\n.*pipe/);
    assert.match(await tooltipAt(0.97, 3), /^compress\n500 ms.*cgroup CPU limit/s);
    assert.match(await tooltipAt(0.25, 16), /^backend\n.*waker/s);
    assert.equal(await colourAt(0.25, 3), "blue");
    assert.equal(await colourAt(0.25, 12), "warm");
    assert.deepEqual((await table("#top")).slice(0, 2), [
      "4.00 s|50.0%|10|500 ms|client|client_wait|pipe|middle in middle_reply",
      "3.50 s|43.8%|25|400 ms|worker|commit|disk|[irq nvme0q1]",
    ]);
    assert.deepEqual(await table("#notes"), ["stack_too_deep|3|stacks lost their root"]);
    assert.match(await text("#verdict"), /1 kind of loss/);
  },

  async zooms() {
    await open("waits");
    await browser.click(await spot(0.97, 3));
    assert.match(await tooltipAt(0.1, 3), /^compress/);
    assert.equal((await table("#top")).length, 1);
    await browser.click(await spot(0.5, 1));
    assert.match(await tooltipAt(0.1, 3), /^commit/);
    await browser.click(await middle("#reset"));
    assert.match(await tooltipAt(0.1, 3), /^client_wait/);
    await browser.click(await middle("#top tbody tr:nth-child(2)"));
    assert.match(await tooltipAt(0.1, 3), /^commit/);
  },

  async searches() {
    await open("waits");
    await browser.press("/", ..."SYSCALL");
    assert.equal(await text("#matched"), "Matched 7.50 s, 93.8%"); // twice on one path counts once
    assert.equal(await colourAt(0.25, 5), "purple");
    assert.equal(await colourAt(0.25, 4), "blue");
    await browser.press("Escape", ..."^com(");
    assert.equal(await text("#matched"), "No match");
    await browser.press(..."mit|press)");
    assert.equal(await text("#matched"), "Matched 4.00 s, 50.0%");
    await browser.press("Enter");
    assert.match(await text("#status"), /^commit/);
    await browser.press("n");
    assert.match(await text("#status"), /^compress/);
    await browser.press("Escape");
    assert.equal(await text("#matched"), "");
  },

  async filters() {
    await open("waits");
    await choose("#thread", 2);
    assert.match(await tooltipAt(0.1, 1), /^worker\n4.00 s, 100.0%/);
    await choose("#thread", 2);
    assert.deepEqual((await table("#top")).map(row => row.split("|", 3).join()),
      ["1.50 s,75.0%,5", "500 ms,25.0%,7"]);
  },

  async keyboard() {
    await open("waits");
    await browser.press("Tab", "Tab", "Tab", "Tab");
    assert.match(await text("#status"), /^all/);
    await browser.press("ArrowDown", "ArrowRight", "ArrowDown", "ArrowDown");
    assert.match(await text("#status"), /^commit \u00b7 3.50 s/);
    await browser.press("ArrowRight", "Enter");
    assert.match(await tooltipAt(0.1, 3), /^compress/);
    await browser.press("ArrowUp");
    assert.match(await text("#status"), /^work \u00b7/);
    await browser.press("Escape");
    assert.match(await tooltipAt(0.1, 3), /^client_wait/);
  },

  async wall() {
    await open("wall");
    assert.deepEqual([await colourAt(0.6, 3), await colourAt(0.7, 3), await colourAt(0.9, 3)],
      ["blue", "warm", "green"]);
    assert.deepEqual(await table("#threads"),
      ["server|10|10|2.00 s|1.00 s|400 ms|600 ms", "logger|10|11|2.00 s|0 ns|0 ns|2.00 s"]);
    await browser.click(await middle("#threads tbody tr"));
    assert.equal((await table("#top"))[0], "1.00 s|50.0%|server|running|parse");
  },

  async diff() {
    await open("diff");
    assert.match(await tooltipAt(0.7, 3), /^commit\n.*\n\+2.50 s: from 1.00 s to 3.50 s/);
    assert.match((await table("#top")).at(-1), /^\u2212800 ms\|800 ms\|0 ns\|gone\|janitor/);
    await choose("#widths", 1);
    assert.match(await tooltipAt(0.75, 1), /^janitor/);
    assert.equal(await colourAt(0.75, 1), "blue");
  },

  async remembers() {
    const state = async () => [await value("#thread"), await value("#search"),
      await text("#summary"), await text("#top h2"), await tooltipAt(0.1, 3)];

    await open("waits");

    const first = await state();

    await choose("#thread", 2);
    await browser.click(await spot(0.97, 3));
    await browser.press("/", ..."press");

    const last = await state(), link = await browser.run(() => location.href);

    assert.deepEqual(last.slice(0, 4), [":worker", "press",
      "worker, 2 threads: 4.00 s of 8.00 s, in 32 waits.",
      "Top waits through compress that match the search"]);
    await browser.load(() => browser.send("Page.reload"));
    assert.deepEqual(await state(), last);
    await back();
    assert.deepEqual([await value("#search"), await text("#top h2")],
      ["", "Top waits through compress"]);
    for (let step = 0; step < 3; step++) // the zoom, and the two choices
      await back();
    assert.deepEqual(await state(), first);
    await browser.visit(link);
    assert.deepEqual(await state(), last);
    await browser.visit(link.replace(/#.*/, "#thread=9:nobody&zoom=2-zz&widths=x&idle=%"));
    assert.deepEqual(await state(), first);
  },

  async hairline() {
    await open("awkward");
    assert.ok(await browser.run(() => document.querySelector("#graph").clientHeight) < 400);
    assert.match(await text("#clipped"), /go deeper/);
    await browser.press("/", ..."h230", "Enter");
    assert.match(await text("#status"), /^h230 /);
  },

  async phone() {
    await open("waits");
    await browser.resize(390, 800);
    assert.deepEqual(await browser.run(() => [...document.querySelector("#top tbody tr").cells]
      .filter(cell => cell.innerText && cell.offsetWidth &&
        cell.getBoundingClientRect().right <= innerWidth)
      .map(cell => `${getComputedStyle(cell, "::before").content}${cell.innerText}`)), [
      '"Time "4.00 s', '"Share "50.0%', '"Waits "10', '"Longest "500 ms', '"Thread "client',
      '"In "client_wait', '"For "pipe', '"Woken by "middle in middle_reply']);
    assert.ok(await browser.run(() => document.documentElement.scrollWidth <= innerWidth));
    await browser.tap(await spot(0.25, 3));
    assert.match(await text("#status"), /^client_wait . 4.00 s, 50.0% . 10 waits.*pipe/);
    assert.ok(await browser.run(() => {
      const details = document.querySelector("#status span");

      return details.scrollWidth <= details.clientWidth &&
        details.getBoundingClientRect().bottom <= innerHeight;
    }));
    assert.equal(await text("#top h2"), "Top waits");
    await browser.tap(await spot(0.25, 3));
    assert.equal(await text("#top h2"), "Top waits through client_wait");
  },

  async exec() {
    await open("exec");
    assert.deepEqual(await browser.run(() => [...document.querySelector("#thread").options]
      .map(option => option.text)), ["All threads", "sh 7: 3.00 s", "make 8: 2.00 s", "cc 7: 1.00 s"]);
    await choose("#thread", 3);
    assert.match(await tooltipAt(0.5, 1), /^cc\n1.00 s, 100.0%/);
  },

  async steps() {
    await open("awkward");
    await browser.click(await spot(0.02, 2));
    assert.equal(await text("#top h2"), "Top waits through a_first");
    await browser.press("/", ..." needle ");
    assert.equal(await text("#matched"), "Matched 6.00 s, 49.9%");
    assert.equal(await text("#position"), "3 matches");
    await browser.press("Enter");
    assert.match(await text("#status"), /^needle . 3.00 s/);
    assert.equal(await text("#position"), "1 of 3");
    assert.equal((await table("#top")).length, 3);
    await browser.press("N");
    assert.match(await text("#status"), /^needle . 1.00 s/);
    await browser.click(await middle("#previous"));
    assert.equal(await text("#position"), "2 of 3");
  },

  async opens() {
    await open("waits");
    await browser.resize(1280, 300);
    await browser.run(() => document.querySelector("#top tbody tr").focus());
    await browser.press("Enter");
    assert.match(await text("#status"), /^client_wait /);
    assert.equal(await browser.run(() => document.activeElement.id), "graph");

    const {y} = await spot(0.5, 3);

    assert.ok(y > 0 && y < 300, `the sleeper is at ${y}`);
    await browser.press("ArrowDown", "ArrowDown", "ArrowDown", "Enter");
    assert.equal(await browser.run(down => document.querySelector("#graph").getContext("2d")
      .getImageData(600, down, 1, 1).data[3], 2 * ROW_HEIGHT + 2), 255); // above the zoom, not faded
  },

  async twins() {
    await open("twins");
    assert.deepEqual(await table("#top"), [
      "+3.00 s|0 ns|3.00 s|new|app|flush|save",
      "+1.00 s|1.00 s|2.00 s|app|flush|close",
      "\u22124.00 s|4.00 s|0 ns|gone|app|poll_old",
    ]);
    assert.match(await text("#unseen"), /^Not drawn, as gone: 1 stack with 4.00 s/);
    await browser.click(await middle("#unseen button"));
    assert.equal(await value("#widths"), "before");
    assert.match(await text("#unseen"), /^Not drawn, as new: 1 stack with 3.00 s/);
  },

  async follows() {
    await open("exec");
    await browser.click(await middle("#top tbody button"));
    assert.equal(await text("#summary"), "make 8: 2.00 s of 6.00 s, in 1 wait.");
    assert.match((await table("#top")).join(), /^2.00 s.*make\|await_job/);
  },

  async hostile() {
    await open("hostile");
    assert.match(await tooltipAt(0.5, 1), /^<\/script><i id=owned>\n/);
    assert.match(await tooltipAt(0.5, 3), /^\{\{data\}\}\n/);
    assert.match(await tooltipAt(0.5, 10), /^\\xff\\xc0\n/);
    assert.deepEqual(await table("#notes"), ['</script><b id="owned">|1|<img id=owned src=x>\\x1b[2J']);
    assert.match(await text("#notes p"), /^<!--<script>\]\]>&amp;$/);
    assert.equal(await browser.run(() => document.querySelector("#owned")), null);
  },

  async extremes() {
    await open("empty");
    await browser.press("/", "a", "Enter", "ArrowDown", "ArrowDown", "Enter", "Escape");
    assert.equal(await text("#summary"), "No waits.");
    await open("deep");
    assert.match(await text("#clipped"), /go deeper/);
    await browser.press("/", ..."f5000", "Enter");
    assert.match(await text("#status"), /^f5000 /);
  },
};

runChecks(Object.fromEntries(Object.entries(checks).map(([name, check]) => [name, started => {
  browser = started;
  return check();
}])));
