// One press does one thing, even if the page changes before a double click's second half.

import { h } from "./dom.js";

const doubleClickMs = 500;

// It lies where a button or link was clicked, over whatever is drawn there next.
const shield = h("div", { class: "shield", mousedown: (event) => event.preventDefault() });
let timer = 0;
/** @type {symbol | undefined} */
let underWay;

/** Whether a form is being sent or a page drawn. */
export const busy = () => underWay !== undefined;

function lowerShieldSoon() {
  clearTimeout(timer);
  timer = window.setTimeout(() => busy() || shield.remove(), doubleClickMs);
}

addEventListener("click", ({ target, detail, clientX, clientY }) => {
  // The keyboard's clicks have no detail.
  if (!detail || !(target instanceof Element && target.closest("a, button"))) return;
  shield.style.translate = `${clientX}px ${clientY}px`;
  document.body.append(shield);
  lowerShieldSoon();
}, { capture: true });

/**
 * Keeps the console busy until work ends. Later work takes over, as when a form leads to another page.
 * @param {() => Promise<void>} work
 */
export async function occupy(work) {
  const mine = (underWay = Symbol());
  document.body.classList.add("occupied");
  try {
    await work();
  } finally {
    if (underWay === mine) {
      underWay = undefined;
      document.body.classList.remove("occupied");
      lowerShieldSoon();
    }
  }
}
