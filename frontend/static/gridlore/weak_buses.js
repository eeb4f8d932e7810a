// A weak bus's name shows that bus's curves. Another outage goes back to its own weakest bus.
const controls = document.getElementById("outage-controls");

function choose({ target }) {
  const picked = target.closest("button[data-bus], [data-outage]");
  if (!picked) return;
  controls.elements.bus.value = picked.dataset.bus ?? "";
  if (!picked.dataset.bus) return;
  controls.dispatchEvent(new Event("change", { bubbles: true }));
  controls.scrollIntoView({ behavior: "smooth" });
}

// Captured, so that the bus is cleared before the outage's curves are asked for.
document.addEventListener("click", choose, { capture: true });
