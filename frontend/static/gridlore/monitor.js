// #live is replaced every two seconds.
let scrolled = [];
const scrollers = () => [...document.querySelectorAll("#live .scroll")];

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.id !== "live") return;
  // The session has ended, and this is the sign-in page.
  if (new URL(detail.xhr.responseURL).pathname !== location.pathname) location.reload();
  scrolled = scrollers().map((element) => [element.scrollLeft, element.scrollTop]);
});

document.addEventListener("htmx:afterSwap", () => {
  scrollers().forEach((element, place) => element.scrollTo(...(scrolled[place] ?? [0, 0])));
});
