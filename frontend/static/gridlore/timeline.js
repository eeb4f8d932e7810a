// The strip of states is one stop of the Tab key. The arrow keys go through its marks, and a caption names each.
const leftOf = (mark) => parseFloat(mark.style.getPropertyValue("--left"));

document.addEventListener("keydown", (event) => {
  const strip = event.target.closest(".strip");
  if (!strip || event.altKey) return;
  const marks = [...strip.children].sort((one, other) => leftOf(one) - leftOf(other));
  const place = marks.indexOf(event.target);
  const last = marks.length - 1;
  const next = { ArrowLeft: place < 0 ? last : place - 1, ArrowRight: place + 1, Home: 0, End: last }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  marks[next]?.focus();
});

for (const type of ["focusin", "focusout"]) {
  document.addEventListener(type, ({ target }) => {
    const caption = target.closest(".strip")?.parentElement.querySelector("output");
    if (caption) caption.value = type === "focusout" ? "" : target.title || "The arrow keys go through the marks.";
  });
}
