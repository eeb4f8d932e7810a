// A form whose refusal is shown in place, so that it keeps its chosen files.
const isUpload = ({ detail }) => detail.target.id === "upload-refusal";

document.addEventListener("htmx:afterSwap", (event) => isUpload(event) && event.detail.target.scrollIntoView({ block: "nearest" }));

// Any other answer, such as a full disk, has a page of its own.
document.addEventListener("htmx:responseError", (event) => isUpload(event) && event.target.submit());

// A browser will not send a file that has changed since it was chosen.
document.addEventListener("htmx:sendError", (event) => {
  if (!isUpload(event)) return;
  const textContent = "This could not be sent. If you have changed a file, choose it again.";
  event.detail.target.replaceChildren(Object.assign(document.createElement("p"), { className: "notice error", role: "alert", textContent }));
});
