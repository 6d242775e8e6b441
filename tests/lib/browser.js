// Headless Chromium, driven through its DevTools pipe: real key presses and clicks, and no package.
/* global document, window */
"use strict";

const assert = require("node:assert/strict");
const {spawn} = require("node:child_process");
const {once} = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const {pathToFileURL} = require("node:url");

const KEY_CODES = {
  Tab: 9, Enter: 13, Escape: 27, ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39, ArrowDown: 40,
};

class Browser {
  // The pages are our own files, and root cannot have the sandbox. No name resolves.
  constructor() {
    this.home = fs.mkdtempSync(path.join(os.tmpdir(), "bpfprof-browser-"));
    this.process = spawn("chromium", [
      "--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-gpu", "--no-first-run",
      "--disable-dev-shm-usage", "--disable-background-networking", "--disable-component-update",
      "--disable-extensions", "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      `--user-data-dir=${this.home}`, "about:blank",
    ], {stdio: ["ignore", "ignore", "pipe", "pipe", "pipe"], env: {...process.env, HOME: this.home}});
    this.calls = new Map();
    this.lastId = 0;
    this.loaded = () => {};
    this.log = "";
    this.complaints = []; // all that the console showed, and every request beyond the page itself
    this.process.stderr.on("data", text => this.log += text);
    this.ended = once(this.process, "exit").finally(() => this.calls.forEach(
      ({reject}) => reject(new Error(`Chromium has exited:\n${this.log}`))));

    let unread = "";

    this.process.stdio[4].setEncoding("utf8").on("data", text => {
      const messages = (unread + text).split("\0");

      unread = messages.pop();
      messages.forEach(message => this.receive(JSON.parse(message)));
    });
  }

  receive({id, result, error, method, params}) {
    const call = this.calls.get(id);

    this.calls.delete(id);
    if (call && error)
      call.reject(new Error(error.message));
    else if (call)
      call.resolve(result);
    else if (method === "Page.loadEventFired")
      this.loaded();
    else if (/consoleAPICalled|exceptionThrown|Log.entryAdded|DialogOpening/.test(method) ||
      (method === "Network.requestWillBeSent" && params.type !== "Document" &&
       !params.request.url.startsWith("data:")))
      this.complaints.push(JSON.stringify(params));
  }

  send(method, params = {}, sessionId = this.session) {
    const id = ++this.lastId;

    this.process.stdio[3].write(`${JSON.stringify({id, method, params, sessionId})}\0`);
    return new Promise((resolve, reject) => this.calls.set(id, {resolve, reject}));
  }

  async attach() {
    const {targetId} = await this.send("Target.createTarget", {url: "about:blank"});

    this.session = (await this.send("Target.attachToTarget", {targetId, flatten: true})).sessionId;
    for (const domain of ["Page", "Runtime", "Log", "Network"])
      await this.send(`${domain}.enable`);
    await this.send("Emulation.setFocusEmulationEnabled", {enabled: true});
    await this.resize(1280, 1400);
  }

  resize(width, height) {
    return this.send("Emulation.setDeviceMetricsOverride",
      {width, height, deviceScaleFactor: 1, mobile: false});
  }

  // Does what leads to another page, and waits for that.
  async load(action) {
    const loaded = new Promise(resolve => this.loaded = resolve);

    await action();
    await loaded;
  }

  // By way of an empty page, as a URL that differs only in its fragment would load nothing.
  async visit(url) {
    if (!this.session)
      await this.attach();
    for (const step of ["about:blank", url])
      await this.load(() => this.send("Page.navigate", {url: step}));
  }

  open(file) {
    return this.visit(pathToFileURL(file).href);
  }

  // Calls `action` in the page.
  async run(action, ...values) {
    const {result, exceptionDetails} = await this.send("Runtime.evaluate", {
      expression: `(${action})(...${JSON.stringify(values)})`,
      returnByValue: true, awaitPromise: true,
    });

    if (exceptionDetails)
      throw new Error(exceptionDetails.exception.description);
    return result.value;
  }

  hover({x, y}) {
    return this.send("Input.dispatchMouseEvent", {type: "mouseMoved", x, y});
  }

  async click({x, y}) {
    for (const type of ["mousePressed", "mouseReleased"])
      await this.send("Input.dispatchMouseEvent", {type, x, y, button: "left", clickCount: 1});
  }

  async drag(from, to) {
    for (const [type, at] of [["mousePressed", from], ["mouseMoved", to], ["mouseReleased", to]])
      await this.send("Input.dispatchMouseEvent", {type, ...at, button: "left", clickCount: 1});
  }

  async tap({x, y}) {
    await this.run(() => {
      window.tapped = new Promise(resolve => window.addEventListener("click", resolve));
    });
    await this.send("Input.dispatchTouchEvent", {type: "touchStart", touchPoints: [{x, y}]});
    await this.send("Input.dispatchTouchEvent", {type: "touchEnd", touchPoints: []});
    await this.run(() => window.tapped.then(() => true));
  }

  text(selector) {
    return this.run(it => document.querySelector(it).innerText, selector);
  }

  middle(selector) {
    return this.run(it => {
      document.querySelector(it).scrollIntoView({block: "nearest"});

      const box = document.querySelector(it).getBoundingClientRect();

      return {x: box.left + box.width / 2, y: box.top + box.height / 2};
    }, selector);
  }

  async press(...keys) {
    for (const key of keys) {
      const text = key.length === 1 ? key : undefined, windowsVirtualKeyCode = KEY_CODES[key];

      await this.send("Input.dispatchKeyEvent", {type: "keyDown", key, text, windowsVirtualKeyCode});
      await this.send("Input.dispatchKeyEvent", {type: "keyUp", key, windowsVirtualKeyCode});
    }
  }

  async screenshot(file) {
    fs.writeFileSync(file, (await this.send("Page.captureScreenshot")).data, "base64");
  }

  async close() {
    this.send("Browser.close", {}, "").catch(() => {});
    await this.ended;
    fs.rmSync(this.home, {recursive: true, force: true, maxRetries: 10});
  }
}

// Runs `work` with a browser, and fails the process if it throws or the page complains.
async function withBrowser(work) {
  const browser = new Browser();

  try {
    await work(browser);
    if (browser.complaints.length)
      throw new Error(`the page complained:\n${browser.complaints.join("\n")}`);
  } catch (error) {
    console.error(error);
    process.exitCode = 1;
  } finally {
    await browser.close();
  }
}

// Prints "passed: NAME" or "failed: NAME: WHY" for each of the checks, which get the browser.
const runChecks = checks => withBrowser(async browser => {
  for (const [name, check] of Object.entries(checks)) {
    try {
      await check(browser);
      assert.deepEqual(browser.complaints.splice(0), []);
      console.log(`passed: ${name}`);
    } catch (error) {
      console.log(`failed: ${name}: ${error.stack}`);
    }
    await browser.resize(1280, 1400);
  }
});

module.exports = {runChecks, withBrowser};
