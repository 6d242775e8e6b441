// Checks the page that why made of a reader called cat, which waited for a sleeper.
//
// usage: node tests/browser/causes.js PAGE SLEEPER
"use strict";

const assert = require("node:assert/strict");
const {withBrowser} = require("../lib/browser.js");

const [page, sleeper] = process.argv.slice(2);

withBrowser(async browser => {
  const texts = selector => browser.run(
    it => [...document.querySelectorAll(it)].map(element => element.textContent), selector);
  const rootColour = async value => {
    await browser.send("Emulation.setEmulatedMedia",
      {features: [{name: "prefers-color-scheme", value}]});
    return browser.run(() => getComputedStyle(document.querySelector(".root rect")).fill);
  };

  await browser.open(page);
  assert.deepEqual(await texts("#owned, script"), []);
  assert.ok((await texts(".node .who")).includes(sleeper));
  assert.ok((await texts(".root .who")).includes("timer"));
  assert.notEqual(await rootColour("light"), await rootColour("dark"));

  const story = await browser.run(name => {
    const summary = [...document.querySelectorAll("summary")].find(
      it => it.textContent.startsWith("cat ") && it.textContent.includes(name));

    summary.parentNode.open = false;
    summary.click();
    return summary.nextElementSibling.innerText;
  }, sleeper);

  assert.match(story, /^cat, pid \d+: pipe\n.*read.*: sleep\n.*nanosleep/s);
});
