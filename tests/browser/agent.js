// Works an incident on the agent's page, and prints "passed: NAME" for each check.
//
// usage: node tests/browser/agent.js URL STEPS     the agent has the history whose sums STEPS lists
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const {setTimeout: pause} = require("node:timers/promises");
const {runChecks} = require("../lib/browser.js");

const agent = process.argv[2];
const steps = fs.readFileSync(process.argv[3], "utf8").trim().split("\n").map(JSON.parse);
const [from, to] = [steps[0].from, steps.at(-1).to];
const whole = `${agent}/?from=${from}&to=${to}`;

const sum = (range, amount) => steps.filter(step => step.from >= range[0] && step.to <= range[1])
  .reduce((total, step) => total + amount(step), 0) / 1e9;
const query = async browser => new URL(await browser.run(() => location.href)).searchParams;
const rangeOf = async browser => {
  const given = await query(browser);

  return ["from", "to"].map(end => Number(given.get(end)));
};
const follow = async (browser, selector) => {
  const point = await browser.middle(selector);

  await browser.load(() => browser.click(point));
};
const pick = (browser, selector, value) => browser.run((it, chosen) => {
  Object.assign(document.querySelector(it), {value: chosen}).dispatchEvent(new Event("change"));
}, selector, value);

function assertSeconds(text, pattern, seconds) {
  assert.match(text, pattern);
  assert.ok(Math.abs(pattern.exec(text)[1] / seconds - 1) < 0.006, `${text}: not ${seconds} s`);
}

runChecks({
  async opens(browser) {
    await browser.visit(whole);
    assertSeconds(await browser.text("#summary"), /without idle waits: ([\d.]+) s/,
      sum([from, to], step => step.blocked_ns + step.runq_ns - step.idle_ns));
    assertSeconds(await browser.text("#navigator ul"), /idle ([\d.]+) s, not drawn/,
      sum([from, to], step => step.idle_ns));
    assert.match(await browser.text("#navigator ul"), /^disk .*lock .*network .*CPU queue /s);
    assert.equal(await browser.run(() => document.querySelectorAll(".mark").length), (to - from) / 60);
    await browser.click(await browser.middle("#idle input"));
    assertSeconds(await browser.text("#summary"), /spent ([\d.]+) s/,
      sum([from, to], step => step.blocked_ns + step.runq_ns));
  },

  async drags(browser) {
    await browser.visit(`${whole}#idle=show`);

    const {left, width, y} = await browser.run(() => {
      const box = document.querySelector("#navigator svg").getBoundingClientRect();

      return {left: box.left, width: box.width, y: box.top + 60};
    });
    const at = share => ({x: left + share * width, y});

    await browser.load(() => browser.drag(at(0.5), at(0.25)));

    const range = await rangeOf(browser);
    const covered = [Math.floor(range[0] / 10 + 0.025) * 10, Math.ceil(range[1] / 10 - 0.025) * 10];

    [0.25, 0.5].forEach((share, end) =>
      assert.ok(Math.abs(range[end] - from - share * (to - from)) < 2, `it chose ${range}`));
    assertSeconds(await browser.text("#summary"), /spent ([\d.]+) s/,
      sum(covered, step => step.blocked_ns + step.runq_ns));
    await follow(browser, "#navigator nav a:nth-child(2)");
    assert.deepEqual(await rangeOf(browser), range);
    assert.match(await browser.text("main"), /waited .* for app\d+/);
  },

  async pins(browser) {
    await browser.visit(whole);
    await follow(browser, "#presets button:nth-child(2)");
    assert.equal((await query(browser)).get("seconds"), "3600");
    await browser.press("/", "s");

    const range = await rangeOf(browser);

    assert.equal(Math.round(range[1] - range[0]), 3600);
    assert.equal((await query(browser)).get("seconds"), null);
  },

  async stalls(browser) {
    await browser.visit(whole);
    await follow(browser, "#navigator svg a:nth-of-type(3) .mark");
    assert.match(await browser.text("#summary"), /\n1 stall /);
    assert.equal(await browser.run(() => document.querySelector(".stall").offsetHeight), 0);
    assert.match(await browser.text("main"), /waited 250 ms in commit for <\/script>/);
    assert.equal(await browser.text("[aria-current]"), "Stalls");
  },

  async filters(browser) {
    await browser.visit(`${agent}/?from=${to - 300}&to=${to}#idle=show`);
    await browser.load(() => pick(browser, "#cgroup", "/shop/part0"));
    assertSeconds(await browser.text("#summary"), /: ([\d.]+) s blocked/,
      sum([to - 300, to], step => step.part0_ns));
    assert.equal(await browser.run(() => document.querySelector("#cgroup").value), "/shop/part0");

    const waker = await browser.text("#top tbody td[data-title='Woken by']");

    await follow(browser, "#top tbody button");
    assert.equal((await query(browser)).get("comm"), waker.split(" ")[0]);
    assert.equal((await query(browser)).get("cgroup"), null);
  },

  async compares(browser) {
    await browser.visit(`${agent}/?from=${to - 60}&to=${to}`);
    await browser.load(() => pick(browser, "#compare", "before"));
    assertSeconds(await browser.text("#summary"), /from ([\d.]+) s to/,
      sum([to - 120, to - 60], step => step.blocked_ns + step.runq_ns - step.idle_ns));
    assert.match(await browser.text("#top h2"), /^Largest changes/);
  },

  async downloads(browser) {
    const downloadPath = path.join(browser.home, "downloads");
    const saved = () => fs.readdirSync(downloadPath).find(name => name.endsWith(".json"));

    fs.mkdirSync(downloadPath);
    await browser.send("Browser.setDownloadBehavior", {behavior: "allow", downloadPath}, "");
    await browser.visit(whole);
    await pick(browser, "#download", "json");
    for (const deadline = Date.now() + 60000; !saved() && Date.now() < deadline;)
      await pause(20);
    assert.match(saved(), /^offwake-simulated-\d+T\d+Z\.json$/);
    assert.equal(JSON.parse(fs.readFileSync(path.join(downloadPath, saved()))).rows.reduce(
      (total, row) => total + row.blocked_ns, 0) / 1e9,
    sum([from, to], step => step.blocked_ns - step.idle_ns));
  },

  async phone(browser) {
    await browser.resize(390, 800);
    for (const view of ["/", "/why", "/stalls"]) {
      await browser.visit(`${agent}${view}?from=${from}`);
      assert.ok(await browser.run(() => document.documentElement.scrollWidth <= innerWidth), view);
      assert.match(await browser.text("#navigator ul"), /not recorded/);
    }
  },
});
