// Unseen buttons over the rows of a figure, so that the keyboard reaches what the pointer clicks.
// Tab stops at one row only, and the arrows move to the others.
const STEPS = { ArrowUp: -1, ArrowDown: 1, Home: -Infinity, End: Infinity };

// A figure's labels are Plotly's HTML.
const asText = (label) => new DOMParser().parseFromString(label, "text/html").body.textContent;

function button({ label, left, width, expanded, press }, top, height) {
  const made = Object.assign(document.createElement("button"), { type: "button", ariaLabel: asText(label) });
  if (expanded !== undefined) made.ariaExpanded = expanded;
  Object.assign(made.style, { left: `${left}px`, width: `${width}px`, top: `${top}px`, height: `${height}px` });
  made.addEventListener("click", press);
  return made;
}

// Gives the function that lays them out again, from a list of buttons for each row.
export function rowButtons(figure, { top, height }) {
  const layer = Object.assign(document.createElement("div"), { className: "row-buttons" });
  let rows = [];
  let current = 0;

  function moveTo(row, focus) {
    current = Math.min(Math.max(row, 0), rows.length - 1);
    rows.forEach((buttons, at) => buttons.forEach((each) => (each.tabIndex = at === current ? 0 : -1)));
    if (focus) rows[current][0].focus();
  }

  layer.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS)) return;
    event.preventDefault();
    moveTo(current + STEPS[event.key], true);
  });
  layer.addEventListener("focusin", ({ target }) => moveTo(rows.findIndex((buttons) => buttons.includes(target)), false));
  figure.append(layer);

  return (described) => {
    const hadFocus = layer.contains(document.activeElement);
    rows = described.map((buttons, at) => buttons.map((each) => button(each, top + at * height, height)));
    layer.replaceChildren(...rows.flat());
    moveTo(current, hadFocus);
  };
}
