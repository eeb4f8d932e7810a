// When a part of the page is drawn again, the reader keeps their place in it: the focus, what is unfolded and how far it is scrolled.
const FOCUSABLE = "a[href], button, input:not([type=hidden]), select, textarea, summary, [tabindex], .scroll";
const places = new WeakMap();

const all = (part, selector) => [...part.querySelectorAll(selector)];
// Rows come and go, so an element is known by what it says and does before it is known by its position.
const describe = (element) =>
  [element.tagName, element.getAttribute("href"), element.form?.getAttribute("action"), element.name, element.matches(".scroll") || element.textContent].join("|");

function note(part) {
  const focused = document.activeElement;
  const twins = all(part, FOCUSABLE).filter((element) => describe(element) === describe(focused));
  return {
    focus: part.contains(focused) && { description: describe(focused), twin: twins.indexOf(focused), position: all(part, FOCUSABLE).indexOf(focused) },
    open: all(part, "details").map((details) => details.open),
    scrolled: all(part, ".scroll").map((box) => [box.scrollLeft, box.scrollTop]),
  };
}

function refocus(part, { description, twin, position }) {
  const elements = all(part, FOCUSABLE);
  const same = elements.filter((element) => describe(element) === description)[twin];
  // Whatever took its place may do something else, which the next key must not set off.
  const heir = elements[position]?.matches("button") ? null : elements[position];
  const element = same ?? heir ?? part;
  if (element.tabIndex < 0) element.tabIndex = element === part ? -1 : 0;
  element.focus({ preventScroll: true });
}

function restore(part, { focus, open, scrolled }) {
  const folds = all(part, "details");
  if (folds.length === open.length) folds.forEach((details, place) => (details.open = open[place]));
  all(part, ".scroll").forEach((box, place) => box.scrollTo(...(scrolled[place] ?? [0, 0])));
  if (focus && document.activeElement === document.body) refocus(part, focus);
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => places.set(detail.xhr, note(detail.target)));
document.addEventListener("htmx:afterSwap", ({ target, detail }) => places.has(detail.xhr) && restore(target, places.get(detail.xhr)));

// A part that never arrives would leave an empty card, which reads as "nothing found".
for (const type of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(type, ({ detail: { target } }) => {
    if (target.textContent.trim()) return;
    const textContent = "This part could not be loaded. Reload the page to try again.";
    target.append(Object.assign(document.createElement("p"), { className: "empty", textContent }));
  });
}
