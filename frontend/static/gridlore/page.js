// Small behaviours that every page may use.
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// A preset sets the other defaults, so choosing one loads the form again.
document.querySelector("select[name=preset]")?.addEventListener("change", (event) => {
  location.search = new URLSearchParams({ preset: event.target.value, name: event.target.form.elements.name.value });
});
