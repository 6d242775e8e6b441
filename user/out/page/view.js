// What is on screen, as the URL's fragment has it. The controls change it, and are drawn from it.
/* global $ */
/* exported View */

class View {
  // `defaults` has a text for each setting. `draw` is told the settings as they were before.
  constructor(defaults, draw) {
    Object.assign(this, {defaults, draw, now: {}});
    addEventListener("popstate", () => this.read());
  }

  read() {
    const before = this.now, given = new URLSearchParams(location.hash.slice(1));

    this.now = {};
    for (const [name, usual] of Object.entries(this.defaults))
      this.now[name] = given.has(name) ? given.get(name) : usual;
    this.draw(before);
  }

  // With `amend`, Back does not return to the view that this one replaces.
  go(changes, amend = false) {
    const before = this.now, now = this.now = {...before, ...changes};
    const unusual = Object.entries(now).filter(([name, text]) => text !== this.defaults[name]);
    const url = new URL(location);

    url.hash = new URLSearchParams(unusual);
    // "The last minute" would be another one by the time that the link is opened.
    if ($("#navigator"))
      url.search = $("#navigator").dataset.pinned;
    if (Object.keys(changes).some(name => now[name] !== before[name]))
      history[amend ? "replaceState" : "pushState"](null, "", url);
    this.draw(before);
  }
}
