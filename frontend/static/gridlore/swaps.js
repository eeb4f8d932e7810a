// What happens when htmx draws a part of the page again.
const FOCUSABLE = "a[href], button, input:not([type=hidden]), select, textarea, summary";
const focusedBefore = new WeakMap();

// Rows come and go, so a control is known by what it says and does, not by its position.
const describe = (control) => [control.tagName, control.getAttribute("href"), control.name, control.ariaLabel, control.textContent].join("|");

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.contains(document.activeElement)) focusedBefore.set(detail.xhr, describe(document.activeElement));
});

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  if (!focusedBefore.has(detail.xhr) || document.activeElement !== document.body) return;
  const same = [...target.querySelectorAll(FOCUSABLE)].find((control) => describe(control) === focusedBefore.get(detail.xhr));
  same?.focus({ preventScroll: true });
});

// A part that never arrives would leave an empty card, which reads as "nothing found".
for (const type of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(type, ({ detail: { target } }) => {
    const textContent = "This part could not be loaded. Reload the page to try again.";
    const notice = Object.assign(document.createElement("p"), { className: "empty", textContent });
    if (target.matches("p[aria-busy=true]")) target.replaceWith(notice);
    else if (!target.textContent.trim()) target.append(notice);
  });
}
