// The agent's controls. Each leads to another URL, as the agent makes the page for each range.
/* global $, Axis, element */

const VIEWS = [["offwake", "./", "Flame graph"], ["why", "why", "Causes"],
  ["stalls", "stalls", "Stalls"]];
const MINUTE = 60000, HOUR = 60 * MINUTE, DAY = 24 * HOUR;

const facts = JSON.parse($("#range").textContent);
const [from, to] = facts.range, span = to - from;
const asked = new URLSearchParams(
  [...new URLSearchParams(location.search)].map(([name, value]) => [name.toLowerCase(), value]));
const rangeOf = (range, prefix = "") => ({
  [`${prefix}from`]: (Math.max(range[0], 1) / 1000).toFixed(3),
  [`${prefix}to`]: (Math.max(range[1], range[0] + 1, 2) / 1000).toFixed(3),
});

// This page's query, with its range spelled out. An empty value takes a parameter away.
function queryWith(changes) {
  const all = {...Object.fromEntries(asked), seconds: "", ...rangeOf(facts.range), ...changes};

  return `?${new URLSearchParams(Object.entries(all).filter(([, value]) => value))}`;
}

function go(changes, hash = location.hash) {
  // The fragments of other views number their stalls, which another range numbers anew.
  location.assign(queryWith(changes) + (facts.view === "offwake" ? hash : ""));
}

function linkTo(view, changes = {}) {
  const onlyForProfiles = view === "offwake" ? {} : {base_from: "", base_to: "", idle: ""};

  return VIEWS.find(([name]) => name === view)[1] + queryWith({...onlyForProfiles, ...changes});
}

const button = (label, onclick, properties = {}) =>
  element("button", label, {type: "button", onclick, ...properties});

// `choices` are [value, label].
function menu(id, label, choices, value, choose) {
  const made = element("select", choices.map(([key, text]) => element("option", text, {value: key})),
    {id, value, onchange: () => choose(made.value)});

  made.value = value;
  made.setAttribute("aria-label", label);
  return made;
}

function tabs() {
  return element("nav", VIEWS.map(([view, , title]) => {
    const link = element("a", title, {href: linkTo(view)});

    if (view === facts.view)
      link.setAttribute("aria-current", "page");
    return link;
  }));
}

function presets() {
  const last = (label, ms) => button(label, () => go({from: "", to: "", seconds: ms / 1000}));
  const [first, latest] = facts.whole, wider = Math.min(to + span, Math.max(latest, to));

  return element("div", [
    last("Last minute", MINUTE), last("Hour", HOUR), last("Day", DAY),
    button("All", () => go({from: rangeOf(facts.whole).from, to: ""})),
    button("\u2039", () => go(rangeOf([from - span, from])),
      {title: "Earlier", disabled: from <= first}),
    button("\u203a", () => go(rangeOf([to, to + span])), {title: "Later", disabled: to >= latest}),
    button("Wider", () => go(rangeOf([wider - 3 * span, wider]))),
  ], {id: "presets"});
}

// In the browser's zone, as the axis is.
function times() {
  const fields = ["From", "To"].map((label, end) => {
    const ms = (end ? Math.ceil : Math.floor)(facts.range[end] / 1000) * 1000;
    const local = new Date(ms - MINUTE * new Date(ms).getTimezoneOffset());
    const field = element("input", [], {type: "datetime-local", step: 1, required: true});

    field.value = local.toISOString().slice(0, 19);
    field.setAttribute("aria-label", label);
    return field;
  });

  return element("form", [...fields, element("button", "Go")], {
    id: "times",
    onsubmit: event => {
      event.preventDefault();
      go(rangeOf(fields.map(field => Date.parse(field.value)).sort((a, b) => a - b)));
    },
  });
}

function filters() {
  return [["pid", "processes"], ["comm", "threads"], ["cgroup", "cgroups"]].map(([name, all]) => {
    const choices = new Map([["", `All ${all}`]]), value = asked.get(name) || "";

    for (const [text, pid] of facts[name])
      if (!choices.has(pid ? `${pid}` : text))
        choices.set(pid ? `${pid}` : text, pid ? `${text} (${pid})` : text);
    if (!choices.has(value))
      choices.set(value, value);
    return menu(name, `Which ${all}`, [...choices], value, chosen => go({[name]: chosen}));
  });
}

function comparison() {
  const bases = {before: span, hour: HOUR, day: DAY, kept: 0};
  const given = asked.get("base_from") || "";
  const start = new Date(Number(given) * 1000 || given).toLocaleString("en-GB");

  return menu("compare", "Compare with another range", [
    ["", "No comparison"],
    ...given ? [["given", `Compared with ${start}`]] : [],
    ["before", "Compare with just before"],
    ["hour", "Compare with an hour earlier"],
    ["day", "Compare with a day earlier"],
    ["kept", "Compare with this range: now choose another"],
  ], given && "given", name => go(name in bases ?
    rangeOf([from - bases[name], to - bases[name]], "base_") : {base_from: "", base_to: ""}));
}

function downloads() {
  const choices = facts.formats.map(format => [format, format]);

  return menu("download", "Download", [["", "Download"], ...choices], "", format => {
    const idle = document.body.dataset.idle === "hide" ? {idle: "hide"} : {};

    $("#download").value = "";
    location.assign(queryWith({...idle, format, download: 1}));
  });
}

function controls() {
  $("#navigator .above").replaceChildren(tabs(), presets(), times());
  $("#navigator .below").replaceChildren(
    ...filters(), facts.view === "offwake" ? comparison() : "", downloads());
}

const axis = new Axis($("#navigator svg"), facts,
  stall => linkTo("stalls", rangeOf([stall[0] - 1, stall[1] + 1])), range => go(rangeOf(range)));

$("#navigator").dataset.pinned = queryWith({});
$("#navigator").addEventListener("follow", ({detail}) => go({comm: detail, pid: "", cgroup: ""}, ""));
$("#navigator ul").append(...axis.legend());
controls();
axis.draw();
new ResizeObserver(() => axis.draw()).observe($("#navigator svg"));
// After Back, a page that the browser kept would show the choice that led away from it.
addEventListener("pageshow", event => event.persisted && controls());
if (facts.view === "stalls")
  addEventListener("hashchange",
    () => history.replaceState(null, "", queryWith({}) + location.hash));
