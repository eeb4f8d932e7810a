// Links a diagram with the tables of its page: a cell that names a place leads to it, and a chosen place to its rows.
import { make } from "./diagram_search.js";
import { turnTo } from "./tables.js";

// The Tab key would take too long to leave a longer table. The diagram's search finds its places too.
const MAX_TAB_ROWS = 100;

const buttonsIn = (element) => [...element.querySelectorAll("button.locate")];

function nameIn(cell) {
  const { place, kind } = cell.dataset;
  const text = cell.textContent.trim();
  // A note may follow the name, as in "gen.30-1 <small>345 kV</small>".
  return [place, kind && `${kind}.${text}`, text, cell.firstChild?.textContent].filter(Boolean);
}

function headingOf(table) {
  const headings = [...table.closest("section, details, main").querySelectorAll("h2, h3, summary")];
  const before = headings.findLast((heading) => heading.compareDocumentPosition(table) & Node.DOCUMENT_POSITION_FOLLOWING);
  return before?.textContent.trim() ?? "the table";
}

function goTo(row, button) {
  for (let fold = row.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  row.scrollIntoView({ block: "center" });
  button.focus();
}

export class Rows {
  keys = [];
  /** A button for each table that has a row of the chosen place. */
  links = make("span", { className: "row" });

  constructor(named, show) {
    this.named = named;
    this.show = show;
    document.addEventListener("htmx:afterSettle", () => this.refresh());
  }

  /** Marks the rows of these places. Each paged table but the one that holds `origin` turns to its row. */
  find(places, origin) {
    this.keys = places.map((place) => place.key);
    this.refresh();
    const kinds = places.map((place) => place.kind);
    for (const box of document.querySelectorAll(".paged")) {
      const mayHold = box.querySelector("td.empty") || buttonsIn(box).some((button) => kinds.includes(button.place.kind));
      if (mayHold && !box.contains(origin)) turnTo(box, this.keys);
    }
  }

  refresh() {
    for (const table of document.querySelectorAll("main table")) {
      // Each new button would make the browser count the rows again.
      const isLong = table.rows.length > MAX_TAB_ROWS;
      for (const cell of table.querySelectorAll("td:not(:has(.locate, input, select))")) this.addButton(cell, isLong);
    }
    const isChosen = (button) => this.keys.includes(button.place.key);
    const links = [];
    for (const table of document.querySelectorAll("main table:has(.locate)")) {
      for (const row of table.rows) row.ariaCurrent = buttonsIn(row).some(isChosen) ? "true" : null;
      const button = buttonsIn(table).find(isChosen);
      const onclick = () => goTo(button.closest("tr"), button);
      if (button) links.push(make("button", { type: "button", className: "link", onclick }, `Row in ${headingOf(table)}`));
    }
    const focused = this.links.contains(document.activeElement) && document.activeElement.textContent;
    this.links.replaceChildren(...links);
    links.find((link) => link.textContent === focused)?.focus();
  }

  addButton(cell, isInLongTable) {
    const place = nameIn(cell).map(this.named).find(Boolean);
    if (!place) return;
    const name = "Show on the diagram";
    const button = make("button", { type: "button", className: "locate", title: name, ariaLabel: name, place });
    button.addEventListener("click", (event) => {
      event.stopPropagation(); // The row may have a click of its own.
      this.show(place.key, button);
    });
    if (isInLongTable) button.tabIndex = -1;
    cell.append(button);
  }
}
