"use strict";

// As enum step_kind and enum flame_side.
const KIND = {thread: 0, user: 1, kernel: 2, border: 3, state: 4, count: 5};
const SIDE = {running: 0, runnable: 1, blocked: 2, sleeper: 3, waker: 4, root: 5, count: 6};

/*
 * The tree of frames, in flat arrays, as it may have millions of nodes. Nodes are numbered depth
 * first: those below `node` are node + 1 up to end[node].
 *
 * In data.tree, name * looks + look is a child of the node before, and -n first goes n levels up.
 * data.samples has ten numbers for each row of the profile, in order of their nodes.
 */
class Tree {
  constructor(data) {
    this.names = data.names;
    this.size = data.nodes;
    for (const field of ["name", "parent", "depth", "end"])
      this[field] = new Int32Array(this.size);
    this.look = new Uint8Array(this.size);
    this.after = new Float64Array(this.size);
    this.before = new Float64Array(data.diff ? this.size : 0);
    this.readNodes(data.tree);
    this.readSamples(data.samples);
  }

  readNodes(codes) {
    const {name, look, parent, depth, end} = this, looks = SIDE.count * KIND.count;
    let at = -1, node = 0;

    for (let i = 0; i < codes.length; i++) {
      let code = codes[i];

      if (code < 0) {
        for (; code < 0; code++, at = parent[at])
          end[at] = node;
        continue;
      }
      look[node] = code % looks;
      name[node] = code / looks;
      parent[node] = at;
      depth[node] = at < 0 ? 0 : depth[at] + 1;
      at = node++;
    }
    for (; at >= 0; at = parent[at])
      end[at] = node;
  }

  readSamples(numbers) {
    let thread = 1;

    this.samples = [];
    for (let i = 0; i < numbers.length; i += 10) {
      const node = numbers[i];

      while (this.end[thread] <= node)
        thread = this.end[thread];
      this.samples.push({
        node, thread, ns: numbers[i + 1], inBase: numbers[i + 2], pid: numbers[i + 3],
        tid: numbers[i + 4], count: numbers[i + 5], longest: numbers[i + 6], site: numbers[i + 7],
        wakerSite: numbers[i + 8], waitKind: numbers[i + 9],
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

  // Counts only the samples that `wanted` accepts.
  filter(wanted) {
    const {after, before, parent} = this;

    this.shown = this.samples.filter(wanted);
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
      if (sample.node < node || sample.node >= this.end[node])
        continue;
      if (!row || row.sample.node !== sample.node)
        rows.push(row = {sample, after: 0, before: 0, count: 0, longest: 0});
      row[sample.inBase ? "before" : "after"] += sample.ns;
      row.count += sample.count;
      row.longest = Math.max(row.longest, sample.longest);
    }
    return rows;
  }

  // The outermost frames at or below `node` whose names are marked, so that none counts twice.
  matches(node, marks, sums) {
    const list = [];

    for (let at = node; at < this.end[node];) {
      const found = sums[at] > 0 && at > 0 && marks[this.name[at]];

      if (found)
        list.push(at);
      at = found || !sums[at] ? this.end[at] : at + 1;
    }
    return list;
  }
}
