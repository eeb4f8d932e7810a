// The clipboard API is missing on plain HTTP, where many of these servers run.
document.getElementById("copy").addEventListener("click", (event) => {
  document.getElementById("secret").select();
  if (document.execCommand("copy")) event.target.textContent = "Copied";
});
