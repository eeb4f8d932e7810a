// A network diagram or a feeder map: names as one zooms, a search, and links with the page's tables.
import { labelTrace } from "./diagram_labels.js";
import { Rows } from "./diagram_rows.js";
import { make, searchBox } from "./diagram_search.js";
import { MAX_MARKERS, chosenTrace, fitted } from "./diagram_traces.js";
import { NOWHERE, View, WHOLE, frame } from "./diagram_view.js";
import { Places, detailOf, nearest, titleOf } from "./places.js";

const REACH_PX = 8;
const HINT = "Drag to zoom, Shift-drag to move, and click a bus or a line to choose it.";
const KEYS = {
  "+": { scale: 0.5 },
  "=": { scale: 0.5 },
  "-": { scale: 2 },
  ArrowLeft: { across: -0.25 },
  ArrowRight: { across: 0.25 },
  ArrowUp: { up: 0.25 },
  ArrowDown: { up: -0.25 },
};

class Diagram {
  constructor(element) {
    this.element = element;
    this.rows = new Rows((name) => this.places.named(name), (key, button) => this.showFromRow(key, button));
    this.caption = make("span", { className: "muted", ariaLive: "polite" }, HINT);
    this.crowded = make("p", { className: "help diagram-note", hidden: true });
    const button = (text, onclick) => make("button", { type: "button", className: "button", onclick }, text);
    const zoom = make(
      "div",
      { className: "row" },
      button("Zoom in", () => this.move(KEYS["+"])),
      button("Zoom out", () => this.move(KEYS["-"])),
      button("Show all", () => this.look(() => WHOLE)),
    );
    const search = searchBox((text) => this.places.search(text), (place) => this.show(place));
    const chosen = make("div", { className: "row diagram-chosen" }, this.caption, this.rows.links);
    this.bar = make("div", { className: "stack diagram-bar" }, make("div", { className: "row apart" }, search, zoom), chosen);
    element.before(this.bar);
    element.after(this.crowded);
    Object.assign(element, { tabIndex: 0, role: "group", ariaLabel: "Diagram. The arrow keys move it, and plus and minus zoom." });
    // Plotly times a double click by its own clock, and misses one if the first click redraws a large diagram.
    element.addEventListener("mousedown", (event) => (this.isSecondClick = event.detail > 1), { capture: true });
    element.addEventListener("click", (event) => this.clicked(event));
    element.addEventListener("keydown", (event) => {
      if (event.target !== element || !KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      this.move(KEYS[event.key]);
    });
  }

  /** A message stands in its place where a figure cannot be drawn. */
  get isDrawn() {
    return Boolean(this.element.data);
  }

  /** A new colouring keeps the view and the chosen place. */
  async draw({ data, layout, places }, config) {
    const before = this.isDrawn && new View(this.element);
    if (before && !before.isWhole) [layout.xaxis.range, layout.yaxis.range] = [before.x, before.y];
    this.traces = data;
    this.places = new Places(places);
    frame(layout, this.places.buses);
    this.focus = (places.focus ?? []).map((key) => this.places.named(key));
    // The first drawing only finds the ranges of the axes, which decide what else there is to draw.
    const outline = data.map((trace) => fitted(trace, NOWHERE, 0));
    await Plotly.newPlot(this.element, outline, layout, { ...config, doubleClick: false, modeBarButtons: [["toImage", "zoom2d", "pan2d"]] });
    if (!before && this.focus.length) await this.look((view) => view.around(this.focus, this.places.buses));
    this.element.on("plotly_relayout", (change) => "dragmode" in change || this.refresh());
    if (this.chosen) this.describe(this.places.named(this.chosen.key));
    this.rows.refresh();
    await this.refresh();
  }

  busesIn(view) {
    return this.places.buses.filter(view.holds);
  }

  async refresh() {
    const view = new View(this.element);
    const buses = this.busesIn(view);
    // A click on the legend hides a trace.
    const traces = this.traces.map((trace, n) => ({ ...fitted(trace, view, buses.length), visible: this.element.data[n].visible }));
    const first = [...new Set([this.chosen, this.focus[0]])].filter((place) => place && view.holds(place));
    const labels = labelTrace(this.places, buses.slice(-MAX_MARKERS), view, first);
    const isThinned = buses.length > MAX_MARKERS && this.traces.every((trace) => trace.meta !== "close");
    this.crowded.hidden = !isThinned;
    this.crowded.textContent = `Only the ${MAX_MARKERS.toLocaleString("en")} buses that stand out most are marked. Zoom in to see them all.`;
    await Plotly.react(this.element, [...traces, chosenTrace(this.chosen), labels], this.element.layout);
  }

  async look(rangesFrom) {
    if (this.isDrawn) await Plotly.relayout(this.element, rangesFrom(new View(this.element)));
  }

  move(step) {
    this.look((view) => view.moved(step));
  }

  describe(place) {
    this.chosen = place;
    const detail = detailOf(place);
    this.caption.className = "";
    this.caption.replaceChildren(make("b", {}, titleOf(place)), detail && ` · ${detail}`);
  }

  choose(place, origin = null) {
    this.describe(place);
    this.rows.find([place, ...this.places.units.filter((unit) => unit.ends[0] === place)], origin);
  }

  show(place, origin) {
    this.choose(place, origin);
    this.look((view) => view.around([place], this.places.buses));
  }

  showFromRow(key, button) {
    for (let fold = this.bar.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
    this.show(this.places.named(key), button);
    this.bar.scrollIntoView();
    this.element.focus({ preventScroll: true });
  }

  clicked({ target, clientX, clientY }) {
    if (!target.closest(".nsewdrag")) return;
    if (this.isSecondClick) return this.look(() => WHOLE);
    const view = new View(this.element);
    const point = { x: clientX - view.left, y: clientY - view.top };
    const among = (places) => nearest(places, point, REACH_PX, view.toPixels);
    const place = among(this.busesIn(view).slice(-MAX_MARKERS)) ?? among(this.places.branches);
    if (!place) return;
    this.choose(place);
    this.refresh();
  }
}

export function drawDiagram(element, figure, config) {
  element.diagram ??= new Diagram(element);
  return element.diagram.draw(figure, config);
}
