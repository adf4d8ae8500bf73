// The Scan tab: the scale, the frame rate, where to look, and how the probe sat.

import { button, field, h, hint, icon, notice, section, select, toast } from "./dom.js";

const FACES = ["anterior", "posterior", "medial", "lateral", "distal"];
const choices = (words) => [
  ["", "Not stated"],
  ...words.map((word) => [word, word[0].toUpperCase() + word.slice(1)]),
];
const MARKERS = [
  ...choices([...FACES, "proximal"]),
  ["left", "Wearer's left"],
  ["right", "Wearer's right"],
];
const PROBE_AT = [
  ["", "Not stated"],
  ["false", "The top"],
  ["true", "The bottom"],
];
const NO_SCALE = "This file states no pixel size. Lengths in mm need one.";
const PANELS_DIFFER = "Its panels differ in scale. Draw a region on one, to use that panel's.";

/**
 * The length is asked for above the picture, which stays in view for its numbers to be read.
 * @param {Page} page
 */
export function pickScale(page) {
  const askLength = ([first, second]) =>
    new Promise((done) => {
      const length = h("input", {
        type: "number",
        step: "any",
        min: 0.001,
        required: true,
        "aria-label": "Length",
      });
      const unit = h(
        "select",
        { "aria-label": "Unit" },
        new Option("mm", "1"),
        new Option("cm", "10"),
      );
      const onsubmit = (event) => {
        event.preventDefault();
        done(
          page.recording.edit("scale", {
            first,
            second,
            length_mm: length.valueAsNumber * +unit.value,
          }),
        );
      };
      const onkeydown = ({ key }) => {
        if (key === "Escape") done(null);
      };
      const buttons = [h("button.primary", null, "Set the scale"), button("Cancel", done)];
      page.ask(
        h("form.row", { onsubmit, onkeydown }, "The marks are", length, unit, "apart", buttons),
      );
      length.focus();
    });
  page.pick(["Click a depth mark", "Click another depth mark, far from the first"], askLength);
}

/** A field of positive numbers. `save` gets them, or none where the field was emptied. */
function numbersField(values, save, more) {
  const onchange = ({ target }) => {
    const numbers = target.value
      .replaceAll(",", ".")
      .split(/[\s×x]+/)
      .filter(Boolean)
      .map(Number);
    target.blur();
    if (numbers.every((number) => number > 0))
      save(numbers.length > 1 ? numbers : (numbers[0] ?? null));
    else toast(`“${target.value}” is not a number above zero.`, "bad");
  };
  const value = [...new Set(values ?? [])].map((number) => +number.toPrecision(6)).join(" × ");
  return h("input", { value, inputMode: "decimal", onchange, ...more });
}

/** @param {Page} page */
export function scanPanel(page) {
  const { files } = page.recording;
  const { settings } = files;
  const set = (key) => (value) =>
    page.recording.edit("settings", { [key]: value === "" ? null : value });
  const source = (text) =>
    text && hint(`From ${text === "given" ? "an option or the study" : text}.`);
  const drawn = (title, key, there, draw) =>
    h(
      "div.field",
      null,
      title,
      h(
        "div.row.even",
        null,
        button(there ? "Redraw" : "Draw", draw, {
          "aria-label": `Draw the ${title.toLowerCase()}`,
        }),
        there &&
          button("Clear", () => set(key)(null), {
            "aria-label": `Clear the ${title.toLowerCase()}`,
          }),
      ),
    );
  const region = ([a, b]) => {
    const edges = (pick) => [0, 1].map((axis) => Math.round(pick(a[axis], b[axis]) + 0.5));
    return set("region")([...edges(Math.min), ...edges(Math.max)]);
  };
  const wall = ["Click on the socket's inner wall", "Click further along the wall"];
  const rate =
    files.times && files.frames > 1
      ? ((files.frames - 1) / files.times[files.frames - 1]).toFixed(2)
      : "Unknown";
  return [
    section(
      "Scale",
      files.warnings.map((text) => notice("warn", text)),
      !files.spacing && notice("warn", files.panels > 1 ? PANELS_DIFFER : NO_SCALE),
      button([icon("ruler"), "Click two depth marks"], () => pickScale(page), {
        style: files.spacing ? "" : "primary",
      }),
      field(
        "Pixel size (mm)",
        numbersField(files.spacing, set("mm_per_px"), {
          placeholder: "or type it",
          title: "One number, or width × height",
        }),
      ),
      source(files.spacingSource),
    ),
    files.frames > 1 &&
      section(
        "Time",
        field(
          "Frames a second",
          numbersField(settings.fps && [settings.fps], set("fps"), { placeholder: rate }),
        ),
        source(files.timesSource),
      ),
    section(
      "On the picture",
      drawn("Region", "region", files.region, () =>
        page.pick(["Click one corner", "Click the opposite corner"], region, { box: true }),
      ),
      drawn("Socket wall", "socket_edge_px", settings.socket_edge_px, () =>
        page.pick(wall, set("socket_edge_px"), { more: true }),
      ),
    ),
    section(
      "Anatomical axes, for points",
      field("Leg", select(choices(["left", "right"]), settings.side ?? "", set("side"))),
      field("Probe on the face", select(choices(FACES), settings.probe ?? "", set("probe"))),
      field("Right edge points", select(MARKERS, settings.marker ?? "", set("marker"))),
      field(
        "Skin is at",
        select(PROBE_AT, `${settings.upside_down ?? ""}`, (text) =>
          set("upside_down")(text && text === "true"),
        ),
      ),
      hint(`Saved in ${files.savedIn[2]}.`),
    ),
  ];
}
