// The page around the graph. Names are untrusted: they only ever become text nodes.
/* global Graph, KIND, SIDE, Tree */

const TABLE_ROWS = 20, MOST_CHOICES = 500;
const STATES = ["running", "runnable", "blocked"];

const $ = selector => document.querySelector(selector);
const data = JSON.parse($("#data").textContent);
const tree = new Tree($("#tree").textContent, data);
const graph = new Graph($("#graph"), tree, paintOf);
const filters = []; // one for each choice of threads

// Words and figures

function duration(ns) {
  const units = ["ns", "\u00b5s", "ms", "s"];
  let unit = 0;

  for (; ns >= 999.5 && unit < units.length - 1; unit++)
    ns /= 1000;
  return `${ns.toFixed(!unit || ns >= 99.95 ? 0 : ns < 9.995 ? 2 : 1)} ${units[unit]}`;
}

const percent = (part, whole) => `${(100 * part / (whole || 1)).toFixed(1)}%`;
const number = value => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const change = (after, before) =>
  (after > before ? "+" : after < before ? "\u2212" : "") + duration(Math.abs(after - before));

function paintOf(node) {
  if (!data.diff)
    return data.paints[tree.look[node]];

  const after = tree.after[node], before = tree.before[node];
  const percentage = Math.round(100 * (after - before) / (Math.max(after, before) || 1));

  return [data.changes[100 + percentage], data.paints[KIND.user][1]];
}

function roleOf(node) {
  const side = Object.keys(SIDE)[tree.side(node)];

  switch (tree.kind(node)) {
  case KIND.user: return `${side}, user frame`;
  case KIND.script: return `${side}, script frame`;
  case KIND.kernel: return `${side}, kernel frame`;
  case KIND.thread: return side === "root" ? "thread" : side;
  default: return "";
  }
}

function factsOf(node) {
  const facts = [`${duration(graph.sums[node])}, ${percent(graph.sums[node], graph.sums[0])}`];

  if (data.diff) {
    facts.push(`${change(tree.after[node], tree.before[node])}: from ` +
      `${duration(tree.before[node])} to ${duration(tree.after[node])}`);
  } else {
    const rows = tree.totals(node), count = rows.reduce((sum, row) => sum + row.count, 0);
    const kinds = new Set(rows.map(row => row.sample.waitKind));

    if (count)
      facts.push(`${counted(count, "wait")}, longest ` +
        duration(rows.reduce((most, row) => Math.max(most, row.longest), 0)));
    if (kinds.size === 1 && waitKindOf(rows[0].sample))
      facts.push(`kind of wait: ${waitKindOf(rows[0].sample)}`);
  }
  return [...facts, roleOf(node)].filter(Boolean);
}

function waitKindOf(sample) {
  return tree.names[sample.waitKind].replace("_", " ").replace("cpu", "CPU").replace("other", "");
}

function wakerOf(sample) {
  const waker = tree.path(sample.node).slice(2).find(node => tree.kind(node) === KIND.thread);
  const site = tree.names[sample.wakerSite];

  return waker ? tree.label(waker) + (site && ` in ${site}`) : "";
}

// In a wall profile, all frames below a thread's name have their state's side.
const stateOf = sample => tree.side(sample.node);
const stateFill = state => data.paints[state * KIND.count + KIND.user][0];

// Tables

function element(tag, content = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);

  made.append(...[content].flat());
  return made;
}

function swatch(fill, share) {
  const made = element("i");

  made.style.background = fill;
  if (share !== undefined)
    made.style.width = `${100 * share}%`;
  return made;
}

// A column is [title, class, row => content]. Those with nothing in them are left out.
function fillTable(section, columns, rows, choose) {
  const filled = columns.filter(([, , content]) => rows.some(row => content(row)));
  const lines = rows.map(row => {
    const line = element("tr", filled.map(([, className, content]) =>
      element("td", content(row), {className, title: className === "name" ? content(row) : ""})));

    if (choose)
      Object.assign(line, {
        tabIndex: 0,
        onclick: () => choose(row),
        onkeydown: event => event.key === "Enter" && choose(row),
      });
    return line;
  });

  $(`${section} table`).replaceChildren(
    element("thead", element("tr", filled.map(([title, className]) =>
      element("th", title, {className})))),
    element("tbody", lines));
}

function amountColumns(rows) {
  if (!data.diff)
    return [
      ["Time", "number", row => duration(row.after)],
      ["Share", "number", row => percent(row.after, tree.after[0])],
      ["", "bar", row => element("div", swatch(
        stateFill(data.wall ? stateOf(row.sample) : SIDE.sleeper), row.after / rows[0].after))],
      ["Waits", "number", row => row.count ? number(row.count) : ""],
      ["Longest", "number", row => row.longest ? duration(row.longest) : ""],
    ];

  const most = Math.max(...rows.map(row => Math.abs(row.after - row.before)), 1);

  return [
    ["Change", "number", row => change(row.after, row.before)],
    ["", "bar", row => element("div", swatch(data.changes.at(row.after > row.before ? -1 : 0),
      Math.abs(row.after - row.before) / most))],
    ["Before", "number", row => duration(row.before)],
    ["After", "number", row => duration(row.after)],
  ];
}

// The rows that a table has room for, without sorting all.
function largest(rows, size) {
  const kept = [];

  for (const row of rows) {
    if (kept.length < TABLE_ROWS || size(row) > size(kept.at(-1))) {
      kept.splice(kept.findLastIndex(other => size(other) >= size(row)) + 1, 0, row);
      kept.length = Math.min(kept.length, TABLE_ROWS);
    }
  }
  return kept;
}

function showTop() {
  const all = tree.totals(graph.zoomed), grown = row => row.after - row.before;
  const rows = largest(all, row => Math.abs(grown(row))).sort((a, b) => grown(b) - grown(a));

  $("#top").hidden = !rows.length;
  $("#top h2").textContent =
    (data.diff ? "Largest changes" : data.wall ? "Top stacks" : "Top waits") +
    (graph.zoomed ? ` through ${tree.label(graph.zoomed)}` : "") +
    (all.length > rows.length ? `, of ${number(all.length)}` : "");
  fillTable("#top", [
    ...amountColumns(rows),
    ["Thread", "name", row => tree.label(row.sample.thread)],
    ["State", "", row => data.wall ? STATES[stateOf(row.sample)] : ""],
    ["In", "name", row => tree.names[row.sample.site]],
    ["For", "", row => waitKindOf(row.sample)],
    ["Woken by", "name", row => wakerOf(row.sample)],
  ], rows, row => {
    if (!graph.sums[row.sample.node]) {
      $("#widths").value = row.after ? "after" : "before";
      graph.sums = tree[$("#widths").value];
    }
    zoom(row.sample.node);
    graph.scrollTo(row.sample.node);
  });
}

function showThreadStates(threads) {
  const busy = thread => thread.states[0] + thread.states[1];

  $("#threads").hidden = !threads.length;
  $("#threads h2").textContent =
    threads.length > TABLE_ROWS ? `Busiest threads, of ${number(threads.length)}` : "Threads";
  fillTable("#threads", [
    ["Thread", "name", thread => tree.label(thread.node)],
    ["PID", "number", thread => thread.pid || ""],
    ["TID", "number", thread => thread.tid || ""],
    ["Total", "number", thread => duration(thread.ns)],
    ["", "bar", thread => element("div",
      thread.states.map((ns, state) => swatch(stateFill(state), ns / thread.ns)))],
    ...STATES.map((name, state) => [name[0].toUpperCase() + name.slice(1), "number",
      thread => duration(thread.states[state])]),
  ], largest(threads, busy), thread => {
    $("#thread").value = thread.choice === undefined ? addThreadChoice(thread, "") : thread.choice;
    applyFilter();
    graph.scrollTo(0);
  });
}

function showNotes() {
  const {losses, remarks} = data;

  $("#verdict").textContent =
    losses.length ? `${counted(losses.length, "kind")} of loss` : "No losses recorded";
  $("#verdict").classList.toggle("lossy", losses.length > 0);
  fillTable("#notes", [
    ["Reason", "name", loss => loss[0]],
    ["Count", "number", loss => number(loss[1])],
    ["Meaning and remedy", "", loss => loss[2]],
  ], losses);
  $("#notes").append(...[...losses.length ? [] : ["None were recorded."], ...remarks]
    .map(text => element("p", text)));
  $("#legend").append(...data.legend.map(([label, fill]) => element("li", [swatch(fill), label])));
}

// The thread filter

function addChoice(label, wanted) {
  $("#thread").append(element("option", label, {value: filters.length}));
  return filters.push(wanted) - 1;
}

function addThreadChoice(thread, indent) {
  const ids = thread.tid ? ` ${thread.tid}` : thread.pid ? ` ${thread.pid}` : "";

  thread.choice = addChoice(`${indent}${tree.label(thread.node)}${ids}: ${duration(thread.ns)}`,
    sample => keyOf(sample) === thread.key);
  return thread.choice;
}

// Ids mean nothing across two runs, so a diff knows threads by name, as a folded file does.
const keyOf = ({pid, tid, thread}) => (!data.diff && (tid || pid)) || -thread;

// A thread that changed its name goes by that of its largest sample.
function gatherThreads() {
  const threads = new Map();

  for (const sample of tree.samples) {
    const key = keyOf(sample), ns = sample.inBase ? 0 : sample.ns;

    if (!threads.has(key))
      threads.set(key, {
        key, pid: key > 0 && sample.pid, tid: key > 0 && sample.tid, ns: 0, most: -1,
        states: [0, 0, 0],
      });

    const thread = threads.get(key);

    if (ns > thread.most)
      Object.assign(thread, {most: ns, node: sample.thread});
    thread.ns += ns;
    if (data.wall)
      thread.states[stateOf(sample)] += ns;
  }
  return [...threads.values()].sort((a, b) => b.ns - a.ns);
}

// Threads of one name, the largest pool first.
function gatherPools(threads) {
  const pools = new Map();

  for (const thread of threads) {
    if (!pools.has(thread.node))
      pools.set(thread.node, {node: thread.node, ns: 0, threads: []});
    pools.get(thread.node).threads.push(thread);
    pools.get(thread.node).ns += thread.ns;
  }
  return [...pools.values()].sort((a, b) => b.ns - a.ns);
}

function showThreads() {
  const all = gatherThreads();

  addChoice("All threads", () => true);
  for (const {node, ns, threads} of gatherPools(all).slice(0, MOST_CHOICES)) {
    const keys = new Set(threads.map(thread => thread.key));

    if (threads.length > 1)
      addChoice(`${tree.label(node)}, ${counted(threads.length, "thread")}: ${duration(ns)}`,
        sample => keys.has(keyOf(sample)));
    for (const thread of threads.slice(0, Math.max(MOST_CHOICES - filters.length, 1)))
      addThreadChoice(thread, threads.length > 1 ? "\u2003" : "");
  }
  if (data.wall && !data.diff)
    showThreadStates(all);
}

function applyFilter() {
  tree.filter(filters[$("#thread").value]);
  graph.sums = tree[$("#widths").value];
  graph.selected = -1;
  zoom(graph.sums[graph.zoomed] ? graph.zoomed : 0);
}

// Zoom, search and selection

const matches = () => graph.marks ? tree.matches(graph.zoomed, graph.marks, graph.sums) : [];

function redraw() {
  const ns = matches().reduce((sum, node) => sum + graph.sums[node], 0);

  graph.draw();
  $("#clipped").hidden = !graph.clipped;
  $("#matched").textContent = !graph.marks ? "" : !ns ? "No match" :
    `Matched ${duration(ns)}, ${percent(ns, graph.sums[graph.zoomed])}`;
  $("#status").textContent = graph.selected < 0 ? "" :
    [tree.label(graph.selected), ...factsOf(graph.selected)].join(" \u00b7 ");
}

function zoom(node) {
  graph.zoomed = node;
  graph.selected = node || graph.selected;
  $("#reset").disabled = !node;
  $("#tooltip").hidden = true;
  redraw();
  showTop();
}

function select(node) {
  graph.selected = node;
  if (graph.find(node))
    redraw();
  else
    zoom(node);
  graph.scrollTo(node);
}

// As plain text, and as a regular expression if that finds nothing: C++ names are full of signs.
function search() {
  const text = $("#search").value, lower = text.toLowerCase();

  graph.marks = text ? tree.names.map(name => name.toLowerCase().includes(lower)) : null;
  if (text && !graph.marks.includes(true)) {
    try {
      const pattern = new RegExp(text, "i");

      graph.marks = tree.names.map(name => pattern.test(name));
    } catch (error) {
      // Half typed: it matches nothing yet.
    }
  }
  redraw();
}

function selectNextMatch() {
  const found = graph.marks ? tree.matches(0, graph.marks, graph.sums) : [];

  if (found.length)
    select(found.find(node => node > graph.selected) || found[0]);
}

function showTooltip(event) {
  const tooltip = $("#tooltip"), node = graph.nodeAt(event), gap = 14;

  if (node >= 0 && (tooltip.hidden || tooltip.node !== node))
    tooltip.replaceChildren(element("b", tree.label(node)),
      ...factsOf(node).map(fact => element("div", fact)));
  Object.assign(tooltip, {node, hidden: node < 0});
  tooltip.style.left = "0";

  const {offsetWidth: width, offsetHeight: height} = tooltip;
  const below = event.clientY + gap + height < innerHeight;

  tooltip.style.left = `${Math.max(Math.min(event.clientX + gap, innerWidth - width - 24), 0)}px`;
  tooltip.style.top = `${event.clientY + (below ? gap : -gap - height)}px`;
}

function reset() {
  $("#search").value = "";
  graph.marks = null;
  graph.selected = -1;
  zoom(0);
}

function onKey(event) {
  const {key, target} = event, typing = target.matches("input, select");
  const onGraph = target === graph.canvas || target === document.body;

  if (event.ctrlKey || event.metaKey || event.altKey)
    return;
  if (key === "Escape") {
    reset();
  } else if (key === "/" && !typing) {
    $("#search").select();
  } else if ((key === "n" && !typing) || (key === "Enter" && target === $("#search"))) {
    graph.canvas.focus({preventScroll: true});
    selectNextMatch();
  } else if (key.startsWith("Arrow") && target === graph.canvas) {
    select(graph.neighbour(key));
  } else if (key === "Enter" && onGraph && graph.selected >= 0) {
    zoom(graph.selected);
  } else {
    return;
  }
  event.preventDefault();
}

function start() {
  $("#widths").hidden = !data.diff;
  $("#thread").onchange = $("#widths").onchange = applyFilter;
  $("#search").oninput = search;
  $("#reset").onclick = () => zoom(0);
  graph.canvas.onmousemove = showTooltip;
  graph.canvas.onmouseleave = () => Object.assign($("#tooltip"), {hidden: true});
  graph.canvas.onclick = event => graph.nodeAt(event) >= 0 && zoom(graph.nodeAt(event));
  graph.canvas.onfocus = () => {
    if (graph.selected < 0 && graph.canvas.matches(":focus-visible") && graph.sums[0])
      select(graph.zoomed);
  };
  addEventListener("keydown", onKey);
  addEventListener("resize", redraw);
  showNotes();
  showThreads();
  applyFilter();
}

start();
