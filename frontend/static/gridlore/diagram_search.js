// A diagram's search box: a combobox whose matches are chosen with the arrow keys and Enter, or with the pointer.
import { detailOf, titleOf } from "./places.js";

const SHOWN = 8;
let boxes = 0;

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function searchBox(search, choose) {
  const name = "Find on the diagram";
  const list = make("ul", { id: `matches-${++boxes}`, role: "listbox", ariaLabel: "Matches" });
  const count = make("p", { className: "muted", ariaLive: "polite" });
  const popup = make("div", { hidden: true }, list, count);
  const input = make("input", { type: "search", role: "combobox", ariaLabel: name, placeholder: "Find by name or number" });
  Object.assign(input, { autocomplete: "off", ariaAutoComplete: "list", ariaExpanded: "false" });
  input.setAttribute("aria-controls", list.id);
  let matches = [];
  let active = 0;

  function activate(number) {
    active = number;
    [...list.children].forEach((option, n) => (option.ariaSelected = String(n === active)));
    if (popup.hidden || !matches.length) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", list.children[active].id);
  }

  function setOpen(open) {
    popup.hidden = !open;
    input.ariaExpanded = String(open);
    activate(0);
  }

  function pick(place) {
    setOpen(false);
    choose(place);
  }

  function offer() {
    const all = input.value.trim() ? search(input.value) : [];
    matches = all.slice(0, SHOWN);
    const option = (place, n) =>
      make("li", { id: `${list.id}-${n}`, role: "option", onclick: () => pick(place) }, titleOf(place), " ", make("small", {}, detailOf(place)));
    list.replaceChildren(...matches.map(option));
    list.hidden = !matches.length;
    const more = all.length > SHOWN ? `${(all.length - SHOWN).toLocaleString("en")} more. Type on to narrow them.` : "";
    count.textContent = all.length ? more : "Nothing on the diagram has that name or number.";
    setOpen(Boolean(input.value.trim()));
  }

  input.addEventListener("input", offer);
  input.addEventListener("blur", () => setOpen(false));
  // A press on the list must not take the focus, which would close it before the click.
  popup.addEventListener("mousedown", (event) => event.preventDefault());
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Enter") {
      if (popup.hidden) offer();
      if (matches.length) pick(matches[active]);
    } else if (step && popup.hidden) offer();
    else if (step && matches.length) activate((active + step + matches.length) % matches.length);
    else if (event.key === "Escape" && !popup.hidden) setOpen(false);
    else return;
    event.preventDefault();
  });
  return make("div", { className: "diagram-search" }, input, popup);
}
