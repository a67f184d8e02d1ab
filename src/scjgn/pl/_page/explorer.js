// What the reader has chosen, and the controls that change it.

const FDR_STEPS = [1e-6, 1e-4, 0.001, 0.01, 0.05, 0.1, 0.25];
// Behind a chosen gene, more faded lines than this add only time.
const MAX_FADED = 1500;
const ANY = "Any condition";

/** Fill a menu, keep its choice if it is still there, and hide it if there is nothing to choose. */
function fillMenu(id, names) {
  const menu = byId(id);
  const kept = names.indexOf(menu.value);
  menu.replaceChildren(...names.map((name) => new Option(name, name)));
  menu.selectedIndex = Math.max(kept, 0);
  menu.parentNode.hidden = names.length < 2;
}

function resultName(network) {
  const name = network.effect === "corr" ? "Co-expression" : "Edges";
  const isOnly = DATA.networks.filter((other) => other.effect === network.effect).length === 1;
  return isOnly ? name : `${name}: ${network.key}`;
}

class Explorer {
  async start() {
    this.drawing = await Drawing.create((picked) => this.choose(picked));
    this.chosen = {};
    fillMenu("result", DATA.networks.map(resultName));
    byId("result").onchange = () => this.openNetwork();
    byId("split").onchange = () => this.openSplit();
    byId("group").onchange = () => this.update();
    byId("fdr").oninput = () => {
      const before = this.fdr;
      this.update();
      if (Math.max(before, this.fdr) > DATA.fdr) this.fitAll();
    };
    byId("search").oninput = () => this.search();
    byId("search").onkeydown = (event) => {
      if (event.key === "Enter") this.search(true);
    };
    byId("zoom-in").onclick = () => this.drawing.zoom(1.5);
    byId("zoom-out").onclick = () => this.drawing.zoom(1 / 1.5);
    byId("zoom-reset").onclick = () => this.fitAll();
    this.openNetwork();
  }

  openNetwork() {
    const network = (this.network = DATA.networks[byId("result").selectedIndex]);
    this.genes = new Map(network.genes.map((name, index) => [name, { name, index, place: network.places[index] }]));
    this.chosen = { gene: this.genes.get(this.chosen.gene?.name) };
    const effect = (test) => Math.abs(test[network.effect]);
    this.tests = [...testsOf(network)].sort((a, b) => a.qvalue - b.qvalue || effect(b) - effect(a));
    this.steps = [...new Set([...FDR_STEPS, DATA.fdr])].filter((x) => x <= network.widest).sort((a, b) => a - b);
    byId("fdr").max = this.steps.length - 1;
    byId("fdr").value = this.steps.indexOf(this.steps.includes(this.fdr) ? this.fdr : DATA.fdr);
    byId("genes").replaceChildren(...network.genes.map((name) => new Option(name, name)));
    byId("legend-program").hidden = network.effect === "corr";
    const isFirst = !byId("split").length;
    fillMenu("split", network.splits.map((split) => split.name ?? ""));
    if (isFirst && this.tests[0]?.split) byId("split").value = this.tests[0].split;
    this.openSplit();
    this.fitAll();
  }

  openSplit() {
    this.split = this.network.splits[byId("split").selectedIndex];
    const names = this.split.groups.map((group) => group.name);
    fillMenu("group", names.length > 1 ? [ANY, ...names] : names);
    const modules = this.split.modules.map((x, i) => ({ ...x, color: MODULE_COLORS[i] }));
    this.modules = new Map(modules.flatMap((module) => module.genes.map((index) => [index, module])));
    const keys = modules.filter((module) => module.color).flatMap(({ name, color }) =>
      [element("i", { className: "dot", style: `background: ${color}` }), name]);
    byId("legend-modules").replaceChildren(keys.length ? "Modules:" : "", ...keys);
    this.update();
  }

  fitAll() {
    this.drawing.fit(this.visible.map((gene) => gene.place));
  }

  moduleOf(gene) {
    return this.modules.get(gene.index);
  }

  /** Name the cells that are shown. */
  place() {
    const name = this.group?.name ?? "any condition";
    const cells = name === "all" ? "all cells" : name;
    return this.split.name === null ? cells : `${cells} (${this.split.name})`;
  }

  /** Find the edges of the chosen cells and q-value: each pair once, by its surest test. */
  update() {
    const { network, split } = this;
    this.group = split.groups[byId("group").selectedIndex - (split.groups.length > 1)];
    this.fdr = this.steps[byId("fdr").value];
    byId("fdr-value").textContent = this.fdr;
    byId("fdr").setAttribute("aria-valuetext", this.fdr);
    // All conditions show the same genes, so that a switch moves nothing.
    const passing = this.tests.filter((test) => test.qvalue <= Math.max(this.fdr, DATA.fdr));
    this.visible = [...new Set(passing.flatMap((x) => [x.source, x.target]))].map((x) => this.genes.get(x));
    const seen = new Set();
    Object.assign(this, { edges: [], degrees: new Map() });
    for (const test of this.tests) {
      if (test.qvalue > this.fdr) break;
      if ((test.split ?? null) !== split.name || (this.group && test.group !== this.group.name)) continue;
      const [a, b] = [this.genes.get(test.source), this.genes.get(test.target)];
      const pair = a.index * this.genes.size + b.index;
      if (seen.has(pair)) continue;
      seen.add(pair);
      const dashed = network.effect === "pcor" && test.kind === "program";
      this.edges.push({ a, b, test, dashed, effect: test[network.effect] });
      for (const gene of [a, b]) this.degrees.set(gene, (this.degrees.get(gene) ?? 0) + 1);
    }
    this.describe();
    this.choose(this.chosen);
  }

  describe() {
    const { network, edges } = this;
    const total = network.nPairs.toLocaleString("en");
    byId("status").textContent = [
      `${count(edges.length, "pair")} among ${count(this.degrees.size, "gene")}.`,
      edges.length > DATA.maxDrawn ? `The surest ${DATA.maxDrawn.toLocaleString("en")} are drawn.` : "",
      network.nKept < network.nPairs
        ? `This page holds the surest ${count(network.nKept, "pair")} of ${total} at q ≤ ${network.widest}.`
        : "",
    ].join(" ");
    byId("empty").hidden = edges.length > 0;
    byId("empty").textContent = `No pair passes q ≤ ${this.fdr} in ${this.place()}. That does not show that ` +
      "there is none: the summary says what could not have been seen. Fewer genes, or more cells, find more.";
  }

  /** Pick out a gene, a pair, or nothing. */
  choose(chosen) {
    const { gene, pair } = (this.chosen = chosen);
    const focus = gene ? [gene] : (pair ?? []);
    const isLit = (edge) => focus.every((x) => x === edge.a || x === edge.b);
    const edges = this.edges
      .filter((edge, i) => (focus.length ? i < MAX_FADED || isLit(edge) : i < DATA.maxDrawn))
      .map((edge) => ({ ...edge, faded: !isLit(edge) }));
    const lit = new Set([...focus, ...edges.filter((x) => !x.faded).flatMap((x) => [x.a, x.b])]);
    const nodes = [...new Set([...this.visible, ...lit])].filter((x) => x.place).map((x) => ({
      gene: x,
      degree: this.degrees.get(x) ?? 0,
      color: this.moduleOf(x)?.color ?? NO_MODULE,
      faded: !lit.has(x),
      chosen: focus.includes(x),
    }));
    this.lit = [...lit].map((x) => x.place).filter(Boolean);
    this.drawing.draw(nodes, edges);
    const panel = gene ? genePanel(this, gene) : pair ? pairPanel(this, pair) : overviewPanel(this);
    byId("details").replaceChildren(...panel);
    byId("details").scrollTop = 0;
  }

  /** Pick out a gene, and bring it and its partners into view. */
  find(gene) {
    this.choose({ gene });
    this.drawing.fit(this.lit);
  }

  search(isFinal) {
    const typed = byId("search").value.trim();
    if (!typed) {
      this.choose({});
      return this.fitAll();
    }
    const like = [...this.genes.values()].filter((x) => x.name.toLowerCase().includes(typed.toLowerCase()));
    const gene = this.genes.get(typed) ?? like.find((x) => x.name.length === typed.length);
    if (gene || (isFinal && like.length)) return this.find(gene ?? like[0]);
    const rows = like.slice(0, 20).map((x) => [link(x.name, () => this.find(x))]);
    byId("details").replaceChildren(
      heading(typed),
      rows.length ? grid(["Genes with such a name"], rows, []) : "No gene of this name was fitted.");
  }
}

// In a notebook's frame, a plain link to "#tables" would load the notebook's own address.
for (const anchor of document.querySelectorAll("nav a")) {
  anchor.onclick = (event) => {
    event.preventDefault();
    document.querySelector(anchor.getAttribute("href")).scrollIntoView();
  };
}
new Tables();
const explorer = new Explorer();
(DATA.networks.length ? explorer.start() : Promise.resolve()).then(() => (document.body.dataset.ready = "true"));
