// Who is signed in. A tab keeps the token that its pages were drawn with, and never takes another from storage.

/** The REST API's path. */
export const base = new URL("../../api", import.meta.url).pathname;

// Two stages of one API share an origin, and so its storage.
const tokenKey = `stepwell.token:${base}`;

/** Where a tab keeps a write whose outcome is unknown. It ends with the sign-in. */
export const unsettledKey = `stepwell.unsettled:${base}`;

const stored = () => sessionStorage.getItem(tokenKey) ?? localStorage.getItem(tokenKey);
const tabs = new BroadcastChannel(tokenKey);
let token = stored();
let ending = new AbortController();

/** Returns this tab to the form. */
function leave() {
  token = null;
  sessionStorage.removeItem(tokenKey);
  sessionStorage.removeItem(unsettledKey);
  ending.abort();
  ending = new AbortController();
  dispatchEvent(new Event("signout"));
}

tabs.addEventListener("message", ({ data }) => token && data !== token && leave());

/** @param {string | null} next Tabs that have any other token are signed out. */
function announce(next) {
  if (localStorage.getItem(tokenKey) !== next) localStorage.removeItem(tokenKey);
  tabs.postMessage(next);
}

export const session = {
  dev: document.documentElement.dataset.dev === "true",
  token: () => token,
  /** What a request is made with. Its signal aborts when the sign-in ends. */
  current() {
    const held = { token, signal: ending.signal };
    // A tab that slept may have missed the message.
    if (token && token !== stored()) leave();
    return held;
  },
  /**
   * @param {string} accepted A token that the hub has accepted.
   * @param {boolean} remember
   */
  start(accepted, remember) {
    token = accepted;
    (remember ? localStorage : sessionStorage).setItem(tokenKey, accepted);
    announce(accepted);
  },
  end() {
    announce(null);
    leave();
  },
};
