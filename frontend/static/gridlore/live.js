// A live part is updated in place (hx-swap="patch"), since replacing it would drop the focus and any selected text.
const READERS_OWN = ["open", "tabindex"];

// Nodes of one kind may stand for each other. A link or a form must never become another under the reader's hand.
const kindOf = (node) =>
  node.nodeType === Node.ELEMENT_NODE
    ? [node.tagName, node.id, node.dataset.key, node.classList[0], node.getAttribute("href"), node.getAttribute("action")].join("|")
    : node.nodeName;

function patch(old, fresh) {
  if (old.isEqualNode(fresh) || old.nodeName === "OUTPUT") return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.data = fresh.data);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !READERS_OWN.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, [...fresh.childNodes]);
}

function patchChildren(parent, wanted) {
  const kinds = wanted.map(kindOf);
  const lastPlaces = new Map(kinds.map((kind, place) => [kind, place]));
  let next = parent.firstChild;
  const dropNext = () => {
    const dropped = next;
    next = next.nextSibling;
    dropped.remove();
  };
  wanted.forEach((node, place) => {
    const isWantedLater = () => next.nodeType === Node.ELEMENT_NODE && lastPlaces.get(kindOf(next)) > place;
    while (next && kindOf(next) !== kinds[place] && !isWantedLater()) dropNext();
    if (next && kindOf(next) === kinds[place]) {
      patch(next, node);
      next = next.nextSibling;
    } else parent.insertBefore(node, next);
  });
  while (next) dropNext();
}

htmx.defineExtension("patch", {
  handleSwap(style, target, fragment) {
    if (style !== "patch") return false;
    patchChildren(target, [...(fragment.firstElementChild?.childNodes ?? [])]);
    // These count down to the notice that the page has lost touch.
    for (const animation of [...target.children].flatMap((child) => child.getAnimations())) animation.currentTime = 0;
    return true;
  },
});

// swaps.js would put the reader's place back by counting boxes, which goes wrong when one appears. Here it is never lost.
document.querySelector("[hx-swap=patch]")?.addEventListener("htmx:beforeSwap", (event) => event.stopPropagation());
