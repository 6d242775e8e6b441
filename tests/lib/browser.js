// Headless Chromium, driven through its DevTools pipe: real key presses and clicks, and no package.
"use strict";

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
      "--disable-extensions", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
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
       params.request.url !== "data:,"))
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

  async open(file) {
    if (!this.session)
      await this.attach();

    const loaded = new Promise(resolve => this.loaded = resolve);

    await this.send("Page.navigate", {url: pathToFileURL(file).href});
    await loaded;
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

module.exports = {withBrowser};
