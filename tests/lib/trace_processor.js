// Loads a trace into Perfetto's own trace processor, and prints each query's rows as a line of JSON.
// The processor is the WebAssembly build of Perfetto's UI, which expects to run in a web worker.
//
// usage: node trace_processor.js DIRECTORY TRACE SQL...     DIRECTORY has engine_bundle.js
"use strict";

const fs = require("node:fs");
const path = require("node:path");
const {performance} = require("node:perf_hooks");
const vm = require("node:vm");

const [directory, trace, ...queries] = process.argv.slice(2);

// The numbers of trace_processor.proto.
const METHOD = {append: 1, finalize: 2, query: 3};
const RPC = {sequence: 1, request: 2, fatal: 5, data: 101, query: 103, appended: 201, result: 203};
const RESULT = {column: 1, error: 2, batch: 3};
const BATCH = {types: 1, integers: 2, strings: 5};
const CELL = {null: 1, integer: 2, string: 4};

function varint(number) {
  return number < 128 ? [number] : [number & 127 | 128, ...varint(number >>> 7)];
}

function field(number, value) {
  if (typeof value === "number")
    return Buffer.from([...varint(number << 3), ...varint(value)]);
  return Buffer.concat([Buffer.from([...varint(number << 3 | 2), ...varint(value.length)]), value]);
}

function takeVarint(cursor) {
  let value = BigInt(0), shift = 0, byte;

  do {
    byte = cursor.bytes[cursor.at++];
    value |= BigInt(byte & 127) << BigInt(shift);
    shift += 7;
  } while (byte & 128);
  return Number(BigInt.asIntN(64, value));
}

// The contents of each field of this number, which must be a string or a message.
function contents(bytes, number) {
  const cursor = {bytes, at: 0}, found = [];

  while (cursor.at < bytes.length) {
    const tag = takeVarint(cursor), size = takeVarint(cursor);

    if ((tag & 7) === 2)
      cursor.at += size;
    if (tag === (number << 3 | 2))
      found.push(bytes.subarray(cursor.at - size, cursor.at));
  }
  return found;
}

function cellsOf(batch) {
  const integers = {bytes: Buffer.concat(contents(batch, BATCH.integers)), at: 0};
  const strings = contents(batch, BATCH.strings).join("").split("\0");

  return [...Buffer.concat(contents(batch, BATCH.types))].map(type => {
    if (!Object.values(CELL).includes(type))
      throw new Error("select only integers and text");
    return type === CELL.integer ? takeVarint(integers) :
      type === CELL.string ? strings.shift() : null;
  });
}

// Returns a function that makes one call, and gives the messages that answer it.
async function startProcessor() {
  const file = name => fs.readFileSync(path.join(directory, name));
  const worker = {
    console: {log: console.error, warn: console.error, error: console.error},
    performance, TextDecoder, Uint8Array, setTimeout,
    location: {href: ""},
    importScripts() {},
    XMLHttpRequest: class {
      open(method, name) { this.response = file(name); }
      send() {}
    },
  };
  let replies = [], sequence = 0;
  const port = {postMessage: bytes => replies.push(Buffer.from(bytes))};

  worker.self = worker;
  vm.runInNewContext(file("engine_bundle.js").toString(), worker);
  await new Promise(setImmediate);
  worker.onmessage({data: port});
  return (method, ...members) => {
    replies = [];
    port.onmessage({data: field(1, Buffer.concat(
      [field(RPC.sequence, sequence++), field(RPC.request, method), ...members]))});
    return Buffer.concat(contents(Buffer.concat(replies), 1));
  };
}

function check(errors) {
  if (errors.join(""))
    throw new Error(errors.join("\n"));
}

async function main() {
  const call = await startProcessor();
  const loaded = call(METHOD.append, field(RPC.data, fs.readFileSync(trace)));

  check(contents(loaded, RPC.appended).flatMap(result => contents(result, RESULT.error)));
  check(contents(call(METHOD.finalize), RPC.fatal));
  for (const sql of queries) {
    const answer = call(METHOD.query, field(RPC.query, field(1, Buffer.from(sql))));
    const result = Buffer.concat(contents(answer, RPC.result));
    const columns = contents(result, RESULT.column).length, rows = [];
    const cells = contents(result, RESULT.batch).flatMap(cellsOf);

    check([...contents(answer, RPC.fatal), ...contents(result, RESULT.error)]);
    while (cells.length)
      rows.push(cells.splice(0, columns));
    console.log(JSON.stringify(rows));
  }
}

main();
