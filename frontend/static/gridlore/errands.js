// The server hands long work to a worker, and answers 202 with its progress until that is done.

/** The first answer that is not a 202. `goOn` is given each report, and ends the wait by returning false. */
export async function whenReady(url, goOn, options = {}) {
  for (;;) {
    const response = await fetch(url, { headers: { Prefer: "respond-async" }, ...options });
    if (response.status !== 202) return response;
    const report = await response.json();
    if (!goOn(report)) return null;
    await new Promise((resolve) => setTimeout(resolve, report.pause_ms));
  }
}
