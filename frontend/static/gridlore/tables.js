// The shared table. Its inputs hold what it shows and are never replaced, so a late reply cannot undo any typing.
const boxOf = (element) => element.closest?.(".paged");
const input = (box, name) => box.querySelector(`input[name="${name}"]`);

function ask(box, values) {
  for (const [name, value] of Object.entries(values)) input(box, name).value = value;
  htmx.trigger(box, "table:ask");
}

/** Turns to the page with the row of one of these elements, if the table has one. */
export function turnTo(box, elements) {
  box.wanted = elements;
  ask(box, {});
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest(".paged :is([data-sort], [data-page])");
  if (!button || button.ariaDisabled === "true") return;
  const { sort, page } = button.dataset;
  ask(boxOf(button), sort ? { sort, page: 1 } : { page });
});

document.addEventListener("input", ({ target }) => {
  const box = boxOf(target);
  if (box && target.name === "q") input(box, "page").value = 1;
});

document.addEventListener("htmx:configRequest", ({ detail: { elt: box, parameters } }) => {
  if (!box.matches(".paged") || !box.wanted) return;
  parameters.find = box.wanted;
  box.wanted = null;
});

// Only the server knows on which page a wanted row is, and whether the search hid it.
document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  const box = boxOf(target);
  const asked = detail.requestConfig?.formData;
  if (!box || !asked?.has("find") || input(box, "q").value !== asked.get("q")) return;
  const { number, search } = box.querySelector("table").dataset;
  input(box, "page").value = number;
  input(box, "q").value = search;
});
