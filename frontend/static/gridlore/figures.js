// Draws each [data-figure] from its address. A form named by data-controls supplies the query, and redraws on change.
import { drawDiagram } from "./diagram.js";
import { whenReady } from "./errands.js";
import { drawTree } from "./tree.js";

const CONFIG = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d"],
};

function say(element, message) {
  Plotly.purge(element);
  element.replaceChildren(Object.assign(document.createElement("p"), { className: "empty", textContent: message }));
}

async function draw(element, controls) {
  const url = new URL(element.dataset.figure, location);
  if (controls) url.search = new URLSearchParams(new FormData(controls));
  element.latest = url;
  element.setAttribute("aria-busy", "true");
  const figure = await whenReady(url, ({ activity }) => {
    if (element.latest === url && !element.data) say(element, `${activity}…`);
    return element.latest === url;
  })
    .then((response) => (response.ok ? response.json() : Promise.reject()))
    .catch(() => ({ message: "This figure could not be loaded. Reload the page to try again." }));
  if (element.latest !== url) return;
  element.querySelector(".empty")?.remove();
  // A resize fits the figure to its element, and forgets the height that it came with.
  if (element.matches(".channels, .own-height")) element.style.height = figure.layout ? `${figure.layout.height}px` : "";
  if (figure.message) say(element, figure.message);
  else if (figure.nodes) await drawTree(element, figure, CONFIG);
  else if (figure.places) await drawDiagram(element, figure, CONFIG);
  else await Plotly.newPlot(element, figure.data, figure.layout, CONFIG);
  element.setAttribute("aria-busy", "false");
}

for (const element of document.querySelectorAll("[data-figure]")) {
  const controls = document.getElementById(element.dataset.controls);
  controls?.addEventListener("change", () => draw(element, controls));
  controls?.addEventListener("submit", (event) => event.preventDefault());
  // A figure that is folded away has no width to be drawn in.
  const folded = element.closest("details:not([open])");
  if (folded) folded.addEventListener("toggle", () => draw(element, controls), { once: true });
  else draw(element, controls);
}

// An outage's name in a table shows that outage's curve.
document.addEventListener("click", (event) => {
  const name = event.target.closest("[data-outage]")?.dataset.outage;
  const controls = document.getElementById("outage-controls");
  if (!name || !controls) return;
  controls.elements.outage.value = name;
  controls.dispatchEvent(new Event("change", { bubbles: true }));
  controls.scrollIntoView({ behavior: "smooth" });
});
