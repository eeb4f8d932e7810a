// Every form that changes something is sent once, and gets its text back if it is refused.
const TYPED = "gridlore-typed";
const UNKEPT = "[type=password], [type=hidden], [type=file], button, fieldset, [readonly], :not([name])";

const posts = (form) => form?.getAttribute("method") === "post";
const controlsOf = (form) => [...form.elements].filter((control) => !control.matches(UNKEPT));
const formsLike = (action) => [...document.forms].filter((form) => posts(form) && form.getAttribute("action") === action);

// By form, the button that sent it. A change to the form, a stopped request or coming back to the page frees it.
let sent = new WeakMap();
const free = () => (sent = new WeakMap());
addEventListener("pageshow", free);
window.navigation?.addEventListener("navigateerror", free);
for (const type of ["input", "change"]) document.addEventListener(type, free, { capture: true });

// A quick server has drawn the next page before the second click, which would press whatever lies there.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail > 1 && button?.type === "submit" && posts(button.form)) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!posts(form) || event.defaultPrevented) return;
  const isRepeat = sent.has(form) && sent.get(form) === submitter;
  if (isRepeat || (form.dataset.confirm && !confirm(form.dataset.confirm))) return event.preventDefault();
  // A download leaves the page where it is.
  if (submitter?.name !== "download") sent.set(form, submitter);
  remember(form);
});

function remember(form) {
  const action = form.getAttribute("action");
  const controls = controlsOf(form).map(({ name, type, value, checked }) => ({ name, type, value, checked }));
  sessionStorage.setItem(TYPED, JSON.stringify({ action, place: formsLike(action).indexOf(form), controls }));
}

function refill(form, typed) {
  for (const control of controlsOf(form)) {
    const isTicked = control.matches("[type=checkbox], [type=radio]");
    const place = typed.findIndex(({ name, value }) => name === control.name && (!isTicked || value === control.value));
    if (place < 0) continue;
    const [{ value, checked }] = typed.splice(place, 1);
    Object.assign(control, isTicked ? { checked } : { value });
  }
  for (let part = form.closest("details"); part; part = part.parentElement.closest("details")) part.open = true;
}

// The form may be gone, as when a colleague has decided the same request.
function quote(refusal, typed) {
  for (const { value } of typed.filter(({ type, value }) => type === "textarea" && value.trim())) {
    refusal.after(Object.assign(document.createElement("p"), { className: "notice typed", textContent: `You wrote: ${value}` }));
  }
}

const last = JSON.parse(sessionStorage.getItem(TYPED));
const refusal = document.querySelector(".message.error");
sessionStorage.removeItem(TYPED);
if (last && refusal) {
  const form = formsLike(last.action)[last.place];
  if (form) refill(form, last.controls);
  else quote(refusal, last.controls);
}
