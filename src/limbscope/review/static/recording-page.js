// The page of one recording: it lays out the parts, and holds what the user has chosen.

import { download, get } from "./api.js";
import {
  button,
  count,
  dialog,
  fill,
  h,
  icon,
  iconButton,
  notice,
  section,
  select,
  toast,
} from "./dom.js";
import { COLOURS } from "./drawing.js";
import { Header } from "./header.js";
import { Overlay } from "./overlay.js";
import { landmarkPanel, musclePanel } from "./panel-results.js";
import { scanPanel } from "./panel-scan.js";
import { stepsPanel } from "./panel-steps.js";
import { Player } from "./player.js";
import { isMusclePoint, JOBS, Recording } from "./recording.js";
import { SidePanel } from "./side-panel.js";
import { Traces } from "./traces.js";
import { Viewport } from "./viewport.js";

const TABS = { scan: "Scan", muscle: "Muscle", landmark: "Points", steps: "Steps" };
const PANELS = { scan: scanPanel, muscle: musclePanel, landmark: landmarkPanel, steps: stepsPanel };
const SPEEDS = [0.1, 0.25, 0.5, 1, 2].map((speed) => [speed, `${speed}×`]);
const DOWNLOADS = {
  table: ["Table", "A row a frame, as CSV"],
  figures: ["Tables and figures", "The report, and the mean step if steps are marked, as ZIP"],
  video: ["Overlay video", "The result drawn on every frame, as MP4"],
};
/** Someone who works through a folder is likely to do the same job on each recording. */
let lastTab = null;

const key = (kind, text) => h("span", null, icon(kind, COLOURS[kind]), text);

export class RecordingPage {
  /**
   * @type {{ muscle: number, line: string | null, point: string | null, signal: string | null }}
   */
  chosen = { muscle: 1, line: null, point: null, signal: null };
  /** @type {Set<string>} The names of points that have no label yet. */
  unplaced = new Set();
  /** @type {Picking | null} A row of clicks that is being asked for: see `pick`. */
  picking = null;
  /**
   * What the open panel does when another frame is shown.
   * @type {(frame: number) => void}
   */
  onframe = () => {};
  prompt = h("div.float.prompt");
  cursor = h("div.float.cursor");
  legend = h(
    "div.float.legend",
    null,
    key("label", "Yours"),
    key("tracked", "Tracked"),
    key("doubtful", "Doubtful"),
  );
  work = h("div.float.work", { hidden: true });
  doing = h("span");
  bar = h("progress", { "aria-label": "Progress" });
  hide = iconButton("eye", "Hide the overlay (H)", () => this.actions.hide(), {
    "aria-pressed": false,
  });
  play = iconButton("play", "Play or pause (Space)", () => this.actions.play());
  frameField = h("input", { type: "number", min: 0, value: 0 });
  place = h("span.place");

  static async load(address) {
    return { address, state: await get(`${address}/state`) };
  }

  constructor(root, name, loaded) {
    this.recording = new Recording(loaded.address, loaded.state);
    this.player = new Player(this.recording, () => this.#showFrame());
    this.overlay = new Overlay(this);
    this.viewport = new Viewport(this.overlay);
    this.traces = new Traces(this);
    this.actions = this.#actions();
    this.header = new Header(name, this.actions);
    const { labels, spacing, job } = this.recording.files;
    const landmarks = labels.some(({ point }) => !isMusclePoint(point)) || lastTab === "landmark";
    /** @type {Job} */
    this.job = job ?? (landmarks ? "landmark" : "muscle");
    this.tab = spacing || this.job === "landmark" ? this.job : "scan";
    if (lastTab === "steps") this.tab = lastTab;
    this.side = new SidePanel(TABS, (tab) => this.openTab(tab));
    const below = this.player.last > 0 && [this.#transport(), this.traces.canvas];
    fill(root, this.header.element, h("div.stage", null, this.#viewer(), below), this.side.element);
    this.recording.addEventListener("change", () => this.show());
    this.recording.addEventListener("work", () => this.#showWork());
    this.show();
  }

  close() {
    this.recording.close();
    this.player.close();
  }

  /** The chosen muscle's or point's part of the result. */
  get series() {
    const name = this.job === "muscle" ? this.chosen.muscle : this.chosen.point;
    return this.recording.results[this.job].series.find((one) => one.name === name);
  }

  /** The numbers of the muscles that are asked for, or of all that were found. */
  get muscles() {
    const { muscles } = this.recording.state.jobs.muscle.options;
    const found = this.recording.results.muscle.series.map(({ name }) => name);
    return muscles === "all" ? [...new Set([1, ...found])] : muscles;
  }

  pointNames() {
    const labelled = this.recording.files.labels
      .map(({ point }) => point)
      .filter((name) => !isMusclePoint(name));
    for (const name of labelled) this.unplaced.delete(name);
    return [
      ...new Set([
        ...labelled,
        ...this.recording.results.landmark.series.map(({ name }) => name),
        ...this.unplaced,
      ]),
    ];
  }

  labelledFrames() {
    const own = ({ point, muscle }) =>
      this.job === "muscle"
        ? isMusclePoint(point) && muscle === this.chosen.muscle
        : point === this.chosen.point;
    return [...new Set(this.recording.files.labels.filter(own).map(({ frame }) => frame))].sort(
      (a, b) => a - b,
    );
  }

  choose(choices) {
    Object.assign(this.chosen, choices);
    this.show();
  }

  openTab(tab) {
    lastTab = this.tab = tab;
    if (JOBS.includes(tab)) this.job = tab;
    this.picking = null;
    this.show();
  }

  addPoint(name) {
    this.unplaced.add(name);
    this.choose({ point: name });
  }

  /**
   * Ask for a click for each of `prompts`, and give them to `done`. With `more`, the last prompt
   * goes on until Enter. `box` draws a rectangle between the two clicks.
   */
  pick(prompts, done, options = {}) {
    this.picking = { prompts, done, points: [], open: true, ...options };
    this.show();
  }

  /** Put a question in the prompt's place, for as long as the clicks' `done` takes. */
  ask(element) {
    if (this.picking) this.picking.question = element;
    this.#showPrompt();
  }

  pickPoint(at) {
    if (!this.picking?.open) return;
    const { points, prompts, more } = this.picking;
    points.push(at.map((value) => Math.round(100 * value) / 100));
    if (points.length === prompts.length && !more) this.actions.finish();
    else this.show();
  }

  show() {
    const { recording, chosen } = this;
    const { files, state, results } = recording;
    const names = this.pointNames();
    if (!names.some((name) => name === chosen.point)) chosen.point = names[0] ?? null;
    if (!this.muscles.includes(chosen.muscle)) chosen.muscle = this.muscles[0];
    const facts = [
      `${files.width} × ${files.height}`,
      count(files.frames, "frame"),
      files.frames > 1 &&
        files.times &&
        `${((files.frames - 1) / files.times[files.frames - 1]).toFixed(1)} fps`,
      files.spacing
        ? `${[...new Set(files.spacing.map((mm) => +mm.toPrecision(4)))].join(" × ")} mm/px`
        : "no scale",
    ];
    this.header.show({ ...state, facts, downloadable: JOBS.some((job) => results[job].stamp) });
    this.side.show(this.tab, () => this.#panel());
    this.legend.hidden = !results[this.job].stamp && !files.labels.length;
    this.#showPrompt();
    this.traces.draw();
    this.viewport.draw();
  }

  /** Called once a frame is on the canvas, so that the numbers beside it are never another's. */
  onPainted() {
    this.viewport.canvas.dataset.frame = `${this.player.frame}`;
    this.onframe(this.player.frame);
  }

  #panel() {
    const { problem } = this.recording;
    this.onframe = () => {};
    const panel = PANELS[this.tab](this);
    this.onframe(this.player.frame);
    return [problem && section("", notice("bad", problem)), panel];
  }

  #showPrompt() {
    const { picking, actions } = this;
    if (!picking?.open)
      return picking?.question?.isConnected || fill(this.prompt, picking?.question);
    const { prompts, points, more } = picking;
    const done =
      more &&
      button("Done", actions.finish, {
        style: "small.primary",
        disabled: points.length < prompts.length,
      });
    fill(
      this.prompt,
      prompts[points.length] ?? prompts.at(-1),
      done,
      button("Cancel", actions.cancel, { style: "small" }),
    );
  }

  #showFrame() {
    const { frame, last, playing } = this.player;
    this.viewport.draw();
    if (!last) return;
    const { times } = this.recording.files;
    if (this.frameField !== document.activeElement) this.frameField.valueAsNumber = frame;
    fill(this.place, `of ${last}`, times && `  ·  ${times[frame].toFixed(3)} s`);
    if (this.play.ariaPressed !== `${playing}`) fill(this.play, icon(playing ? "pause" : "play"));
    this.play.ariaPressed = `${playing}`;
    this.traces.moveCursor();
  }

  #showWork() {
    const { title, stage, done = 0, total } = this.recording.state.work ?? {};
    this.work.hidden = !title;
    fill(this.doing, title, stage && stage !== title && `: ${stage.toLowerCase()}`);
    this.bar.value = total ? done / total : 0;
  }

  #viewer() {
    const { actions } = this;

    const stop = button("Stop", () => this.recording.ask("stop"), { style: "small" });
    fill(this.work, this.doing, this.bar, stop);

    const zoom = [
      iconButton("plus", "Zoom in (+)", actions.zoomIn),
      iconButton("minus", "Zoom out (-)", actions.zoomOut),
      iconButton("fit", "Fit the picture (0)", actions.zoomToFit),
    ];

    return h(
      "div.viewer",
      null,
      this.viewport.canvas,
      this.legend,
      h("div.rail", null, zoom, this.hide),
      this.cursor,
      this.prompt,
      this.work,
    );
  }

  #transport() {
    const { actions, player } = this;
    const onchange = ({ target }) => {
      if (target.value) player.go(Math.round(target.valueAsNumber));
      target.blur();
    };
    Object.assign(this.frameField, { max: player.last, onchange });
    return h(
      "div.transport",
      null,
      iconButton("first", "First frame (Home)", actions.first),
      iconButton("back", "Previous frame (←)", actions.previous),
      this.play,
      iconButton("forward", "Next frame (→)", actions.next),
      iconButton("last", "Last frame (End)", actions.last),
      h("label", null, "Frame", this.frameField),
      this.place,
      h(
        "div.row",
        null,
        select(SPEEDS, 1, (speed) => (player.speed = +speed), { "aria-label": "Speed" }),
        button(
          [icon("doubtful", COLOURS.doubtful), "Next doubtful", h("kbd", null, "D")],
          actions.nextDoubt,
        ),
      ),
    );
  }

  #actions() {
    const { player, recording, viewport, overlay } = this;
    const jump = (frames, way, none) => {
      const next =
        way > 0
          ? frames.find((frame) => frame > player.meant)
          : frames.findLast((frame) => frame < player.meant);
      if (frames.length) player.go(next ?? frames.at(way > 0 ? 0 : -1));
      else toast(none);
    };
    const doubt = (way) => () => {
      const { series } = recording.results[this.job];
      // A person's own "not visible" is a flag, but no doubt.
      const doubtful = (frame) =>
        series.some(({ flags }) => flags[frame] && flags[frame] !== "not_visible");
      const starts = [...recording.clock.keys()].filter(
        (frame) => doubtful(frame) && !doubtful(frame - 1),
      );
      jump(starts, way, series.length ? "No frame is doubtful." : "There is no result yet.");
      const flagged = series.filter(({ flags }) => flags[player.meant]);
      if (!flagged.length || flagged.some((one) => one === this.series)) return;
      this.choose({ [this.job === "muscle" ? "muscle" : "point"]: flagged[0].name });
    };
    const label = (way) => () => jump(this.labelledFrames(), way, "No frame is labelled.");
    const step = (way) => async () => {
      const frame = (await recording.edit(`history/${way}`))?.frame;
      if (Number.isInteger(frame)) player.go(frame);
    };
    const mark = (kind) => () => {
      if (this.tab !== "steps") this.openTab("steps");
      recording.edit("events", { kind, frame: player.meant, present: true });
    };
    return {
      previous: () => player.step(-1),
      next: () => player.step(1),
      backTen: () => player.step(-10),
      onTen: () => player.step(10),
      first: () => player.go(0),
      last: () => player.go(player.last),
      play: () => player.toggle(),
      nextDoubt: doubt(1),
      previousDoubt: doubt(-1),
      nextLabel: label(1),
      previousLabel: label(-1),
      zoomIn: () => viewport.zoom(1.5),
      zoomOut: () => viewport.zoom(1 / 1.5),
      zoomToFit: () => viewport.fit(),
      hide: () => {
        overlay.hidden = !overlay.hidden;
        this.hide.ariaPressed = `${overlay.hidden}`;
        viewport.draw();
      },
      undo: step("undo"),
      redo: step("redo"),
      start: mark("start"),
      middle: mark("middle"),
      end: mark("end"),
      remove: () => this.#remove(),
      notVisible: () => {
        if (this.tab !== "landmark" || !this.chosen.point)
          return toast("Choose a point first, under Points.");
        const old = overlay.figures(player.meant).find((figure) => overlay.isChosen(figure));
        overlay.put({ ...old, name: this.chosen.point, handles: [null] }, player.meant);
      },
      finish: async () => {
        const { picking } = this;
        if (!picking?.open || picking.points.length < picking.prompts.length) return;
        picking.open = false;
        this.show();
        await picking.done(picking.points);
        if (this.picking === picking) this.actions.cancel();
      },
      cancel: () => {
        viewport.cancel();
        this.picking = null;
        this.show();
      },
      download: () => this.#offerDownloads(),
    };
  }

  #remove() {
    const [{ recording, overlay }, frame] = [this, this.player.meant];
    if (this.tab === "steps") {
      const event = recording.files.events.findLast((one) => one.frame === frame);
      return event
        ? recording.edit("events", { ...event, present: false })
        : toast("No step is marked on this frame.");
    }
    const own =
      this.tab === this.job ? overlay.figures(frame).filter(({ labels }) => labels.length) : [];
    const lone = this.job === "muscle" && own.length === 1 && !this.chosen.line;
    const figure = lone ? own[0] : own.find((one) => overlay.isChosen(one));
    if (figure) recording.dropLabels(figure.labels);
    else toast("The chosen line or point has no label of yours on this frame.");
  }

  #offerDownloads() {
    const { recording } = this;
    const choice = (job, what) => {
      const [title, about] = DOWNLOADS[what];
      const start = () => {
        box.close();
        download(`${recording.address}/export/${job}/${what}`);
        setTimeout(() => recording.refresh(), 100);
      };
      return button([icon("download"), h("span", null, title, h("small", null, about))], start, {
        style: "choice",
      });
    };
    const offered = Object.keys(DOWNLOADS).filter((what) => what !== "video" || this.player.last);
    const groups = JOBS.filter((job) => recording.results[job].stamp).map((job) =>
      h(
        "div",
        null,
        h("h3", null, TABS[job]),
        offered.map((one) => choice(job, one)),
      ),
    );
    const box = dialog("Download", groups);
  }
}
