// The list of files, and the page of the one that the address names.

import { get, news } from "./api.js";
import { button, count, fill, h } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { RecordingPage } from "./recording-page.js";

const STATES = {
  new: "Not measured",
  labelled: "Labelled",
  working: "Working",
  measured: "Measured",
  changed: "Out of date",
  failed: "Failed",
};
const LIST_EVERY_MS = 3000;
const FILTER_FROM = 10;

const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const filter = /** @type {HTMLInputElement} */ (byId("filter"));
/** @type {Catalogue} */
const catalogue = await get("api/catalogue");
const entries = ["recordings", "models"].flatMap((kind) =>
  catalogue[kind].map((name, number) => {
    const standing = h("small", null, kind === "models" && "Shape model");
    const link = h(
      "a.file",
      { href: `#${kind}/${number}`, title: name },
      h("b", null, name),
      standing,
    );
    return { kind, number, name, link, standing };
  }),
);
/** @type {RecordingPage | import("./model-page.js").ModelPage | null} */
let page = null;
let opened = { entry: entries[0] };

function percent(share) {
  return share > 0 && share < 0.01 ? "<1%" : `${Math.floor(100 * share)}%`;
}

async function updateList() {
  const standings = await get("api/standings").catch(() => []);
  standings.forEach(({ state, flagged }, number) => {
    const entry = entries[number];
    if (entry.shown === (entry.shown = `${state} ${flagged}`)) return;
    const share =
      flagged !== null &&
      h(`span.share.${flagged ? "some" : ""}`, null, `${percent(flagged)} flagged`);
    fill(entry.standing, h(`i.${state}`), STATES[state], share);
  });
  const done = standings.filter(({ state }) => state === "measured").length;
  if (standings.length)
    fill(byId("tally"), `${done} of ${count(standings.length, "recording")} measured`);
}

async function open() {
  const entry = entries.find(({ link }) => link.hash === location.hash) ?? entries[0];
  const visit = (opened = { entry });
  for (const { link } of entries) link.ariaCurrent = link === entry.link ? "page" : null;
  entry.link.scrollIntoView({ block: "nearest" });
  document.title = `${entry.name} · limbscope`;
  page?.close();
  page = null;
  fill(byId("page"), h("div.message", null, `Opening ${entry.name}…`));
  try {
    const Page =
      entry.kind === "models" ? (await import("./model-page.js")).ModelPage : RecordingPage;
    const loaded = await Page.load(`api/${entry.kind}/${entry.number}`);
    if (visit === opened) page = new Page(byId("page"), entry.name, loaded);
  } catch (error) {
    const words = [h("h2", null, `${entry.name} cannot be opened`), h("p", null, error.message)];
    if (visit === opened)
      fill(byId("page"), h("div.message", null, words, button("Try again", open)));
  }
}

function openNeighbour(step) {
  const listed = entries.filter((entry) => !entry.link.hidden || entry === opened.entry);
  listed[listed.indexOf(opened.entry) + step]?.link.click();
}

fill(byId("folder"), catalogue.title);
byId("files").append(...entries.map(({ link }) => link));
filter.hidden = entries.length < FILTER_FROM;
filter.oninput = () => {
  for (const { name, link } of entries)
    link.hidden = !name.toLowerCase().includes(filter.value.toLowerCase());
};
listenForKeys(() => ({
  nextFile: () => openNeighbour(1),
  previousFile: () => openNeighbour(-1),
  ...page?.actions,
}));
addEventListener("hashchange", open);
news.addEventListener("changed", updateList);
await open();
for (;;) {
  await updateList();
  await new Promise((wake) => setTimeout(wake, LIST_EVERY_MS));
}
