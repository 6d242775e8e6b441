// The page around the graph: its controls, and what they do.
/* global $, Graph, KIND, SIDE, Threads, Tree, View, change, counted, duration, element, fateOf,
   percent, showNotes, showThreadStates, showTop, waitKindOf */
/* exported openStack */

const data = JSON.parse($("#data").textContent);
const tree = new Tree($("#tree").textContent, data);
const graph = new Graph($("#graph"), tree, paintOf);
const threads = new Threads(tree, data);
const wholeSummary = $("#summary").textContent;
const mayHideIdle = tree.samples.some(sample => sample.idleNs) &&
  tree.samples.some(sample => !sample.idleNs);
const view = new View(
  {thread: "", idle: mayHideIdle ? "hide" : "show", widths: "after", zoom: "", search: ""}, draw);
let matches = []; // of the search, the largest first

// What is said of a frame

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
    const after = tree.after[node], before = tree.before[node];

    facts.push(`${change(after, before)}: from ${duration(before)} to ${duration(after)}`,
      fateOf({after, before}));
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

function showTooltip(event) {
  const tooltip = $("#tooltip"), node = graph.nodeAt(event), gap = 14;

  if (node >= 0 && (tooltip.hidden || tooltip.node !== node))
    tooltip.replaceChildren(element("b", tree.label(node)),
      ...factsOf(node).map(fact => element("div", fact)));
  Object.assign(tooltip, {node, hidden: node < 0 || event.pointerType === "touch"});
  tooltip.style.left = "0";

  const {offsetWidth: width, offsetHeight: height} = tooltip;
  const below = event.clientY + gap + height < innerHeight;

  tooltip.style.left = `${Math.max(Math.min(event.clientX + gap, innerWidth - width - 24), 0)}px`;
  tooltip.style.top = `${event.clientY + (below ? gap : -gap - height)}px`;
}

// Leads to the waits of the thread that woke the sample's. The agent has those that a filter hides.
function followButton(sample) {
  const waker = sample.wakerTid >= 0 && tree.wakerAbove(sample.node);
  const name = waker ? tree.label(waker) : "", navigator = $("#navigator");
  const thread = [`${sample.wakerTid}:${name}`, `:${name}`].find(
    choice => threads.members(choice).length);

  if (!waker || !(thread || navigator))
    return "";
  return element("button", "Waker's waits", {
    type: "button",
    title: `What ${name} waited for`,
    onclick: event => {
      event.stopPropagation();
      if (navigator) {
        navigator.dispatchEvent(new CustomEvent("follow", {detail: name}));
      } else {
        view.go({thread, zoom: "", search: ""});
        focusOn(0);
      }
    },
  });
}

// Drawing the view

function showSummary(hidesIdle) {
  const members = threads.members(view.now.thread), chosen = members.length > 0;
  const count = tree.shown.reduce((sum, sample) => sum + sample.count, 0);
  const whole = threads.all.reduce((sum, each) => sum + each.ns, 0);
  const amount = data.diff ? `from ${duration(tree.before[0])} to ${duration(tree.after[0])}` :
    `${duration(tree.after[0])} of ${duration(whole)}` +
      (count ? `, in ${counted(count, "wait")}` : "");

  $("#summary").textContent = !chosen && !hidesIdle ? wholeSummary :
    `${chosen ? threads.title(members) : "All threads"}${hidesIdle ? ", without idle waits" : ""}` +
    `: ${amount}.`;
}

// What is new has no width before, and what is gone has none after.
function showUnseen(widths) {
  const other = widths === "after" ? "before" : "after";
  const rows = data.diff ? tree.totals(0).filter(row => row[other] && !row[widths]) : [];

  $("#unseen").hidden = !rows.length;
  $("#unseen span").textContent = rows.length ? `Not drawn, as ${fateOf(rows[0])}: ` +
    `${counted(rows.length, "stack")} with ` +
    `${duration(rows.reduce((sum, row) => sum + row[other], 0))}.` : "";
  $("#unseen button").textContent = `Show the widths ${other}`;
  $("#unseen button").onclick = () => view.go({widths: other, zoom: ""});
}

// As plain text, and as a regular expression if that finds nothing: C++ names are full of signs.
function marksOf(text) {
  const lower = text.toLowerCase();
  const marks = tree.names.map(name => name.toLowerCase().includes(lower));

  if (marks.includes(true))
    return marks;
  try {
    const pattern = new RegExp(text, "i");

    return tree.names.map(name => pattern.test(name));
  } catch (error) {
    return marks; // half typed: it matches nothing yet
  }
}

function redraw() {
  const ns = matches.reduce((sum, node) => sum + graph.sums[node], 0), {selected} = graph;
  const position = matches.indexOf(selected) + 1;
  const [row] = selected > 0 && tree.wakerAbove(selected) ? tree.totals(selected) : [];

  graph.draw();
  $("#clipped").hidden = !graph.clipped;
  $("#matched").textContent = !graph.marks ? "" : !ns ? "No match" :
    `Matched ${duration(ns)}, ${percent(ns, graph.sums[0])}`;
  $("#steps").hidden = !ns;
  $("#position").textContent =
    position ? `${position} of ${matches.length}` : counted(matches.length, "match", "matches");
  $("#status").replaceChildren(...selected < 0 ? [] : [
    element("span", [tree.label(selected), ...factsOf(selected)].join(" \u00b7 ")),
    row ? followButton(row.sample) : "",
  ]);
}

function draw(before) {
  const {now} = view, search = now.search.trim(), hidesIdle = mayHideIdle && now.idle !== "show";
  const widths = data.diff && now.widths === "before" ? "before" : "after";

  if (now.thread !== before.thread || now.idle !== before.idle) {
    tree.filter(threads.filter(now.thread), hidesIdle);
    graph.selected = -1;
    showSummary(hidesIdle);
  }
  graph.sums = tree[widths];
  if (now.zoom !== tree.keyOf(graph.zoomed))
    graph.zoomed = tree.nodeWithKey(now.zoom);
  graph.zoomed = graph.sums[graph.zoomed] ? graph.zoomed : 0;
  graph.marks = search ? marksOf(search) : null;
  matches = search ? tree.matches(graph.marks, graph.sums) : [];
  threads.show($("#thread"), now.thread);
  $("#idle input").checked = !hidesIdle;
  $("#widths").value = widths;
  if ($("#search").value !== now.search) // or the caret would jump
    $("#search").value = now.search;
  $("#reset").disabled = !graph.zoomed;
  $("#tooltip").hidden = true;
  document.body.dataset.idle = hidesIdle ? "hide" : "show";
  showUnseen(widths);
  redraw();
  showTop();
}

// Zoom, search and selection

function zoom(node) {
  graph.selected = node || graph.selected;
  view.go({zoom: tree.keyOf(node)});
}

function select(node) {
  graph.selected = node;
  if (!graph.find(node) && !tree.isBelow(node, graph.zoomed))
    view.go({zoom: ""});
  if (graph.find(node))
    redraw();
  else
    zoom(node);
  graph.scrollTo(node);
}

function focusOn(node) {
  select(node);
  graph.canvas.focus({preventScroll: true});
}

// Zooms to where the stack parts from all others, and goes to the function that waited.
function openStack({sample, after}) {
  const widths = graph.sums[sample.node] ? view.now.widths : after ? "after" : "before";
  const path = tree.path(sample.node), sums = tree[widths] || tree.after;
  const own = path.filter(node => tree.side(node) !== SIDE.waker);

  view.go({widths, zoom: tree.keyOf(path.find(node => sums[node] === sums[sample.node]))});
  focusOn(own.findLast(node => tree.name[node] === sample.site) || own.at(-1));
}

function stepThroughMatches(step) {
  const at = matches.indexOf(graph.selected);

  if (matches.length)
    select(matches.at(at < 0 ? Math.min(step, 0) : (at + step) % matches.length));
}

// A finger cannot hover, so its first tap shows the details, and its second zooms.
function onGraphClick(event) {
  const node = graph.nodeAt(event);

  if (node >= 0 && event.pointerType === "touch" && node !== graph.selected)
    select(node);
  else if (node >= 0)
    zoom(node);
}

function onKey(event) {
  const {key, target} = event, typing = target.matches("input, select");
  const onGraph = target === graph.canvas || target === document.body;

  if (event.ctrlKey || event.metaKey || event.altKey)
    return;
  if (key === "Escape") {
    graph.selected = -1;
    view.go({zoom: "", search: ""});
  } else if (key === "/" && !typing) {
    $("#search").select();
  } else if ((/^n$/i.test(key) && !typing) || (key === "Enter" && target === $("#search"))) {
    stepThroughMatches(key === "N" || event.shiftKey ? -1 : 1);
    graph.canvas.focus({preventScroll: true});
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
  $("#idle").hidden = !mayHideIdle;
  $("#thread").hidden = Boolean($("#navigator")); // whose filters also bear on downloads
  $("#thread").append(...threads.options());
  $("#thread").onchange = ({target}) => view.go({thread: target.value});
  $("#widths").onchange = ({target}) => view.go({widths: target.value});
  $("#idle input").onchange = ({target}) => view.go({idle: target.checked ? "show" : "hide"});
  $("#search").oninput = ({target}) => view.go({search: target.value}, view.now.search !== "");
  $("#previous").onclick = () => stepThroughMatches(-1);
  $("#next").onclick = () => stepThroughMatches(1);
  $("#reset").onclick = () => zoom(0);
  $("#verdict").onclick = event => {
    event.preventDefault(); // the fragment is the view's
    $("#notes").scrollIntoView();
  };
  graph.canvas.onpointermove = showTooltip;
  graph.canvas.onpointerleave = () => Object.assign($("#tooltip"), {hidden: true});
  graph.canvas.onclick = onGraphClick;
  graph.canvas.onfocus = () => {
    if (graph.selected < 0 && graph.canvas.matches(":focus-visible") && graph.sums[0])
      select(graph.zoomed);
  };
  addEventListener("keydown", onKey);
  addEventListener("resize", redraw);
  showNotes();
  if (data.wall && !data.diff)
    showThreadStates();
  view.read();
}

start();
