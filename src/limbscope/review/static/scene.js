// Bones in 3D, by plotly.js.

import { h, oncePerPaint } from "./dom.js";
import { COLOURS, extent } from "./drawing.js";

const LIGHTING = { ambient: 0.32, diffuse: 0.66, specular: 0.1, roughness: 0.6, fresnel: 0.1 };
/** In plotly's units, this is a lamp just above and to the left of the eye. */
const LAMP = { x: -18, y: 34, z: 0 };
/** From pale to dark red: it reads in grey too, and the pale end shows the shape. */
const HEAT = [
  [0, "#fdf6dc"],
  [0.35, "#fec44f"],
  [0.7, "#ec5b1a"],
  [1, "#99103a"],
];
const BONE = "#e3d9c3";
const EYE = { x: 0.72, y: 0.42, z: 0.72 };
const CLICK_SLOP = 4;
/** A landmark's dot is drawn this far above the bone, which would else hide half of it. */
const RAISED_MM = 0.5;
let loading;

export function loadPlotly() {
  return (loading ??= new Promise((onload, fail) => {
    const onerror = () =>
      fail(new Error("plotly.js is missing. Install the Python package plotly."));
    document.head.append(h("script", { src: "static/plotly.js", onload, onerror }));
  }));
}

/** Plotly reads a few HTML tags in its texts, and a name must not be taken for one. */
const plain = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/**
 * Split flat triples into three named arrays.
 * @param {{ from(size: ArrayLike<unknown>, value: (_, i: number) => number): Iterable<number> }} Kind
 */
function columns(flat, names, Kind = Float32Array) {
  const column = (axis) => Kind.from({ length: flat.length / 3 }, (_, i) => flat[3 * i + axis]);
  return Object.fromEntries([...names].map((name, axis) => [name, column(axis)]));
}

/** The outward direction of a triangle. */
export function normalOf(vertices, corners) {
  const [u, v] = [1, 2].map((i) =>
    [0, 1, 2].map((axis) => vertices[3 * corners[i] + axis] - vertices[3 * corners[0] + axis]),
  );
  return [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]];
}

export function surface({ vertices, faces }, more = {}) {
  const shape = { ...columns(vertices, "xyz"), ...columns(faces, "ijk", Int32Array) };
  return {
    type: "mesh3d",
    ...shape,
    color: BONE,
    lighting: LIGHTING,
    lightposition: LAMP,
    hoverinfo: "none",
    ...more,
  };
}

export function dots(flat, marker) {
  return { type: "scatter3d", mode: "markers", ...columns(flat, "xyz"), marker, hoverinfo: "skip" };
}

/** Colour a surface by a value in mm at each vertex. */
export function colouring(intensity, title) {
  const colorbar = {
    title: { text: title, side: "right" },
    thickness: 12,
    len: 0.55,
    x: 0.91,
    outlinewidth: 0,
  };
  const scale = { colorscale: HEAT, cmin: 0, cmax: extent(intensity, 0)[1] };
  // With deep shade, a low value would pass for a high one.
  const lighting = { ...LIGHTING, ambient: 0.62, diffuse: 0.4 };
  return {
    intensity,
    ...scale,
    colorbar,
    lighting,
    hoverinfo: "all",
    hovertemplate: "%{intensity:.2f} mm<extra></extra>",
  };
}

/**
 * `describe` gives what to draw: `traces`; named `points`, each `{name, at, colour, symbol}` and
 * perhaps the surface's `normal` there; and the vertices to frame, as `around`.
 * The view is kept while `subject` stays the same.
 */
export class Scene {
  element = h("div.scene");
  /** @type {Point | null} */
  #hovered = null;
  #view = {};
  #listening = false;

  constructor(describe, onpick) {
    this.draw = oncePerPaint(() => this.element.isConnected && this.#draw(describe()));
    let pressed;
    // Plotly's own click also fires when a turn begins.
    this.element.addEventListener("pointerdown", (event) => (pressed = event), true);
    const release = async (event) => {
      const still =
        pressed &&
        Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) < CLICK_SLOP;
      if (!still || event.button !== 0) return;
      // It says what is under the cursor only once it has drawn again.
      for (let paints = 0; paints < 2; paints++) await new Promise(requestAnimationFrame);
      if (this.#hovered) onpick(this.#hovered);
    };
    this.element.addEventListener("pointerup", release, true);
  }

  reset() {
    this.#view = {};
    this.draw();
  }

  close() {
    Plotly.purge(this.element);
  }

  async #draw({ traces, points, around, subject }) {
    // A cube round the bone, so that it neither stretches nor jumps as it changes.
    const limits = Object.values(columns(around, "xyz")).map((values) => extent(values, 0));
    const reach = 0.8 * Math.max(...limits.map(([low, high]) => high - low));
    const [xaxis, yaxis, zaxis] = limits.map(([low, high]) => ({
      range: [-reach, reach].map((end) => end + (low + high) / 2),
      visible: false,
      showspikes: false,
    }));
    if (this.#view.subject !== subject)
      this.#view = { subject, camera: { eye: EYE, up: { x: 0, y: 1, z: 0 } } };
    const { camera } = this.#view;
    // Names are drawn over the bone, so those on its far side are faint.
    const facing = (normal) =>
      !normal || [..."xyz"].reduce((sum, axis, i) => sum + camera.eye[axis] * normal[i], 0) > 0;
    const annotations = points.map(({ name, at: [x, y, z], colour, normal }) => ({
      ...{ x, y, z, text: plain(name), font: { color: colour, size: 12 }, bgcolor: "#0e1217" },
      ...{
        showarrow: false,
        xanchor: "left",
        xshift: 8,
        yshift: 12,
        opacity: facing(normal) ? 0.95 : 0.25,
      },
    }));
    const marker = {
      size: 7,
      color: points.map(({ colour }) => colour),
      symbol: points.map(({ symbol }) => symbol),
      opacity: 1,
      line: { color: "#0e1217", width: 1 },
    };
    const layout = {
      scene: {
        xaxis,
        yaxis,
        zaxis,
        annotations,
        camera: structuredClone(camera),
        aspectmode: "cube",
        dragmode: "orbit",
      },
      font: { color: COLOURS.muted, family: getComputedStyle(document.body).fontFamily },
      margin: { l: 0, r: 0, t: 0, b: 0 },
      paper_bgcolor: "#05070a",
      showlegend: false,
    };
    const raised = ({ at, normal }) =>
      at.map((mm, axis) => mm + (normal ? (RAISED_MM * normal[axis]) / Math.hypot(...normal) : 0));
    const marks = points.length ? [dots(points.flatMap(raised), marker)] : [];
    const plot = await Plotly.react(this.element, [...traces, ...marks], layout, {
      displayModeBar: false,
      responsive: true,
      plotGlPixelRatio: devicePixelRatio,
    });
    if (this.#listening) return;
    this.#listening = true;
    plot.on("plotly_hover", ({ points: [{ x, y, z }] }) => this.#hover([x, y, z]));
    plot.on("plotly_unhover", () => this.#hover(null));
    plot.on("plotly_relayout", (changes) => {
      this.#view.camera = changes["scene.camera"] ?? this.#view.camera;
      if (plot.layout.scene.annotations?.length) this.draw();
    });
    this.element.dataset.drawn = "true";
  }

  #hover(at) {
    this.#hovered = at;
    this.element.classList.toggle("on-bone", at !== null);
  }
}
