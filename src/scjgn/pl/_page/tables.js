// The page's data, and its tables. Names reach the page only as text nodes, never as markup.

const DATA = JSON.parse(document.getElementById("data").textContent);
const PAGE_ROWS = 15;
const MEANINGS = {
  pcor: "Partial correlation: what is left when the other genes are allowed for",
  corr: "Correlation of true levels, free of counting noise",
  qvalue: "The expected share of false findings among all that are as sure as this",
  probability: "The probability of a link",
  kind: "direct, or program where the two genes may only share a driver",
  n_cells: "Cells; for a pair, those in which both genes are detected",
  detectable: "The change that would be found four times in five",
  membership: "How closely the gene follows its module",
  covariation1: "How much the set's genes vary together in group1; 0.09 is about 30%",
  covariation2: "How much the set's genes vary together in group2; 0.09 is about 30%",
};

const byId = (id) => document.getElementById(id);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function shown(value) {
  if (typeof value !== "number") return value ?? "";
  if (Number.isInteger(value)) return String(value);
  return Math.abs(value) < 0.001 ? value.toExponential(1) : String(+value.toPrecision(3));
}

/** Turn coded columns into one object per row. */
function decode(columns) {
  const values = columns.map((x) => x.values ?? x.codes.map((code) => x.texts[code] ?? null));
  return values[0].map((_, i) => {
    const row = {};
    columns.forEach((column, j) => (row[column.name] = values[j][i]));
    return row;
  });
}

const testsOf = (network) => (network.rows ??= decode(network.tests));
const networkOf = (table) => DATA.networks.find((network) => network.key === table.key);
const columnsOf = (table) => table.columns ?? networkOf(table).tests;

function rowsOf(table) {
  if (table.columns) return (table.rows ??= decode(table.columns));
  return (table.rows ??= testsOf(networkOf(table)).filter((row) => row.qvalue <= DATA.fdr));
}

/** Return a table of cells, which are values or nodes; `numeric` marks columns to align right. */
function grid(header, rows, numeric) {
  const cell = (tag) => (x, j) =>
    element(tag, { className: numeric[j] ? "number" : "" }, x instanceof Node ? x : shown(x));
  const line = (tag, cells) => element("tr", {}, ...cells.map(cell(tag)));
  const body = element("tbody", {}, ...rows.map((cells) => line("td", cells)));
  return element("table", {}, element("thead", {}, line("th", header)), body);
}

function csvField(value, formula) {
  if (typeof value !== "string") return value ?? "";
  const text = formula.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

class Tables {
  constructor() {
    this.tabs = DATA.tables.map((table) => {
      const tab = element("button", { onclick: () => this.open(table) }, table.name.replaceAll("_", " "));
      tab.setAttribute("role", "tab");
      return tab;
    });
    byId("tabs").append(...this.tabs);
    byId("filter").oninput = () => this.arrange();
    byId("previous").onclick = () => this.show(this.start - PAGE_ROWS);
    byId("next").onclick = () => this.show(this.start + PAGE_ROWS);
    byId("download").onclick = () => this.download();
    this.open(DATA.tables[0]);
  }

  open(table) {
    Object.assign(this, { table, sortedBy: null, columns: columnsOf(table) });
    this.tabs.forEach((tab, i) => tab.setAttribute("aria-selected", DATA.tables[i] === table));
    const n = rowsOf(table).length;
    const cut = n < table.total ? ` This page holds the surest ${count(n, "row")} of ${table.total.toLocaleString("en")}.` : "";
    byId("about").textContent = table.about + cut;
    this.arrange();
  }

  sort(name) {
    this.direction = this.sortedBy === name ? -this.direction : 1;
    this.sortedBy = name;
    this.arrange();
    byId("table").querySelector("[aria-sort] button").focus();
  }

  /** Keep the rows that hold every word of the filter, and sort them, missing values last. */
  arrange() {
    const words = byId("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
    const texts = this.columns.filter((column) => column.texts).map((column) => column.name);
    const has = (row, word) => texts.some((name) => row[name]?.toLowerCase().includes(word));
    this.rows = rowsOf(this.table).filter((row) => words.every((word) => has(row, word)));
    const column = this.columns.find((x) => x.name === this.sortedBy);
    if (column) {
      const natural = new Intl.Collator("en", { numeric: true }).compare;
      const ranks = column.texts && new Map([...column.texts].sort(natural).map((x, i) => [x, i]));
      const value = (row) => (ranks ? ranks.get(row[column.name]) : row[column.name]) ?? null;
      this.rows.sort((first, second) => {
        const [a, b] = [value(first), value(second)];
        return a === null || b === null ? (a === null) - (b === null) : this.direction * (a - b);
      });
    }
    this.show(0);
  }

  show(start) {
    this.start = start;
    const names = this.columns.map((column) => column.name);
    const header = names.map((name) =>
      element("button", { onclick: () => this.sort(name), title: MEANINGS[name] ?? "Sort" }, name));
    const rows = this.rows.slice(start, start + PAGE_ROWS).map((row) => names.map((x) => row[x]));
    byId("table").replaceChildren(grid(header, rows, this.columns.map((x) => !x.texts)));
    header[names.indexOf(this.sortedBy)]?.parentNode
      .setAttribute("aria-sort", this.direction > 0 ? "ascending" : "descending");
    byId("rows").textContent = rows.length
      ? `${start + 1} to ${start + rows.length} of ${count(this.rows.length, "row")}`
      : "No rows.";
    byId("previous").disabled = start === 0;
    byId("next").disabled = start + PAGE_ROWS >= this.rows.length;
  }

  download() {
    const names = this.columns.map((column) => column.name);
    const formula = new RegExp(DATA.formula);
    const lines = [names, ...this.rows.map((row) => names.map((name) => row[name]))];
    const text = lines.map((line) => line.map((x) => csvField(x, formula)).join(",") + "\r\n").join("");
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv;charset=utf-8" }));
    element("a", { href, download: `${this.table.name}.csv` }).click();
  }
}
