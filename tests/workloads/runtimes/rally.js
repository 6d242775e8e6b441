// usage: rally.js TRIPS
//
// Two threads wake each other in turn, 30 frames deep. It is to be run on one CPU, and prints what
// tests/workloads/offwake/rally.c does. Each lap counts its switches, as node's own locks add some.
"use strict";
const fs = require("fs");
const {Worker, isMainThread, workerData} = require("worker_threads");
const gate = require("./gate.js");

const LAP = 1024;
const turn = workerData || new Int32Array(new SharedArrayBuffer(4));
const side = Number(!isMainThread);

function pass(depth) {
  if (depth)
    return pass(depth - 1) + 1;
  while (Atomics.load(turn, 0) !== side)
    Atomics.wait(turn, 0, 1 - side);
  Atomics.store(turn, 0, 1 - side);
  return Atomics.notify(turn, 0);
}

function usage() {
  const used = process.resourceUsage();
  return [Number(process.hrtime.bigint()), used.voluntaryContextSwitches + used.involuntaryContextSwitches];
}

function rally(trips) {
  const first = usage()[1];
  let best = Infinity;

  for (let lap = 0; lap < trips / LAP; lap++) {
    const [began, before] = usage();
    for (let i = 0; i < LAP; i++)
      pass(26);
    const [ended, after] = usage();
    best = Math.min(best, (ended - began) / (after - before));
  }
  return {switches: usage()[1] - first, best_lap_ns: best};
}

setImmediate(() => {
  while (!isMainThread)
    pass(26);
  new Worker(__filename, {workerData: turn}).once("online", () => {
    rally(30 * LAP);
    gate("ready");
    fs.writeSync(1, `${JSON.stringify(rally(Number(process.argv[2])))}\n`);
    gate("done");
    process.exit();
  });
});
