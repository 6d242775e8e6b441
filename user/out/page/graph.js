/* exported Graph */

const ROW_HEIGHT = 18, PADDING = 4, LEAST_WIDTH = 0.25;
// A canvas can only be so high, and a stack may have thousands of frames.
const MOST_ROWS = 400, MOST_ROWS_ABOVE = 100;
// A hairline must not make the graph tall, so only a few rows are drawn that are thinner than this.
const THIN_SHARE = 0.01, MOST_THIN_ROWS = 6;
const MATCH = ["#a23bd6", "#fff"];

// Draws a tree, root at the top, and knows what it drew where.
class Graph {
  constructor(canvas, tree, paintOf) {
    Object.assign(this, {canvas, tree, paintOf});
    this.sums = tree.after; // what the widths show
    this.zoomed = 0;
    this.selected = -1;
    this.marks = null; // for each name, whether it matches the search
    this.rows = [];
  }

  layOut(width) {
    const {tree, sums, zoomed} = this;
    const above = tree.path(zoomed).slice(-MOST_ROWS_ABOVE), scale = width / sums[zoomed];
    let row = [{node: zoomed, x: 0, width}], thinRows = 0;

    this.rows = sums[zoomed] ? above.map(node => [{node, x: 0, width}]) : [];
    this.clipped = false;
    while (this.rows.length) {
      const next = [];

      for (let {node, x} of row) {
        for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
          if (sums[child] * scale >= LEAST_WIDTH)
            next.push({node: child, x, width: sums[child] * scale});
          x += sums[child] * scale;
        }
      }
      thinRows += next.reduce((sum, box) => sum + box.width, 0) < THIN_SHARE * width;
      this.clipped = next.length > 0 && (this.rows.length === MOST_ROWS || thinRows > MOST_THIN_ROWS);
      if (!next.length || this.clipped)
        break;
      this.rows.push(row = next);
    }
  }

  draw() {
    const {canvas} = this, width = canvas.clientWidth, ratio = Math.min(devicePixelRatio, 2);

    this.layOut(width);
    canvas.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    canvas.width = width * ratio;
    canvas.height = this.rows.length * ROW_HEIGHT * ratio;

    const pen = canvas.getContext("2d"), style = getComputedStyle(canvas);

    pen.scale(ratio, ratio);
    pen.font = `${style.fontSize} ${style.fontFamily}`;
    this.charWidth = pen.measureText("m").width;
    this.rows.forEach((row, index) => row.forEach(box => this.drawBox(pen, box, index)));

    const box = this.find(this.selected);

    if (box) {
      pen.strokeStyle = style.color;
      pen.lineWidth = 2;
      pen.strokeRect(box.x + 1, box.y + 1, Math.max(box.width - 3, 1), ROW_HEIGHT - 3);
    }
  }

  drawBox(pen, {node, x, width}, row) {
    const {tree} = this, y = row * ROW_HEIGHT;
    const [fill, ink] = node && this.marks && this.marks[tree.name[node]] ? MATCH : this.paintOf(node);
    const room = Math.floor((width - 2 * PADDING) / this.charWidth), label = tree.label(node);

    pen.fillStyle = fill;
    if (width <= 3) {
      pen.fillRect(x, y, width, ROW_HEIGHT - 1);
      return;
    }
    pen.beginPath();
    pen.roundRect(x, y, width - 1, ROW_HEIGHT - 1, 2);
    pen.fill();
    if (room < 3)
      return;
    pen.fillStyle = ink;
    pen.fillText(label.length > room ? `${label.slice(0, room - 1)}\u2026` : label, x + PADDING,
      y + ROW_HEIGHT - 6, width - 2 * PADDING);
  }

  // Where `node` was drawn, or undefined.
  find(node) {
    const row = this.rows.findIndex(boxes => boxes.some(box => box.node === node));
    const column = (this.rows[row] || []).findIndex(box => box.node === node);

    return column < 0 ? undefined : {...this.rows[row][column], y: row * ROW_HEIGHT, row, column};
  }

  // The node under the pointer, or -1.
  nodeAt(event) {
    const {left, top} = this.canvas.getBoundingClientRect(), x = event.clientX - left;
    const row = this.rows[Math.floor((event.clientY - top) / ROW_HEIGHT)];
    const hit = row && row.find(box => x >= box.x && x < box.x + box.width);

    return hit ? hit.node : -1;
  }

  // Where an arrow key leads from the selected node. Down takes the widest child.
  neighbour(key) {
    const {tree, sums, selected} = this, box = this.find(selected);

    if (!box)
      return this.zoomed;
    if (key === "ArrowUp")
      return Math.max(tree.parent[selected], 0);
    if (key === "ArrowDown")
      return tree.children(selected).reduce(
        (best, child) => sums[child] > (best === selected ? 0 : sums[best]) ? child : best,
        selected);

    const beside = this.rows[box.row][box.column + (key === "ArrowLeft" ? -1 : 1)];

    return beside ? beside.node : selected;
  }

  scrollTo(node) {
    const box = this.find(node), margin = 80;
    const y = this.canvas.getBoundingClientRect().top + (box ? box.y : 0);

    if (y < margin || y > innerHeight - margin)
      scrollBy(0, y - innerHeight / 2);
  }
}
