// The page that stands in for a download or a result while a worker makes it. It then asks for its own address again.
import { whenReady } from "./errands.js";

const [heading, bar, note] = ["h1", "progress", "#note"].map((selector) => document.querySelector(`main ${selector}`));

function show({ activity, progress }) {
  heading.textContent = activity;
  if (progress) bar.value = progress;
  return true;
}

function end(title, text) {
  heading.textContent = title;
  note.textContent = text;
  bar.remove();
}

// A redirect may carry a message, which the page that follows must get.
const response = await whenReady(location.href, show, { redirect: "manual" }).catch(() => null);
if (response && response.status < 500) {
  response.body?.cancel();
  const isFile = response.headers.get("Content-Disposition")?.startsWith("attachment");
  if (isFile) end("Your file is ready", "Your browser is downloading it.");
  location.reload();
} else {
  const refusal = await response?.json().catch(() => null);
  end("This could not be done", `${refusal?.detail ?? "The server did not answer."} Reload the page to try again.`);
}
