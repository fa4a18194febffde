// Calls the service that served this page, with its token if it needs one.

const TOKEN_KEY = "pyframe-token";
// A full queue is retried this often before its message is shown.
const MAX_RETRY_COUNT = 3;

/** A failure whose `message` tells the user what to do. */
export class UserError extends Error {}

/** Move a token from the address into this tab's storage, so that the address bar and bookmarks do not show it. */
function storeTokenFromAddress() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  sessionStorage.setItem(TOKEN_KEY, token);
  history.replaceState(null, "", location.pathname);
}

let tokenPrompt;

/** Show the token form, and resolve once it is submitted. */
function promptForToken() {
  return (tokenPrompt ??= new Promise((resolve) => {
    const form = document.getElementById("token-form"),
      input = document.getElementById("token");
    form.hidden = false;
    input.focus();
    if (sessionStorage.getItem(TOKEN_KEY)) {
      input.setCustomValidity("That token was refused. Check it, and enter it again.");
      input.reportValidity();
    }
    input.oninput = () => input.setCustomValidity("");
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN_KEY, input.value.trim());
      form.reset();
      form.hidden = true;
      tokenPrompt = null;
      resolve();
    };
  }));
}

/** Return the JSON answer of `/v1/${route}`: to a POST of the [name, value] pairs `fields`, or else to a GET. */
export async function callService(route, fields) {
  const body = fields && new FormData();
  for (const [name, value] of fields ?? []) body.append(name, value);
  for (let retryCount = 0; ; ) {
    const token = sessionStorage.getItem(TOKEN_KEY);
    const request = { method: body ? "POST" : "GET", body, headers: token ? { Authorization: `Bearer ${token}` } : {} };
    const response = await fetch(`v1/${route}`, request).catch(() => {
      throw new UserError("The service cannot be reached. Check that pyframe serve is still running.");
    });
    if (response.ok) return response.json();
    if (response.status === 401) {
      await promptForToken();
    } else if (response.status === 429 && retryCount++ < MAX_RETRY_COUNT) {
      await new Promise((resolve) => setTimeout(resolve, 1000 * response.headers.get("Retry-After")));
    } else {
      const { detail } = await response.json().catch(() => ({ detail: `HTTP status ${response.status}` }));
      throw new UserError(`That could not be checked: ${detail}`);
    }
  }
}

storeTokenFromAddress();
