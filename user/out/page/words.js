// Figures in words, and elements. Names are untrusted: they only ever become text nodes.
/* exported $, change, counted, duration, element, kindWords, percent, swatch */

const $ = selector => document.querySelector(selector);

function duration(ns) {
  const units = ["ns", "\u00b5s", "ms", "s"];
  let unit = 0;

  for (; ns >= 999.5 && unit < units.length - 1; unit++)
    ns /= 1000;
  return `${ns.toFixed(!unit || ns >= 99.95 ? 0 : ns < 9.995 ? 2 : 1)} ${units[unit]}`;
}

const percent = (part, whole) => `${(100 * part / (whole || 1)).toFixed(1)}%`;
const number = value => value.toLocaleString("en");
const counted = (count, noun, plural = `${noun}s`) =>
  `${number(count)} ${count === 1 ? noun : plural}`;
const change = (after, before) =>
  (after > before ? "+" : after < before ? "\u2212" : "") + duration(Math.abs(after - before));
const kindWords = kind => kind.replace("_", " ").replace("cpu", "CPU");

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
