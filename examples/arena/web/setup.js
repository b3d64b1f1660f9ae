// Fetches what lab/site.go tells a page before it joins.

/** Milliseconds after which a request counts as failed. */
const timeout = 10_000;

// A token comes in the link. It is taken out of the address, so that the address can be passed on, and is kept
// in the tab's history, where a reload finds it.
const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? history.state?.token ?? "";
history.replaceState({ token }, "", location.pathname);
addEventListener("hashchange", () => location.reload()); // the link was opened in a tab that had the page already

/** The answer has the token if this page may tune the server. @returns {Promise<import("./game.js").Setup>} */
export async function fetchSetup() {
  const headers = { Authorization: `Bearer ${encodeURIComponent(token)}` };
  const response = await fetch("/setup", { headers, signal: AbortSignal.timeout(timeout) }).catch((cause) => {
    throw new Error("the server did not answer", { cause });
  });
  if (!response.ok) throw new Error(`the server answered with status ${response.status}`);
  return response.json();
}
