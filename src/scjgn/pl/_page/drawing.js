// The network's picture. Bokeh draws, pans and zooms; this file fills its three data sources.

// Okabe and Ito's colours, and Tol's indigo and wine, which colour-blind readers can tell apart.
const POSITIVE = "#d55e00", NEGATIVE = "#0072b2", NO_MODULE = "#8894a0";
const MODULE_COLORS = ["#009e73", "#f0e442", "#cc79a7", "#56b4e9", "#332288", "#e69f00", "#882255"];
const REACH_PIXELS = 7, MAX_LABELS = 150;

const toColumns = (names, rows) =>
  Object.fromEntries(names.map((name) => [name, rows.map((row) => row[name])]));

function distanceToLine([x, y], [x0, y0], [x1, y1]) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const along = Math.max(0, Math.min(1, ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy)));
  return Math.hypot(x - x0 - along * dx, y - y0 - along * dy);
}

function nearest(items, distance) {
  let [best, least] = [null, REACH_PIXELS];
  for (const item of items) {
    const own = distance(item);
    if (own < least) [best, least] = [item, own];
  }
  return best;
}

class Drawing {
  static async create(onPick) {
    await Bokeh.embed.embed_item(DATA.plot, "plot");
    return new Drawing(Bokeh.documents[0], onPick);
  }

  constructor(doc, onPick) {
    for (const name of ["plot", "lines", "dots", "labels"]) this[name] = doc.get_model_by_name(name);
    Object.assign(this, { nodes: [], edges: [], box: byId("plot") });
    this.plot.x_range.change.connect(() => this.relabelSoon());
    new ResizeObserver(() => this.zoom(1)).observe(this.box);

    let pressed = [0, 0];
    this.box.addEventListener("pointerdown", (event) => (pressed = this.pointer(event)), true);
    this.box.addEventListener("click", (event) => {
      const point = this.pointer(event);
      const isDrag = Math.hypot(point[0] - pressed[0], point[1] - pressed[1]) > 4;
      if (!isDrag) onPick(this.pick(point));
    });
    this.box.addEventListener("pointermove", (event) => {
      if (!event.buttons) this.box.title = this.pick(this.pointer(event)).gene?.name ?? "";
    });
  }

  pointer(event) {
    const { left, top } = this.box.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  /** Return the function from a place in the layout to pixels of the picture. */
  projection() {
    const { x_range: x, y_range: y } = this.plot;
    const [left, top] = [x.start, y.end];
    const scale = [this.box.clientWidth / (x.end - left), this.box.clientHeight / (top - y.start)];
    return (place) => [(place[0] - left) * scale[0], (top - place[1]) * scale[1]];
  }

  pick(point) {
    const pixels = this.projection();
    const node = nearest(this.nodes, ({ gene }) => {
      const [x, y] = pixels(gene.place);
      return Math.hypot(x - point[0], y - point[1]);
    });
    if (node) return { gene: node.gene };
    const edge = nearest(this.edges, (x) => distanceToLine(point, pixels(x.a.place), pixels(x.b.place)));
    return edge ? { pair: [edge.a, edge.b] } : {};
  }

  /** Centre the view, with so many units of the layout to a pixel. */
  look([x, y], unit) {
    const [width, height] = [this.box.clientWidth * unit, this.box.clientHeight * unit];
    if (!width) return;
    this.plot.y_range.setv({ start: y - height / 2, end: y + height / 2 });
    this.plot.x_range.setv({ start: x - width / 2, end: x + width / 2 });
  }

  zoom(factor) {
    const { x_range: x, y_range: y } = this.plot;
    const unit = (y.end - y.start) / this.box.clientHeight;
    this.look([(x.start + x.end) / 2, (y.start + y.end) / 2], unit / factor);
  }

  fit(places) {
    if (!places.length) return;
    const spans = [0, 1].map((j) => places.map((place) => place[j])).map((x) => [Math.min(...x), Math.max(...x)]);
    const [width, height] = spans.map(([low, high]) => Math.max(high - low, 160));
    const unit = Math.max(width / (this.box.clientWidth - 90), height / (this.box.clientHeight - 70));
    this.look(spans.map(([low, high]) => (low + high) / 2), Math.abs(unit));
  }

  /** Draw nodes {gene, degree, color, faded, chosen} and edges {a, b, effect, dashed, faded}. */
  draw(nodes, edges) {
    Object.assign(this, { nodes, edges });
    const alpha = Math.max(0.15, Math.min(0.75, 18 / Math.sqrt(edges.filter((x) => !x.faded).length)));
    const base = alpha < 0.75 ? 0.5 : edges.length > 150 ? 0.7 : 1.2;
    // Lines that look alike are one path with gaps, which a canvas draws far faster.
    const paths = new Map();
    for (const { a, b, effect, dashed, faded } of edges) {
      const width = faded ? 0.6 : base * (1 + Math.round(4 * Math.min(1, Math.abs(effect))) / 2);
      const style = faded ? "faded" : `${width} ${effect > 0} ${dashed}`;
      if (!paths.has(style)) {
        const color = faded ? NO_MODULE : effect > 0 ? POSITIVE : NEGATIVE;
        const dash = dashed && !faded ? "dashed" : "solid";
        paths.set(style, { xs: [], ys: [], width, color, dash, alpha: faded ? 0.15 : alpha });
      }
      paths.get(style).xs.push(a.place[0], b.place[0], NaN);
      paths.get(style).ys.push(a.place[1], b.place[1], NaN);
    }
    this.lines.data = toColumns(["xs", "ys", "width", "color", "dash", "alpha"], [...paths.values()]);

    const scale = Math.max(0.45, Math.min(1.3, 15 / Math.sqrt(nodes.filter((x) => x.degree).length)));
    for (const node of nodes) {
      const size = node.degree ? scale * Math.min(17, 7 + 1.5 * Math.sqrt(node.degree)) : 4;
      Object.assign(node, {
        x: node.gene.place[0],
        y: node.gene.place[1],
        size: node.chosen ? 17 : size,
        alpha: node.faded ? 0.25 : 1,
        outline: node.chosen ? "black" : "#46525e",
      });
    }
    this.dots.data = toColumns(["x", "y", "size", "color", "outline", "alpha"], nodes);
    this.relabel();
  }

  relabelSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.relabel(), 60);
  }

  /** Name the genes in view, the busiest first, as far as their labels do not overlap. */
  relabel() {
    const [pixels, placed] = [this.projection(), []];
    const ranked = this.nodes.filter((node) => !node.faded);
    for (const node of ranked.sort((a, b) => b.chosen - a.chosen || b.degree - a.degree)) {
      const [px, py] = pixels(node.gene.place);
      const [text, half] = [node.gene.name, 2 + 3.7 * node.gene.name.length];
      const inView = px > 0 && py > 0 && px < this.box.clientWidth && py < this.box.clientHeight;
      const overlaps = (other) => Math.abs(other.px - px) < other.half + half && Math.abs(other.py - py) < 17;
      if (inView && !placed.some(overlaps)) {
        placed.push({ px, py, half, text, x: node.x, y: node.y, offset: -node.size / 2 - 1 });
        if (placed.length === MAX_LABELS) break;
      }
    }
    this.labels.data = toColumns(["x", "y", "text", "offset"], placed);
  }
}
