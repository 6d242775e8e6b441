// The time axis: waiting by kind, the gaps and the stalls. Times are Unix milliseconds.
/* global duration, element, kindWords, swatch */
/* exported Axis */

const BARS = {top: 16, height: 84}, LEAST_DRAG = 4, TICK_APART = 110;
const TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];
const KIND_FILLS = {
  lock: "#d6453d", disk: "#e08a1e", network: "#3d77c2", cpu_queue: "#2e8b57", cpu_limit: "#8a5cd0",
  condition: "#d06fae", pipe: "#2aa7b0", memory: "#9a6a3a", page_fault: "#b8a416", poll: "#7fa6d9",
};

function shape(tag, attributes, ...content) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);

  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...content);
  return made;
}

const titled = text => shape("title", {}, text);
const clock = ms => new Date(ms).toLocaleTimeString("en-GB");

class Axis {
  // `linkTo` makes the URL of a stall's range, and `choose` takes a range that was dragged.
  constructor(svg, facts, linkTo, choose) {
    Object.assign(this, {svg, facts, linkTo, choose});
    // The last series is that of idle threads, which would dwarf the rest.
    this.series = facts.kinds.map((kind, index) => ({
      name: kindWords(kind), index: index + 2, fill: KIND_FILLS[kind] || "#98a2b3",
      us: facts.columns.reduce((sum, column) => sum + column[index + 2], 0),
    })).filter(({us}) => us).sort((a, b) => b.us - a.us);
    svg.onpointerdown = event => this.beginDrag(event);
    svg.onpointermove = event => this.drag(event);
    svg.onpointerup = event => this.endDrag(event);
    svg.onpointercancel = () => this.draw();
  }

  x(ms) {
    const [from, to] = this.facts.range;

    return Math.min(Math.max((ms - from) / (to - from || 1), 0), 1) * this.width;
  }

  timeAt(x) {
    const [from, to] = this.facts.range;

    return Math.round(from + Math.min(Math.max(x / this.width, 0), 1) * (to - from));
  }

  across([from, to], least = 0) {
    return {x: this.x(from), width: Math.max(this.x(to) - this.x(from), least)};
  }

  // A column's height is how many threads waited, on average.
  bars() {
    const threads = (column, index) => column[index] / 1000 / (column[1] - column[0] || 1);
    const all = column => this.series.reduce((sum, {index}) => sum + threads(column, index), 0);
    const most = this.facts.columns.reduce((top, column) => Math.max(top, all(column)), 0);

    return [...this.facts.columns.map(column => {
      const present = this.series.filter(({index}) => column[index]);
      const lines = present.map(({name, index}) => `${name}: ${duration(1000 * column[index])}`);
      let y = BARS.top + BARS.height;

      return shape("g", {class: "column"},
        titled([`${clock(column[0])} to ${clock(column[1])}`, ...lines].join("\n")),
        ...present.map(({index, fill}) => {
          const height = BARS.height * threads(column, index) / most;

          return shape("rect", {...this.across(column), y: y -= height, height, fill});
        }));
    }), shape("text", {class: "scale", x: 4, y: BARS.top + 12},
      most ? `up to ${Number(most.toPrecision(2))} threads waiting` : "no waits but idle ones")];
  }

  ticks() {
    const [from, to] = this.facts.range, ticks = [];
    const least = (to - from) * TICK_APART / this.width / 1000;
    const step = 1000 * (TICK_SECONDS.find(seconds => seconds >= least) ||
      86400 * Math.ceil(least / 86400));
    const zone = 60000 * new Date(from).getTimezoneOffset();

    for (let ms = Math.ceil((from - zone) / step) * step + zone; ms <= to; ms += step) {
      const x = this.x(ms), y = BARS.top + BARS.height, time = clock(ms);

      ticks.push(shape("line", {x1: x, x2: x, y1: y, y2: y + 4}));
      if (x > 24 && x < this.width - 24)
        ticks.push(shape("text", {x, y: y + 16, "text-anchor": "middle"}, time === "00:00:00" ?
          new Date(ms).toLocaleDateString("en-GB", {day: "numeric", month: "short"}) :
          time.slice(0, step % 60000 ? 8 : 5)));
    }
    return ticks;
  }

  draw() {
    const {svg, facts} = this, whole = {y: BARS.top, height: BARS.height};

    this.width = svg.clientWidth || 1;
    this.start = null;
    svg.replaceChildren(
      shape("rect", {class: "ground", x: 0, width: this.width, ...whole}),
      ...facts.gaps.map(gap => shape("rect", {class: "gap", ...this.across(gap), ...whole},
        titled(`Nothing was recorded from ${clock(gap[0])} to ${clock(gap[1])}`))),
      ...this.bars(),
      ...this.ticks(),
      ...facts.stalls.map(stall => shape("a", {href: this.linkTo(stall), tabindex: -1},
        titled(`${clock(stall[0])}: ${stall[2]}`),
        shape("rect", {class: "mark", ...this.across(stall, 4), y: 2, height: 10, rx: 2}))),
      this.brush = shape("rect", {class: "brush", width: 0, ...whole}));
  }

  legend() {
    const {columns, gaps, stalls} = this.facts;
    const idle = columns.reduce((sum, column) => sum + column.at(-1), 0);

    return [
      ...this.series.map(({name, fill, us}) => [swatch(fill), `${name} ${duration(1000 * us)}`]),
      stalls.length && [swatch("var(--ink)"), "stall"],
      gaps.length && [swatch("var(--line)"), "not recorded"],
      idle && `idle ${duration(1000 * idle)}, not drawn`,
    ].filter(Boolean).map(content => element("li", content));
  }

  offsetOf(event) {
    return event.clientX - this.svg.getBoundingClientRect().left;
  }

  beginDrag(event) {
    if (event.button || event.target.closest("a"))
      return;
    this.start = this.offsetOf(event);
    this.svg.setPointerCapture(event.pointerId);
  }

  drag(event) {
    if (this.start === null)
      return;
    this.brush.setAttribute("x", Math.min(this.start, this.offsetOf(event)));
    this.brush.setAttribute("width", Math.abs(this.offsetOf(event) - this.start));
  }

  // A click chooses the column under it.
  endDrag(event) {
    if (this.start === null)
      return;

    const ends = [this.start, this.offsetOf(event)].sort((a, b) => a - b);
    const [from, to] = ends.map(x => this.timeAt(x));
    const range = ends[1] - ends[0] >= LEAST_DRAG && from < to ? [from, to] :
      this.facts.columns.find(column => column[0] <= from && from < column[1]);

    this.draw();
    if (range)
      this.choose(range);
  }
}
