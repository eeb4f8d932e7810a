// Small behaviours that every page may use.
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A preset sets the other defaults, so choosing one loads the form again.
document.querySelector("select[name=preset]")?.addEventListener("change", (event) => {
  const { name, contingencies } = event.target.form.elements;
  const query = new URLSearchParams({ preset: event.target.value, name: name.value });
  if (contingencies?.value.startsWith("list-")) query.set("list", contingencies.value.slice("list-".length));
  location.search = query;
});

// A menu closes on Escape, and when a click or the focus goes elsewhere.
for (const type of ["click", "focusin", "keydown"]) {
  document.addEventListener(type, (event) => {
    for (const menu of document.querySelectorAll("details.menu[open]")) {
      if (event.key === "Escape") menu.querySelector("summary").focus();
      if (event.key === "Escape" || !menu.contains(event.target)) menu.open = false;
    }
  });
}
