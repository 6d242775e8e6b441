// The threads of a profile, and the choices among them. A choice is "TID:NAME", or ":NAME" for all.
/* global counted, duration, element */
/* exported Threads */

const MOST_CHOICES = 500;

class Threads {
  constructor(tree, data) {
    const threads = new Map();

    Object.assign(this, {tree, data});
    // One that changed its name, as by exec, is listed under each, just as the graph has it.
    for (const sample of tree.samples) {
      const id = this.idOf(sample), key = `${id}:${sample.thread}`;
      const ns = sample.inBase ? 0 : sample.ns;

      if (!threads.has(key))
        threads.set(key, {
          id, node: sample.thread, pid: id && sample.pid, tid: id && sample.tid, ns: 0,
          states: [0, 0, 0],
        });
      threads.get(key).ns += ns;
      if (data.wall)
        threads.get(key).states[tree.side(sample.node)] += ns;
    }
    this.all = [...threads.values()].sort((a, b) => b.ns - a.ns);
  }

  // Ids mean nothing across two runs, so a diff knows threads by name, as a folded file does.
  idOf(sample) {
    return this.data.diff ? 0 : sample.tid || sample.pid;
  }

  choiceOf({id, node}) {
    return `${id || ""}:${this.tree.label(node)}`;
  }

  members(choice) {
    const [, id, name] = /^(\d*):(.*)$/s.exec(choice) || [];

    return this.all.filter(
      thread => this.tree.label(thread.node) === name && (!id || thread.id === Number(id)));
  }

  // Which samples a choice keeps. One that this profile does not have keeps them all.
  filter(choice) {
    const [first] = this.members(choice), wholePool = choice.startsWith(":");

    return sample => !first ||
      (sample.thread === first.node && (wholePool || this.idOf(sample) === first.id));
  }

  title(members) {
    const [{id, node}] = members;

    return this.tree.label(node) +
      (members.length > 1 ? `, ${counted(members.length, "thread")}` : id ? ` ${id}` : "");
  }

  option(members, indent = "") {
    const [first] = members, pool = members.length > 1;
    const ns = members.reduce((sum, thread) => sum + thread.ns, 0);

    return element("option", `${indent}${this.title(members)}: ${duration(ns)}`,
      {value: this.choiceOf({id: pool ? 0 : first.id, node: first.node})});
  }

  // The largest pool first, each followed by its threads.
  options() {
    const pools = new Map(), options = [element("option", "All threads", {value: ""})];

    for (const thread of this.all) {
      if (!pools.has(thread.node))
        pools.set(thread.node, {ns: 0, members: []});
      pools.get(thread.node).members.push(thread);
      pools.get(thread.node).ns += thread.ns;
    }
    for (const {members} of [...pools.values()].sort((a, b) => b.ns - a.ns).slice(0, MOST_CHOICES)) {
      if (members.length > 1)
        options.push(this.option(members));
      for (const thread of members.slice(0, Math.max(MOST_CHOICES - options.length, 1)))
        options.push(this.option([thread], members.length > 1 ? "\u2003" : ""));
    }
    return options;
  }

  // Makes `select` show the choice, even one that its list had no room for.
  show(select, choice) {
    const members = this.members(choice), option = members.length && this.option(members);

    if (option && ![...select.options].some(other => other.value === option.value))
      select.append(option);
    select.value = option ? option.value : "";
  }
}
