// An event loop that ticks, and is blocked twice by a function that computes. libuv's pool has been
// started, and has nothing to do.
"use strict";
const fs = require("fs");
const gate = require("./gate.js");

function renderReport() {
  let sum = 0;

  for (const until = Date.now() + 300; Date.now() < until;)
    for (let i = 0; i < 1e5; i++)
      sum += Math.sqrt(i);
  return sum;
}

function tick(left) {
  if (left === 20 || left === 60)
    renderReport();
  if (left)
    setTimeout(tick, 5, left - 1);
  else
    gate("done");
}

fs.stat("/", () => {
  gate("ready");
  tick(100);
});
