// The gate of tests/workloads/workload.h, for workloads in JavaScript.
"use strict";
const fs = require("fs");

module.exports = function gate(word) {
  if (!process.env.WORKLOAD_GATE)
    return;
  fs.writeSync(2, `${word}\n`);
  fs.readSync(0, Buffer.alloc(1));
};
