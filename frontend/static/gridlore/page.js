// Small behaviours that every page may use.
import "./forms.js";
import "./live.js";
import "./swaps.js";

// A menu closes on Escape, and when a click or the focus goes elsewhere.
for (const type of ["click", "focusin", "keydown"]) {
  document.addEventListener(type, (event) => {
    for (const menu of document.querySelectorAll("details.menu[open]")) {
      if (event.key === "Escape") menu.querySelector("summary").focus();
      if (event.key === "Escape" || !menu.contains(event.target)) menu.open = false;
    }
  });
}

// The keyboard can scroll a box only if the box takes the focus.
const sizes = new ResizeObserver((changes) => {
  for (const { target } of changes) {
    if (!target.isConnected) sizes.unobserve(target);
    else if (target.scrollWidth > target.clientWidth || target.scrollHeight > target.clientHeight) target.tabIndex = 0;
  }
});
const watchBoxes = () => document.querySelectorAll(".scroll, pre").forEach((box) => sizes.observe(box));
document.addEventListener("htmx:afterSwap", watchBoxes);
watchBoxes();
