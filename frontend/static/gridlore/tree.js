// The decision tree, one row for each unfolded node, so that it stays readable however many leaves it has.
import { rowButtons } from "./row_buttons.js";

const ROW = 26;
const TOP = 30;
const INDENT = 22;
const BAR = 110;
const VERDICT = 250;
const FIRST_ROWS = 25;

const total = (node) => node.counts.reduce((sum, count) => sum + count, 0);
const count = (number) => number.toLocaleString("en-US");

function countRules(nodes) {
  for (const node of nodes.toReversed()) {
    node.rules = node.children.reduce((sum, child) => sum + nodes[child].rules, 0) || 1;
  }
}

// Unfolds the nodes with the most samples first.
function unfoldLargest(nodes, rows) {
  nodes.forEach((node) => (node.open = false));
  const folded = [nodes[0]];
  for (let shown = 1; shown < rows && folded.length; ) {
    const node = folded.sort((a, b) => total(a) - total(b)).pop();
    node.open = true;
    shown += node.children.length;
    folded.push(...node.children.map((child) => nodes[child]).filter((child) => child.children.length));
  }
}

function visibleRows(nodes) {
  const rows = [];
  const pending = [{ node: nodes[0], depth: 0 }];
  while (pending.length) {
    const row = { ...pending.pop(), y: rows.length };
    rows.push(row);
    if (!row.node.open) continue;
    pending.push(...row.node.children.toReversed().map((child) => ({ node: nodes[child], depth: row.depth + 1, parent: row })));
  }
  return rows;
}

function verdict(node, classes) {
  if (node.children.length) return node.open ? count(total(node)) : `${count(total(node))} in ${node.rules} rules`;
  const wrong = total(node) - node.counts[node.label];
  return `<b>${classes[node.label].name}</b> ${count(total(node))} (${count(wrong)} wrong) · rule ${node.rule}`;
}

function traces(rows, classes, width) {
  const x = (row) => 14 + row.depth * INDENT;
  const y = rows.map((row) => row.y);
  const links = rows.slice(1);
  const barStart = width - VERDICT - BAR;
  const isLeaf = (row) => !row.node.children.length;
  const hovertext = rows.map(({ node }) => classes.map(({ name }, c) => `${name}: ${count(node.counts[c])}`).join("<br>"));
  const quiet = { hoverinfo: "skip", showlegend: false };
  const bars = classes.map(({ name, colour }, c) => ({
    type: "bar", orientation: "h", name, y, width: 0.5, marker: { color: colour }, hovertext, hoverinfo: "text",
    x: rows.map(({ node }) => (BAR * node.counts[c]) / (total(node) || 1)),
    base: rows.map(({ node }) => barStart + (BAR * total({ counts: node.counts.slice(0, c) })) / (total(node) || 1)),
  }));
  return [
    // The stripes lead the eye along a row, and make all of it clickable.
    {
      type: "bar", orientation: "h", y, x: rows.map(() => width), width: 1, hoverinfo: "none", showlegend: false,
      marker: { color: y.map((row) => (row % 2 ? "#fff" : "#f6f8fa")) },
    },
    ...bars,
    {
      ...quiet, mode: "lines", line: { color: "#a9b4bf", width: 1.2 },
      x: links.flatMap((row) => [x(row.parent), x(row.parent), x(row), null]),
      y: links.flatMap((row) => [row.parent.y, row.y, row.y, null]),
    },
    {
      ...quiet, mode: "markers+text", x: rows.map(x), y, textposition: "middle right", textfont: { size: 13 },
      text: rows.map((row) => ` ${row.node.test}`),
      marker: {
        size: 12,
        symbol: rows.map((row) => (isLeaf(row) ? "circle" : row.node.open ? "triangle-down" : "triangle-right")),
        color: rows.map((row) => (isLeaf(row) ? classes[row.node.label].colour : "#34424f")),
      },
    },
    {
      ...quiet, mode: "text", x: rows.map(() => barStart + BAR + 10), y, textposition: "middle right",
      text: rows.map(({ node }) => verdict(node, classes)),
    },
  ];
}

export async function drawTree(element, { nodes, classes, layout }, config) {
  let rows;
  const hasSamples = Boolean(document.getElementById("node-panel"));
  const showSamples = (node) => document.dispatchEvent(new CustomEvent("tree:samples", { detail: nodes.indexOf(node) }));
  const toggle = (node) => {
    node.open = !node.open;
    render();
  };
  const placeButtons = rowButtons(element, { top: TOP, height: ROW });
  const buttonsOf = ({ node }, width) => {
    const countsLeft = width - VERDICT - BAR;
    const words = `${node.test}: ${verdict(node, classes)}`;
    const samples = { label: `Samples of ${words}`, left: countsLeft, width: VERDICT + BAR, press: () => showSamples(node) };
    if (!node.children.length) return [{ ...samples, label: words, left: 0, width }];
    const fold = { label: words, left: 0, width: countsLeft, expanded: node.open, press: () => toggle(node) };
    return hasSamples ? [fold, samples] : [fold];
  };
  const render = () => {
    rows = visibleRows(nodes);
    const needed = Math.max(...rows.map((row) => row.depth * INDENT + 7 * row.node.test.length)) + 50 + BAR + VERDICT;
    const width = Math.max(needed, Math.min(element.parentElement.clientWidth - 20, needed + 150));
    const hidden = { visible: false, fixedrange: true };
    const frame = {
      width, height: Math.max(rows.length, 3) * ROW + 34, margin: { l: 0, r: 0, t: TOP, b: 4 }, barmode: "overlay", dragmode: false,
      xaxis: { ...hidden, range: [0, width] }, yaxis: { ...hidden, range: [Math.max(rows.length, 3) - 0.5, -0.5] },
      legend: { ...layout.legend, x: 1 - (VERDICT + BAR + 8) / width, itemclick: false, itemdoubleclick: false },
    };
    const options = { ...config, responsive: false, displayModeBar: false, doubleClick: false };
    placeButtons(rows.map((row) => buttonsOf(row, width)));
    return Plotly.react(element, traces(rows, classes, width), { ...layout, ...frame }, options);
  };
  countRules(nodes);
  unfoldLargest(nodes, FIRST_ROWS);
  await render();
  element.on("plotly_click", ({ points, event }) => {
    const { node } = rows[points[0].pointIndex];
    const onCounts = event.clientX - element.getBoundingClientRect().left >= element.layout.width - VERDICT - BAR;
    if (!node.children.length || (onCounts && hasSamples)) showSamples(node);
    else toggle(node);
  });
  for (const button of element.closest("section").querySelectorAll("[data-rows]")) {
    button.addEventListener("click", () => {
      unfoldLargest(nodes, Number(button.dataset.rows) || FIRST_ROWS);
      render();
    });
  }
}
