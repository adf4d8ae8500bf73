// Bones in 3D, by plotly.js.

import { h, oncePerPaint } from "./dom.js";
import { COLOURS, extent } from "./drawing.js";

const LIGHTING = { ambient: 0.45, diffuse: 0.75, specular: 0.12, roughness: 0.7, fresnel: 0.1 };
const BONE = "#e3d9c3";
const EYE = { x: 0.95, y: 0.55, z: 0.95 };
const CLICK_SLOP = 4;
let loading;

export function loadPlotly() {
  return (loading ??= new Promise((onload, fail) => {
    const onerror = () => fail(new Error("plotly.js is missing. Install the Python package plotly."));
    document.head.append(h("script", { src: "static/plotly.js", onload, onerror }));
  }));
}

/** Plotly reads a few HTML tags in its texts, and a name must not be taken for one. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Split flat triples into three named arrays. */
function columns(flat, names, Kind = Float32Array) {
  const column = (axis) => Kind.from({ length: flat.length / 3 }, (_, i) => flat[3 * i + axis]);
  return Object.fromEntries([...names].map((name, axis) => [name, column(axis)]));
}

export function surface({ vertices, faces }, more = {}) {
  const shape = { ...columns(vertices, "xyz"), ...columns(faces, "ijk", Int32Array) };
  return { type: "mesh3d", ...shape, color: BONE, lighting: LIGHTING, hoverinfo: "none", ...more };
}

export function dots(flat, marker) {
  return { type: "scatter3d", mode: "markers", ...columns(flat, "xyz"), marker, hoverinfo: "skip" };
}

/** Colour a surface by a value in mm at each vertex. */
export function colouring(intensity, title) {
  const colorbar = { title: { text: title, side: "right" }, thickness: 12, len: 0.55, x: 0.91, outlinewidth: 0 };
  const scale = { colorscale: "Viridis", cmin: 0, cmax: extent(intensity, 0)[1] };
  return { intensity, ...scale, colorbar, hoverinfo: "all", hovertemplate: "%{intensity:.2f} mm<extra></extra>" };
}

/**
 * `describe` gives what to draw: `traces`; named `points`, each `{name, at, colour, symbol}`; and
 * the vertices to frame, as `around`. The view is kept while `subject` stays the same.
 */
export class Scene {
  element = h("div.scene");
  #hovered = null;
  #resets = 0;
  #listening = false;

  constructor(describe, onpick) {
    this.draw = oncePerPaint(() => this.element.isConnected && this.#draw(describe()));
    let pressed;
    // Plotly's own click also fires when a turn begins.
    this.element.addEventListener("pointerdown", (event) => (pressed = event), true);
    const release = (event) => {
      const still = pressed && Math.hypot(event.clientX - pressed.clientX, event.clientY - pressed.clientY) < CLICK_SLOP;
      if (still && event.button === 0 && this.#hovered) onpick(this.#hovered);
    };
    this.element.addEventListener("pointerup", release, true);
  }

  reset() {
    this.#resets++;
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
    const annotations = points.map(({ name, at: [x, y, z], colour }) => ({
      ...{ x, y, z, text: plain(name), font: { color: colour, size: 12 }, bgcolor: "#0e1217cc" },
      ...{ showarrow: false, xanchor: "left", xshift: 8, yshift: 10 },
    }));
    const marker = { size: 5, color: points.map(({ colour }) => colour), symbol: points.map(({ symbol }) => symbol), opacity: 1 };
    const camera = { eye: EYE, up: { x: 0, y: 1, z: 0 } };
    const layout = {
      scene: { xaxis, yaxis, zaxis, annotations, camera: structuredClone(camera), aspectmode: "cube", dragmode: "orbit" },
      uirevision: `${subject} ${this.#resets}`,
      font: { color: COLOURS.muted, family: getComputedStyle(document.body).fontFamily },
      margin: { l: 0, r: 0, t: 0, b: 0 },
      paper_bgcolor: "#05070a",
      showlegend: false,
    };
    const marks = points.length ? [dots(points.flatMap(({ at }) => at), marker)] : [];
    await Plotly.react(this.element, [...traces, ...marks], layout, { displayModeBar: false, responsive: true });
    if (this.#listening) return;
    this.#listening = true;
    this.element.on("plotly_hover", ({ points: [{ x, y, z }] }) => this.#hover([x, y, z]));
    this.element.on("plotly_unhover", () => this.#hover(null));
    this.element.dataset.drawn = true;
  }

  #hover(at) {
    this.#hovered = at;
    this.element.classList.toggle("on-bone", at !== null);
  }
}
