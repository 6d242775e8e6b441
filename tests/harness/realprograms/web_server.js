// web_server.js PORT: each request waits in the event loop, in the thread pool and, by a
// synchronous call, under JavaScript frames.
'use strict';
const { createServer } = require('http');
const { deflate } = require('zlib');

const cell = new Int32Array(new SharedArrayBuffer(4));

function answer(request, response) {
  Atomics.wait(cell, 0, 0, 0.2);
  const table = Array.from({ length: 500 }, (_, i) => String(i)).sort();
  deflate(JSON.stringify(table), (error, body) => response.end(body));
}

createServer(answer).listen(process.argv[2], '127.0.0.1', () => console.log('listening'));
