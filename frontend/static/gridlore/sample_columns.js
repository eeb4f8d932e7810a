// Shows the fields that suit the chosen label, and marks the label and the group in the preview.
const form = document.getElementById("columns");

function update() {
  const { label, group, band_edges: edges } = form.elements;
  const { kind, values } = label.selectedOptions[0].dataset;
  for (const field of form.querySelectorAll("[data-for-numbers]")) field.hidden = kind !== "numbers" && !edges.value;
  document.getElementById("seen").textContent = values && !edges.value ? `In the first rows: ${values}.` : "";
  for (const row of form.querySelectorAll("[data-heading]")) {
    const badge = row.querySelector(".badge");
    badge.textContent = row.dataset.heading === label.value ? "Label" : row.dataset.heading === group.value ? "Group" : "";
    badge.hidden = !badge.textContent;
  }
}

form.addEventListener("change", update);
update();
