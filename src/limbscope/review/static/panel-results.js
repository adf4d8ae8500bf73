// The Muscle and Points tabs: run a job, read this frame's numbers, and correct them.

import {
  button,
  count,
  dialog,
  field,
  fill,
  fixed,
  h,
  hint,
  icon,
  iconButton,
  notice,
  readings,
  section,
  select,
  toast,
} from "./dom.js";
import { COLOURS } from "./drawing.js";
import { LINES, measuresOf } from "./figures.js";
import { pickScale } from "./panel-scan.js";
import { isMusclePoint } from "./recording.js";

const METHODS = [
  ["auto", "Automatic"],
  ["distortion", "Distortion"],
  ["tracking", "Tracking"],
  ["detection", "Detection"],
];
const MUSCLES = [
  ["1", "Uppermost"],
  ["2", "Second"],
  ["1,2", "Upper two"],
  ["3", "Third"],
  ["all", "All"],
];
const TARGETS = [
  ["auto", "Automatic"],
  ["bone", "Bone"],
  ["tissue", "Tissue"],
];

/**
 * The button that starts a job, when it is needed, and all that is wrong with its result.
 * @param {Page} page @param {Job} job
 */
function standing(page, job, verb, ready) {
  const { recording } = page;
  const { stamp, current, error, saveError, unlike, savedScale } = recording.state.jobs[job];
  const busy = Boolean(recording.state.work?.title);
  const keepScale = () => recording.edit("settings", { mm_per_px: savedScale });
  const foreign = `The saved result was made with ${unlike.join(", ")}. Corrections are saved, but do not replace it by themselves.`;
  const replace = () => recording.ask(`replace/${job}`);
  return [
    error && notice("bad", error),
    saveError && notice("bad", `Your edits are saved, but the result's table is not: ${saveError}`),
    unlike.length > 0 &&
      notice(
        "warn",
        foreign,
        savedScale &&
          button(`Use its ${[...new Set(savedScale)].join(" × ")} mm/px`, keepScale, {
            style: "small",
          }),
        ready && button("Replace it", replace, { style: "small", disabled: busy }),
      ),
    stamp &&
      !current &&
      !busy &&
      !error &&
      notice("warn", "The result is out of date: labels or settings have changed."),
    ready &&
      !current &&
      (!stamp || !busy) &&
      button(verb, () => recording.ask(`run/${job}`), { style: "primary", disabled: busy }),
  ];
}

/**
 * This frame's numbers and flags. The element's `show` takes the frame.
 * @param {Page} page
 */
function thisFrame(page) {
  const { series, recording, job } = page;
  if (!series) return null;
  const [numbers, verdict] = [h("div"), h("div.verdicts")];
  const show = (frame) => {
    fill(
      numbers,
      readings(
        measuresOf(series).map(({ title, unit, digits, values }) => [
          title,
          fixed(values[frame], digits),
          unit,
        ]),
      ),
    );
    const codes = series.flags[frame].split("+").filter(Boolean);
    const { meanings = {} } = recording.results[job];
    const flagged = (code) =>
      h(
        "div.verdict.doubt",
        null,
        icon("doubtful", COLOURS.doubtful),
        h("span", null, h("b", null, `${code}: `), meanings[code]),
      );
    const sound = `No flag  ·  confidence ${fixed(series.columns.confidence[frame], 2)}`;
    fill(
      verdict,
      codes.length
        ? codes.map(flagged)
        : h("div.verdict", null, icon("check", COLOURS.label), sound),
    );
  };
  const element = section("This frame", numbers, verdict);
  element.style.opacity = recording.state.jobs[job].current ? "1" : "0.5";
  return Object.assign(element, { show });
}

/** @param {Page} page */
function notes(page, job) {
  const said = page.recording.results[job].notes ?? [];
  return (
    said.length > 0 &&
    section(
      "Notes",
      said.map((text) => hint(text)),
    )
  );
}

/** @param {Page} page */
function frameButtons(page, frames) {
  return h(
    "div.row.wrap",
    null,
    frames.map((frame) =>
      button(`${frame}`, () => page.player.go(frame), {
        style: "small",
        "aria-label": `Go to frame ${frame}`,
      }),
    ),
  );
}

/** @param {Page} page */
export function musclePanel(page) {
  const { recording, chosen, overlay, player } = page;
  const { options, stamp } = recording.state.jobs.muscle;
  const run = (changes) => recording.ask("run/muscle", changes);
  if (!recording.files.spacing && !stamp) {
    return section(
      "Muscle architecture",
      hint("Fascicle length, pennation and thickness need the picture's scale."),
      button([icon("ruler"), "Click two depth marks"], () => pickScale(page), { style: "primary" }),
    );
  }
  const figureOf = (name, frame) =>
    overlay.figures(frame).find((one) => one.name === name && one.muscle === chosen.muscle);
  const rows = Object.entries(LINES).map(([name, title]) => {
    const along = name === "fascicle" ? "a fascicle" : `the ${name} aponeurosis's inner edge`;
    const draw = () => {
      page.choose({ line: name });
      const put = (handles) =>
        overlay.put(
          { ...figureOf(name, player.frame), name, muscle: chosen.muscle, handles },
          player.frame,
        );
      page.pick([`Click on ${along}`, "Click far along the same line"], put);
    };
    const whose = h("small");
    const drop = () => recording.dropLabels(figureOf(name, player.frame)?.labels ?? []);
    const remove = iconButton("bin", `Delete your ${name} line on this frame`, drop, {
      style: "small",
    });
    const element = h(
      `div.item.${chosen.line === name ? "chosen" : ""}`,
      null,
      button([h("span", null, title), whose], () => page.choose({ line: name }), { style: "name" }),
      button("Draw", draw, { style: "small", "aria-label": `Draw the ${name} line` }),
      remove,
    );
    const show = (frame) => {
      const figure = figureOf(name, frame);
      fill(whose, { label: "yours", tracked: "tracked", doubtful: "doubtful" }[figure?.kind]);
      remove.disabled = !figure?.labels.length;
    };
    return Object.assign(element, { show });
  });
  const now = thisFrame(page);
  page.onframe = (frame) => [now, ...rows].forEach((part) => part?.show(frame));
  const state = standing(
    page,
    "muscle",
    stamp ? "Measure again" : "Measure the muscle",
    true,
  ).filter(Boolean);
  const clicked = recording.files.labels.filter(
    ({ point, muscle }) => point.toLowerCase() === "inside" && muscle === chosen.muscle,
  );
  const chooseMuscle = () =>
    page.pick(["Click anywhere in the muscle that you want"], ([at]) => {
      const { frame, point } = clicked[0] ?? { frame: player.frame, point: "inside" };
      return recording.putLabels([{ frame, point, muscle: chosen.muscle, at }]);
    });
  const numbered = page.muscles.map((number) => [number, `Muscle ${number}`]);
  return [
    state.length > 0 && section("", state),
    now,
    section(
      "Wrong muscle?",
      button("Click inside the right one", chooseMuscle, { style: "small" }),
      clicked.length > 0 &&
        button("Forget that click", () => recording.dropLabels(clicked), { style: "small" }),
    ),
    section(
      "Correct a line",
      numbered.length > 1 &&
        field(
          "Working on",
          select(numbered, chosen.muscle, (number) => page.choose({ muscle: +number })),
        ),
      h("div.items", null, rows),
      hint("Drag a line or one of its handles, or draw it with two clicks. Nearby frames follow."),
      page.series &&
        !page.series.edges && [
          hint("A saved table holds only a straight chord for each aponeurosis."),
          button("Measure again to see the curves", () => run({}), {
            style: "small",
            disabled: !recording.files.spacing,
          }),
        ],
    ),
    section(
      "Options",
      field(
        "Muscles",
        select(MUSCLES, String(options.muscles), (muscles) => run({ muscles })),
      ),
      field(
        "Method",
        select(METHODS, options.method, (method) => run({ method })),
      ),
    ),
    notes(page, "muscle"),
  ];
}

/** @param {Page} page */
export function landmarkPanel(page) {
  const { recording, chosen, actions, series } = page;
  const byPoint = Map.groupBy(recording.files.labels, (label) => label.point);
  const names = page.pointNames();
  const row = (name) => {
    const labels = byPoint.get(name) ?? [];
    const remove = async () => {
      page.unplaced.delete(name);
      if (labels.length) await recording.dropLabels(labels);
      page.show();
    };
    const sure = () => {
      const words = h(
        "p",
        null,
        `Its ${count(labels.length, "label")} will go from ${recording.files.savedIn[0]}.`,
      );
      dialog(`Delete ${name}?`, words, { submit: "Delete", onsubmit: () => void remove() });
    };
    const content = [
      h("span", null, name),
      h("small", null, page.unplaced.has(name) ? "click to place" : count(labels.length, "label")),
    ];
    return h(
      `div.item.${name === chosen.point ? "chosen" : ""}`,
      null,
      button(content, () => page.choose({ point: name }), { style: "name" }),
      iconButton("bin", `Delete ${name} and all its labels`, labels.length > 1 ? sure : remove, {
        style: "small",
      }),
    );
  };
  const name = h("input.grow", {
    placeholder: "Name, such as tibia",
    maxLength: 200,
    required: true,
    "aria-label": "New point's name",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    name.blur();
    if (isMusclePoint(name.value.trim()))
      toast("That name is kept for the muscle's lines. Choose another.", "bad");
    else if (name.value.trim()) page.addPoint(name.value.trim());
  };
  const remove = button("Delete label", actions.remove);
  const now = thisFrame(page);
  page.onframe = (frame) => {
    now?.show(frame);
    remove.disabled = !recording.labelsOn(frame).some(({ point }) => point === chosen.point);
  };
  const labelled = names.some((one) => byPoint.has(one));
  const state = standing(page, "landmark", "Track the points", labelled).filter(Boolean);
  const { tracker, reason, next_clicks: nextClicks = [] } = series?.about ?? {};
  const { target } = recording.state.jobs.landmark.options;
  return [
    state.length > 0 && section("", state),
    now,
    section(
      "Points",
      names.length > 0 && h("div.items", null, names.map(row)),
      h("form.row", { onsubmit }, name, h("button", null, icon("plus"), "Add")),
      hint(
        labelled
          ? "Click or drag to correct the chosen point. The track passes through every label."
          : "Name a point, then click it on the picture. It is tracked through the whole recording.",
      ),
      labelled &&
        h(
          "div.row.even",
          null,
          button(["Not visible", h("kbd", null, "V")], actions.notVisible),
          remove,
        ),
    ),
    nextClicks.length > 0 && section("Best frames to click", frameButtons(page, nextClicks)),
    labelled &&
      section(
        "Options",
        field(
          "Tracker",
          select(TARGETS, target, (choice) => recording.ask("run/landmark", { target: choice })),
        ),
        tracker && hint(`By the ${tracker} tracker: ${reason}.`),
      ),
    notes(page, "landmark"),
  ];
}
