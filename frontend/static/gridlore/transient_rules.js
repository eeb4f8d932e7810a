// A row of the samples' table shows that sample's swing curves.
document.getElementById("sample-rows").addEventListener("click", (event) => {
  const number = event.target.closest("tr")?.querySelector(".column-sample")?.textContent;
  if (!number) return;
  const controls = document.getElementById("sample-controls");
  controls.elements.sample.value = number.replace(/\D/g, "");
  controls.dispatchEvent(new Event("change"));
  controls.scrollIntoView({ behavior: "smooth" });
});
