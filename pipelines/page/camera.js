// One camera's card. It asks for pictures only while it is on the screen.
import { element, fromTemplate, render, showProblem, showState, sleep } from "./dom.js";
import { Painter } from "./paint.js";
import { paintShapes } from "./shapes.js";
import { Sketch } from "./sketch.js";

const TRAIL_POINTS = 40;
const TRAIL_KEPT_MS = 2000;
const TALLEST = 0.66; // Of the window.

export class Camera {
  constructor(name, openSettings) {
    this.name = name;
    this.card = fromTemplate("camera");
    this.card.querySelector("h2").textContent = name;
    this.canvas = this.card.querySelector("canvas");
    this.canvas.setAttribute("aria-label", `Live picture of ${name}`);
    this.sketch = new Sketch(this.card, () => this.paint());
    this.trails = new Map();
    this.observer = new IntersectionObserver((entries) => (this.onScreen = entries.pop().isIntersecting));
    this.observer.observe(this.canvas);
    this.card.querySelector("button[name=settings]").onclick = openSettings;
    this.card.querySelector("button[name=fill]").onclick = () => this.fill(!this.filling);
    this.canvas.ondblclick = () => this.sketch.kind || this.fill(!this.filling);
    this.card.addEventListener("keydown", (event) => event.key === "Escape" && this.fill(false));
    this.card.onfullscreenchange = () => document.fullscreenElement || this.fill(false);
    this.watch();
  }

  remove() {
    this.removed = true;
    this.observer.disconnect();
  }

  // It covers the window by its style, since an iPhone has no full screen for anything but a video.
  fill(filling) {
    this.filling = filling;
    this.card.classList.toggle("filling", filling);
    this.card.querySelector("button[name=fill]").textContent = filling ? "Back" : "Full screen";
    if (filling) this.card.requestFullscreen?.().catch(() => {});
    else if (document.fullscreenElement === this.card) document.exitFullscreen();
    this.paint();
  }

  update(rules, status, counts, canChange) {
    this.rules = rules;
    this.sketch.configure(rules, canChange);
    if (status) this.showStatus(status);
    this.card.querySelector("button[name=settings]").hidden = !canChange;
    this.showCounts(counts, canChange);
    this.paint();
  }

  showCounts(counts, canChange) {
    const today = (type, name, direction) =>
      counts
        .filter((row) => row.type === type && row.name === name && row.direction === direction)
        .reduce((sum, row) => sum + row.today, 0);
    const side = ({ name, names }, direction) => `${today("cross", name, direction)} ${names[direction] || direction}`;
    const { zones, lines, masks } = this.rules;
    const chips = [
      ...zones.map(({ name, occupancy }) => ["zone", name, name, `${occupancy} inside, ${today("enter", name)} today`]),
      ...lines.map((line) => ["line", line.name, line.name, `${side(line, "left")}, ${side(line, "right")} today`]),
      ...(canChange ? masks.map((_, i) => ["mask", i, `mask ${i + 1}`, ""]) : []),
    ];
    const chipOf = ([kind, id, title, text]) => {
      const properties = canChange ? { title: `Change this ${kind}`, onclick: () => this.sketch.edit(kind, id) } : {};
      return element("li", {}, element(canChange ? "button" : "span", properties, element("b", {}, title), text));
    };
    render(this.card.querySelector(".counts"), [chips, canChange], () => chips.map(chipOf));
  }

  showStatus({ state, error, fps, latency_ms: latency, drops }) {
    this.streaming = state === "streaming";
    showState(this.card.querySelector(".state"), state, this.streaming || state === "ended");
    this.card.classList.toggle("stale", !this.streaming);
    const rates = `${fps.toFixed(1)} fps · ${Math.round(latency)} ms · ${drops} dropped`;
    this.card.querySelector(".rates").textContent = this.streaming ? rates : "";
    showProblem(this.card.querySelector(".problem"), error);
  }

  async watch() {
    while (!this.removed) {
      const wanted = this.streaming && this.onScreen && !document.hidden;
      if (wanted) await this.fetchPicture().catch(() => sleep(1000));
      else await sleep(200);
    }
  }

  // The answer is a line of JSON and then a JPEG, so that the boxes are always those of the picture.
  async fetchPicture() {
    const query = new URLSearchParams({ camera: this.name, seen: this.frame?.preview ?? 0 });
    const response = await fetch(`page/picture?${query}`, { cache: "no-store" });
    if (!response.ok) throw new Error(response.statusText);
    const bytes = new Uint8Array(await response.arrayBuffer());
    if (bytes.length === 0) return;
    const split = bytes.indexOf(10);
    const bitmap = await createImageBitmap(new Blob([bytes.subarray(split + 1)], { type: "image/jpeg" }));
    this.bitmap?.close();
    this.bitmap = bitmap;
    this.frame = JSON.parse(new TextDecoder().decode(bytes.subarray(0, split)));
    this.extendTrails();
    this.paint();
  }

  boxOf({ box }) {
    return box.map((edge, i) => edge / (i % 2 ? this.frame.height : this.frame.width));
  }

  extendTrails() {
    const now = performance.now();
    for (const [id, trail] of this.trails) if (now - trail.seen > TRAIL_KEPT_MS) this.trails.delete(id);
    for (const detection of this.frame.detections.filter((each) => each.track_id)) {
      const [x1, , x2, y2] = this.boxOf(detection);
      const earlier = this.trails.get(detection.track_id)?.points.slice(-TRAIL_POINTS) ?? [];
      this.trails.set(detection.track_id, { seen: now, points: [...earlier, [(x1 + x2) / 2, y2]] });
    }
  }

  // When it fills the screen, the picture has what the card's other parts leave.
  tallest() {
    if (!this.filling) return innerHeight * TALLEST;
    const others = [...this.card.children].filter((part) => part !== this.canvas && part.offsetHeight > 0);
    const gap = parseFloat(getComputedStyle(this.card).rowGap);
    return Math.max(others.reduce((room, part) => room - part.offsetHeight - gap, innerHeight - 2 * gap), innerHeight / 2);
  }

  paint() {
    const aspect = this.frame ? this.frame.width / this.frame.height : 16 / 9;
    const width = Math.floor(Math.min(this.card.firstElementChild.clientWidth, this.tallest() * aspect));
    if (width === 0) return; // Another view is shown.
    const painter = new Painter(this.canvas, width, width / aspect);
    const { sketch } = this;
    const besides = (kind) => (rule, i) => sketch.kind !== kind || sketch.id !== (rule.name ?? i);
    if (this.bitmap) painter.picture(this.bitmap);
    for (const polygon of this.rules.masks.filter(besides("mask"))) painter.mask(polygon);
    for (const zone of this.rules.zones.filter(besides("zone"))) painter.zone(zone);
    for (const line of this.rules.lines.filter(besides("line"))) painter.line(line);
    for (const detection of this.frame?.detections ?? []) paintShapes(painter, detection, this.frame);
    for (const detection of this.frame?.detections ?? [])
      painter.object(detection, this.boxOf(detection), this.trails.get(detection.track_id)?.points ?? []);
    painter.placeTags();
    if (sketch.kind) painter.sketch(sketch.kind, sketch.points, sketch.sides(), sketch.cursor);
  }
}
