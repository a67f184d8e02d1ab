// The panel beside the picture: the busiest genes, one gene's partners, or one pair's evidence.

const MAX_LISTED = 200;
const link = (text, onclick) => element("button", { className: "link", onclick }, text);
const heading = (text) => element("h3", {}, text);
const note = (text) => element("p", { className: "note" }, text);
const effectName = (network) => (network.effect === "pcor" ? "partial r" : "r");

function overviewPanel(explorer) {
  const busiest = [...explorer.degrees].sort((a, b) => b[1] - a[1]).slice(0, 15);
  const rows = busiest.map(([gene, degree]) =>
    [link(gene.name, () => explorer.find(gene)), explorer.moduleOf(gene)?.name, degree]);
  return [
    heading("Most connected genes"),
    note("Click a gene for its partners, or a line for its evidence. Drag to move; Ctrl and scroll to zoom."),
    rows.length ? grid(["Gene", "Module", "Partners"], rows, [false, false, true]) : "None here.",
  ];
}

function genePanel(explorer, gene) {
  const { network, group } = explorer;
  const own = explorer.edges.filter((edge) => edge.a === gene || edge.b === gene);
  const rows = own.slice(0, MAX_LISTED).map(({ a, b, effect, test }) => {
    const partner = a === gene ? b : a;
    const evidence = link("evidence", () => explorer.choose({ pair: [a, b] }));
    return [link(partner.name, () => explorer.find(partner)), effect, test.qvalue, evidence];
  });
  const module = explorer.moduleOf(gene);
  const found = group?.untested.includes(gene.index)
    ? `Too rarely detected to be tested in ${explorer.place()}.`
    : `${count(own.length, "partner")} in ${explorer.place()} at q ≤ ${explorer.fdr}.`;
  const isCut = network.nKept < network.nPairs || own.length > MAX_LISTED;
  return [
    heading(gene.name),
    element("p", {}, found, module ? ` In module ${module.name}.` : ""),
    rows.length ? grid(["Partner", effectName(network), "q", ""], rows, [false, true, true, true]) : "",
    note(isCut ? "Only the surest are listed." : ""),
  ];
}

function evidenceRows(network, split, [a, b], tests) {
  return split.groups.map((group) => {
    const test = tests.find((x) => x.group === group.name && (x.split ?? null) === split.name);
    if (test) return [group.name, test[network.effect], test.qvalue, test.probability, test.n_cells];
    const isUntested = [a, b].some((gene) => group.untested.includes(gene.index));
    const isKnown = !isUntested && network.stored < 1;
    return [group.name, null, isKnown ? `> ${network.stored}` : "not tested", null, null];
  });
}

function differenceNotes(network, isPair) {
  const table = DATA.tables.find((x) => x.key === network.key && x.kind === "differences");
  const caution = "An edge found in only one condition is no evidence of a difference.";
  if (!table) return [note(`This pair was not compared between conditions. ${caution}`)];
  const found = rowsOf(table).filter(isPair).map((row) => element("p", {},
    `Differs${row.split ? ` within ${row.split}` : ""}: ${shown(row[network.effect + 1])} in ${row.group1}, `,
    `${shown(row[network.effect + 2])} in ${row.group2} (q = ${shown(row.qvalue)}).`));
  const none = rowsOf(table).length < table.total ? "It is not among the surest differences." : "No difference was found.";
  return found.length ? found : [note(`${none} ${caution}`)];
}

function pairPanel(explorer, [a, b]) {
  const { network } = explorer;
  const isPair = (row) => row.source === a.name && row.target === b.name;
  const tests = testsOf(network).filter(isPair).sort((x, y) => x.qvalue - y.qvalue);
  const header = ["Condition", effectName(network), "q", "prob.", "cells"];
  const splits = [explorer.split, ...network.splits.filter((split) => split !== explorer.split)];
  const isProgram = network.effect === "pcor" && tests[0]?.kind === "program";
  const gene = (x) => link(x.name, () => explorer.find(x));
  return [
    element("h3", {}, gene(a), " and ", gene(b)),
    note(isProgram ? "These genes share a driver that the data cannot resolve, so the link may not be direct." : ""),
    ...splits.flatMap((split) => [
      split.name === null ? "" : element("h4", {}, split.name),
      grid(header, evidenceRows(network, split, [a, b], tests), [false, true, true, true, true]),
    ]),
    note("prob. is the probability of a link; cells are those in which both genes are detected."),
    element("h4", {}, "Between conditions"),
    ...differenceNotes(network, isPair),
  ];
}
