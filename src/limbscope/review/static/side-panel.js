// The tabs on the right. They are rebuilt on every change, but never under the user's hands.

import { button, fill, h } from "./dom.js";

const TYPING = "input:not([type]):focus, select:focus";
const CONTROLS = "button, input, select";

export class SidePanel {
  #tabs = h("div.tabs", { role: "tablist" });
  #panel = h("div.panel", { role: "tabpanel" });
  element = h("aside", null, this.#tabs, this.#panel);
  #pressed = false;
  /** @type {[string, () => unknown] | null} */
  #waiting = null;

  constructor(titles, onchoose) {
    this.buttons = Object.entries(titles).map(([name, title]) =>
      button(title, () => onchoose(name), { name, role: "tab" }),
    );
    fill(this.#tabs, this.buttons);
    const catchUp = () => setTimeout(() => this.#waiting && this.show(...this.#waiting));
    const release = () => {
      this.#pressed = false;
      catchUp();
    };
    this.#panel.addEventListener(
      "pointerdown",
      ({ target }) =>
        (this.#pressed = target instanceof Element && target.closest("button") !== null),
    );
    for (const type of ["pointerup", "pointerleave"]) this.#panel.addEventListener(type, release);
    this.#panel.addEventListener("focusout", catchUp);
  }

  /** Show what `build` gives, as soon as that takes away no press and nothing half typed. */
  show(tab, build) {
    const same = tab === this.tab;
    this.#waiting =
      same && (this.#pressed || this.#panel.querySelector(TYPING)) ? [tab, build] : null;
    if (this.#waiting) return;
    this.tab = tab;
    for (const one of this.buttons) one.ariaSelected = `${one.name === tab}`;
    const all = (selector) => [...this.#panel.querySelectorAll(selector)];
    const focused = all(CONTROLS).indexOf(document.activeElement);
    const scrolled = [this.#panel, ...all(".items")].map((list) => list.scrollTop);
    fill(this.#panel, build());
    [this.#panel, ...all(".items")].forEach((list, i) => (list.scrollTop = same ? scrolled[i] : 0));
    all(CONTROLS)[focused]?.focus({ preventScroll: true });
  }
}
