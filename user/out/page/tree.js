/* exported KIND, SIDE, Tree */
"use strict";

// As enum step_kind and enum flame_side.
const KIND = {thread: 0, user: 1, kernel: 2, border: 3, state: 4, script: 5, count: 6};
const SIDE = {running: 0, runnable: 1, blocked: 2, sleeper: 3, waker: 4, root: 5};
const CODE = {up: 0, look: 1, names: 2};

function mixHash(hash, value) {
  const product = Math.imul(hash ^ value, 0x9e3779b1);

  return (product ^ product >>> 15) >>> 0;
}

const textHash = text => [...text].reduce((hash, sign) => mixHash(hash, sign.codePointAt(0)), 1);

class CodeReader {
  constructor(text) {
    this.text = text;
    this.offset = 0;
  }

  next() {
    let code = 0, shift = 0, digit;

    do {
      digit = this.text.charCodeAt(this.offset++) - 63;
      code |= (digit & 31) << shift;
      shift += 5;
    } while (digit >= 32);
    return code;
  }
}

/*
 * The tree of frames, in flat arrays, as it may have millions of nodes. Nodes are numbered depth
 * first: those below `node` are node + 1 up to end[node].
 *
 * `codes` is a string of numbers, as write_tree() makes it: first how many nodes there are. Then
 * CODE.names + n is a child of the node before, with name n and the look that this name last had.
 * CODE.look and a number changes that look first, and CODE.up and a number goes up so many levels.
 * data.samples has twelve numbers for each row of the profile, in order of their nodes.
 */
class Tree {
  constructor(codes, data) {
    this.names = data.names;
    this.readNodes(codes);
    this.after = new Float64Array(this.name.length);
    this.before = new Float64Array(data.diff ? this.name.length : 0);
    this.readSamples(data.samples);
  }

  readNodes(codes) {
    const reader = new CodeReader(codes), size = reader.next();
    const looks = new Uint8Array(this.names.length), look = new Uint8Array(size);
    const [name, parent, end] = [0, 0, 0].map(() => new Int32Array(size));
    let at = -1;

    for (let node = 0; node < size; at = node++) {
      let code = reader.next();

      if (code === CODE.up) {
        for (let levels = reader.next(); levels; levels--, at = parent[at])
          end[at] = node;
        code = reader.next();
      }
      if (code === CODE.look) {
        const changed = reader.next();

        code = reader.next();
        looks[code - CODE.names] = changed;
      }
      name[node] = code - CODE.names;
      look[node] = looks[code - CODE.names];
      parent[node] = at;
    }
    for (; at >= 0; at = parent[at])
      end[at] = size;
    Object.assign(this, {name, look, parent, end});
  }

  readSamples(numbers) {
    let thread = 1;

    this.samples = [];
    for (let i = 0; i < numbers.length; i += 12) {
      const node = numbers[i];

      while (this.end[thread] <= node)
        thread = this.end[thread];
      this.samples.push({
        node, thread, ns: numbers[i + 1], inBase: numbers[i + 2], pid: numbers[i + 3],
        tid: numbers[i + 4], count: numbers[i + 5], longest: numbers[i + 6], site: numbers[i + 7],
        wakerSite: numbers[i + 8], waitKind: numbers[i + 9], idleNs: numbers[i + 10],
        wakerTid: numbers[i + 11], // -1 unless a thread woke it
      });
    }
  }

  label(node) {
    return this.names[this.name[node]];
  }

  kind(node) {
    return this.look[node] % KIND.count;
  }

  side(node) {
    return Math.floor(this.look[node] / KIND.count);
  }

  children(node) {
    const list = [];

    for (let child = node + 1; child < this.end[node]; child = this.end[child])
      list.push(child);
    return list;
  }

  // From the root down to `node`.
  path(node) {
    const list = [];

    for (; node >= 0; node = this.parent[node])
      list.push(node);
    return list.reverse();
  }

  isBelow(node, ancestor) {
    return node >= ancestor && node < this.end[ancestor];
  }

  // The frame with the waker's name, at or above `node`, or undefined.
  wakerAbove(node) {
    return this.path(node).slice(2).find(at => this.kind(at) === KIND.thread);
  }

  // Whether a frame at or above `node` has a marked name.
  passesThrough(node, marks) {
    while (node > 0 && !marks[this.name[node]])
      node = this.parent[node];
    return node > 0;
  }

  // Stands for the path to `node` in a URL, and finds it again in another range's tree.
  keyOf(node) {
    const path = this.path(node).slice(1);
    const hash = path.reduce((sum, at) => mixHash(sum, textHash(this.label(at))), 0);

    return node ? `${path.length}-${hash.toString(36)}` : "";
  }

  // The root, if no path has that key.
  nodeWithKey(key) {
    const [depth, hash] = key.split("-").map((part, index) => parseInt(part, index ? 36 : 10));
    const names = depth ? this.names.map(textHash) : [], path = [{node: 0, hash: 0}];

    for (let node = 1; depth && node < this.name.length;) {
      while (path.at(-1).node !== this.parent[node])
        path.pop();
      path.push({node, hash: mixHash(path.at(-1).hash, names[this.name[node]])});
      if (path.length > depth && path.at(-1).hash === hash)
        return node;
      node = path.length > depth ? this.end[node] : node + 1;
    }
    return 0;
  }

  // Counts only the samples that `wanted` accepts. Idle ones may keep just their waits for a CPU.
  filter(wanted, withoutIdle) {
    const {after, before, parent} = this;
    const busyPart = sample =>
      sample.idleNs ? {...sample, ns: sample.ns - sample.idleNs, count: 0, longest: 0} : sample;

    this.shown = this.samples.filter(wanted);
    if (withoutIdle)
      this.shown = this.shown.map(busyPart).filter(sample => sample.ns);
    after.fill(0);
    before.fill(0);
    for (const sample of this.shown)
      (sample.inBase ? before : after)[sample.node] += sample.ns;
    for (const sums of [after, before])
      for (let node = sums.length - 1; node > 0; node--)
        sums[parent[node]] += sums[node];
  }

  // Samples of one path taken together, among those at or below `node`.
  totals(node) {
    const rows = [];
    let row = null;

    for (const sample of this.shown) {
      if (!this.isBelow(sample.node, node))
        continue;
      if (!row || row.sample.node !== sample.node)
        rows.push(row = {sample, after: 0, before: 0, count: 0, longest: 0});
      row[sample.inBase ? "before" : "after"] += sample.ns;
      row.count += sample.count;
      row.longest = Math.max(row.longest, sample.longest);
    }
    return rows;
  }

  // The outermost frames whose names are marked, so that none counts twice. The largest is first.
  matches(marks, sums) {
    const list = [];

    for (let at = 0; at < this.end[0];) {
      const found = sums[at] > 0 && at > 0 && marks[this.name[at]];

      if (found)
        list.push(at);
      at = found || !sums[at] ? this.end[at] : at + 1;
    }
    return list.sort((a, b) => sums[b] - sums[a]);
  }
}
