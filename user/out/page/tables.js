// The tables under the graph.
/* global $, KIND, SIDE, change, counted, data, duration, element, followButton, graph, kindWords,
   number, openStack, percent, swatch, threads, tree, view */
/* exported showNotes, showThreadStates, showTop */

const TABLE_ROWS = 20;
const STATES = ["running", "runnable", "blocked"];

// In a wall profile, all frames below a thread's name have their state's side.
const stateOf = sample => tree.side(sample.node);
const stateFill = state => data.paints[state * KIND.count + KIND.user][0];
const waitKindOf = sample => kindWords(tree.names[sample.waitKind]).replace("other", "");
const fateOf = ({after, before}) => after && !before ? "new" : before && !after ? "gone" : "";

function wakerOf(sample) {
  const waker = tree.wakerAbove(sample.node), site = tree.names[sample.wakerSite];

  return waker ? tree.label(waker) + (site && ` in ${site}`) : "";
}

// A column is [title, class, row => content]. Those with nothing in them are left out.
function fillTable(section, columns, rows, choose) {
  const filled = columns.filter(([, , content]) => rows.some(row => content(row)));
  const lines = rows.map(row => {
    const line = element("tr", filled.map(([title, className, content]) => {
      const cell = element("td", content(row), {className});

      cell.title = className === "name" ? cell.textContent : "";
      cell.dataset.title = title; // a narrow screen has no room for the head
      return cell;
    }));

    if (choose)
      Object.assign(line, {
        tabIndex: 0,
        onclick: () => choose(row),
        onkeydown: event => {
          if (event.key === "Enter" && event.target === line) {
            event.stopPropagation();
            choose(row);
          }
        },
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
    ["", "fate", fateOf],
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

// The frames at which a stack parts from those of `twins`.
function forks(row, twins) {
  const path = tree.path(row.sample.node), depths = new Set();

  for (const twin of twins.filter(other => other !== row)) {
    const other = tree.path(twin.sample.node);

    depths.add(path.findIndex((node, depth) => node !== other[depth]) >>> 0);
  }
  return [...depths].sort((a, b) => a - b)
    .map(depth => depth < path.length ? tree.label(path[depth]) : "no further frame").join(" > ");
}

function showTop() {
  const grown = row => row.after - row.before;
  const all = tree.totals(graph.zoomed).filter(
    row => grown(row) && (!graph.marks || tree.passesThrough(row.sample.node, graph.marks)));
  const rows = largest(all, row => Math.abs(grown(row))).sort((a, b) => grown(b) - grown(a));
  const names = [
    ["Thread", "name", row => tree.label(row.sample.thread)],
    ["State", "", row => data.wall ? STATES[stateOf(row.sample)] : ""],
    ["In", "name", row => tree.names[row.sample.site]],
    ["For", "", row => waitKindOf(row.sample)],
    ["Woken by", "name", row => wakerOf(row.sample)],
  ];
  const wordsOf = row => names.map(([, , content]) => content(row)).join("\n");

  $("#top").hidden = !tree.shown.length;
  $("#top h2").textContent =
    (data.diff ? "Largest changes" : data.wall ? "Top stacks" : "Top waits") +
    (graph.zoomed ? ` through ${tree.label(graph.zoomed)}` : "") +
    (graph.marks ? " that match the search" : "") +
    (all.length > rows.length ? `, of ${number(all.length)}` : rows.length ? "" : ": none");
  fillTable("#top", [
    ...amountColumns(rows),
    ...names,
    ["Differs in", "name", row => forks(row, rows.filter(other => wordsOf(other) === wordsOf(row)))],
    ["", "follow", row => followButton(row.sample)],
  ], rows, openStack);
}

function showThreadStates() {
  const {all} = threads, busy = thread => thread.states[0] + thread.states[1];

  $("#threads").hidden = !all.length;
  $("#threads h2").textContent =
    all.length > TABLE_ROWS ? `Busiest threads, of ${number(all.length)}` : "Threads";
  fillTable("#threads", [
    ["Thread", "name", thread => tree.label(thread.node)],
    ["PID", "number", thread => thread.pid || ""],
    ["TID", "number", thread => thread.tid || ""],
    ["Total", "number", thread => duration(thread.ns)],
    ["", "bar", thread => element("div",
      thread.states.map((ns, state) => swatch(stateFill(state), ns / thread.ns)))],
    ...STATES.map((name, state) => [name[0].toUpperCase() + name.slice(1), "number",
      thread => duration(thread.states[state])]),
  ], largest(all, busy), thread => {
    view.go({thread: threads.choiceOf(thread), zoom: ""});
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
