// usage: maze.js [WAITS]
//
// Naps at the end of random chains of calls, and runs them without napping in between, so that they
// get optimised. Before each nap it takes V8's own stack trace. The distinct ones are printed with
// their counts, and without builtins, which optimised code inlines without a trace.
"use strict";
const fs = require("fs");
const {basename} = require("path");
const gate = require("./gate.js");

const KINDS = 6;
const cell = new Int32Array(new SharedArrayBuffer(4));
const seen = new Map();
const garbage = [];
let seed = 1;

Error.stackTraceLimit = Infinity;
Error.prepareStackTrace = (error, sites) => sites.slice(1).filter(site => site.getFileName()).map(site =>
  `${site.getFunctionName() || "<anonymous>"} (${basename(site.getFileName())}:${site.getLineNumber()})`);

function note() {
  const frames = JSON.stringify(new Error().stack);
  seen.set(frames, (seen.get(frames) || 0) + 1);
  return 1;
}

function nap() {
  Atomics.wait(cell, 0, 0, note());
}

function plain(path, naps) {
  return goOn(path, naps) + 1;
}

function throughBuiltin(path, naps) {
  return [path].map(rest => goOn(rest, naps))[0];
}

class Store {
  constructor(path, naps) {
    this.found = goOn(path, naps);
  }

  static fetch(path, naps) {
    return new Store(path, naps).found;
  }
}

function* values(path, naps) {
  yield goOn(path, naps);
}

const steps = {};
steps.assigned = function(path, naps) {
  garbage[path % 64] = new Array(32).fill(path);
  return goOn(path, naps);
};

function 日本(path, naps) {
  return goOn(path, naps) * 2;
}

function goOn(path, naps) {
  const rest = Math.floor(path / KINDS);

  if (path === 0 && naps)
    nap();
  if (path === 0)
    return 0;
  switch (path % KINDS) {
  case 0: return plain(rest, naps);
  case 1: return throughBuiltin(rest, naps);
  case 2: return Store.fetch(rest, naps);
  case 3: return values(rest, naps).next().value;
  case 4: return steps.assigned(rest, naps);
  default: return 日本(rest, naps);
  }
}

function wander(waits) {
  for (let i = 0; i < waits; i++) {
    if (i % 100 === 99 && global.gc)
      global.gc();
    for (let k = 0; k <= 100; k++) {
      seed = seed * 48271 % 2147483647;
      goOn(seed % KINDS ** 4, k === 100);
    }
  }
}

// By now the code has settled, and a tracer has had the time to learn its way through it.
function steadily(waits) {
  wander(waits);
}

setImmediate(function run() {
  gate("ready");
  wander(Number(process.argv[2] || 800));
  Atomics.wait(cell, 0, 0, 500);
  steadily(Number(process.argv[2] || 800));
  for (const [frames, count] of seen)
    fs.writeSync(1, `{"frames": ${frames}, "count": ${count}}\n`);
  gate("done");
});
