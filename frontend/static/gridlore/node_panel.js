// The samples that reach a node of the tree or a rule, with a histogram at each split on the way.
const panel = document.getElementById("node-panel");
const body = panel.lastElementChild;

async function show(query) {
  body.querySelectorAll(".split").forEach((element) => Plotly.purge(element));
  body.replaceChildren(Object.assign(document.createElement("p"), { className: "empty", textContent: "Finding the samples…" }));
  if (!panel.open) panel.showModal();
  await htmx.ajax("get", `${panel.dataset.address}?${new URLSearchParams(query)}`, body).catch(() => {});
  body.querySelector("p.empty")?.replaceChildren("The samples could not be loaded. Reload the page to try again.");
  for (const element of body.querySelectorAll(".split")) {
    const { data, layout } = JSON.parse(element.nextElementSibling.textContent);
    Plotly.newPlot(element, data, layout, { displayModeBar: false, responsive: true });
  }
}

document.addEventListener("tree:samples", ({ detail }) => show({ node: detail }));
document.addEventListener("click", ({ target }) => {
  const number = target.closest("#table-rules tbody tr")?.querySelector(".column-rule");
  if (number && getSelection().isCollapsed) show({ rule: number.textContent.trim() });
});
