// Drawing a zone, a line or a mask on a camera's picture, to save it or to get its YAML.
import { showProblem } from "./dom.js";
import { attempt, cameraPath, editCamera, get } from "./service.js";

const GRAB_PIXELS = 18;
const SNAP = 0.015;
const KEY_STEP = 0.025;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const snap = (value) => (value < SNAP ? 0 : value > 1 - SNAP ? 1 : Math.round(value * 1000) / 1000);

function yamlOf(value) {
  if (Array.isArray(value)) return `[${value.map(yamlOf).join(", ")}]`;
  if (typeof value === "string") return yamlKey(value.replaceAll("$", "$$$$"));
  if (typeof value !== "object") return String(value);
  const members = Object.entries(value).filter(([, inner]) => inner !== undefined);
  return `{${members.map(([key, inner]) => `${key}: ${yamlOf(inner)}`).join(", ")}}`;
}

function yamlKey(name) {
  const plain = /^[a-z][\w-]*$/i.test(name) && !/^(null|true|false|yes|no|on|off)$/i.test(name);
  return plain ? name : JSON.stringify(name);
}

export class Sketch {
  constructor(card, onChange) {
    this.card = card;
    this.onChange = onChange;
    this.kind = null;
    this.points = [];
    this.canvas = card.querySelector("canvas");
    this.form = card.querySelector(".sketch");
    this.fields = this.form.elements;
    this.output = this.form.querySelector("pre");

    for (const kind of ["zone", "line", "mask"]) card.querySelector(`button[name=${kind}]`).onclick = () => this.begin(kind);
    this.fields.done.onclick = () => this.mayDiscard() && this.end();
    this.fields.copy.onclick = () => this.copy();
    this.fields.undo.onclick = () => this.removePoint();
    this.fields.remove.onclick = () => confirm(`Delete this ${this.kind}?`) && this.save(null);
    this.form.oninput = () => this.show();
    this.form.onsubmit = (event) => {
      event.preventDefault();
      if (this.canChange && this.rule()) this.save(this.rule());
    };
    this.canvas.onpointerdown = (event) => this.press(event);
    this.canvas.addEventListener("pointermove", (event) => this.held >= 0 && !this.cursor && this.drag(event));
    this.canvas.onpointerup = this.canvas.onpointercancel = () => (this.held = -1);
    this.canvas.onkeydown = (event) => this.type(event);
  }

  // `rules` is the camera as the service describes it, with its zones, lines and masks.
  configure(rules, canChange) {
    [this.rules, this.canChange] = [rules, canChange];
  }

  // There is work that has been neither saved nor copied.
  get unsaved() {
    return this.kind !== null && this.points.length > 0 && this.state() !== this.keptState;
  }

  state() {
    return JSON.stringify([this.points, ...new FormData(this.form)]);
  }

  mayDiscard() {
    return !this.unsaved || confirm(`Throw away what you have drawn of this ${this.kind}?`);
  }

  // `id` is a zone's or a line's name, or a mask's place in the list.
  async edit(kind, id) {
    const rule = (await get(cameraPath(this.rules.name)))[`${kind}s`]?.[id];
    if (rule) this.begin(kind, id, Array.isArray(rule) ? { polygon: rule } : rule);
  }

  begin(kind, id = null, rule = {}) {
    if (!this.mayDiscard()) return;
    [this.kind, this.id, this.original] = [kind, id, rule];
    this.points = id === null ? [] : structuredClone(rule.polygon ?? [rule.from, rule.to]);
    [this.held, this.cursor] = [-1, null];
    let number = 1;
    while (this.isTaken(kind + number)) number++;
    const { fields } = this;
    fields.rule.value = id ?? kind + number;
    fields.left.value = rule.names?.left ?? "";
    fields.right.value = rule.names?.right ?? "";
    fields.dwell.value = rule.dwell ?? "";
    fields.classes.value = [rule.classes ?? []].flat().join(", ");
    for (const label of this.form.querySelectorAll("[data-kinds]")) label.hidden = !label.dataset.kinds.includes(kind);
    fields.save.hidden = !this.canChange;
    fields.copy.hidden = this.output.hidden = this.canChange;
    fields.remove.hidden = id === null;
    showProblem(this.form.querySelector(".problem"), "");
    this.keptState = this.state();
    this.setDrawing(true);
    this.canvas.focus();
    this.show();
  }

  end() {
    const opener = this.card.querySelector(`button[name=${this.kind}]`);
    this.kind = null;
    this.setDrawing(false);
    opener.focus({ preventScroll: true });
    this.onChange();
  }

  setDrawing(drawing) {
    this.card.classList.toggle("drawing", drawing);
    this.card.querySelector(".tools").hidden = drawing;
    this.form.hidden = !drawing;
    this.canvas.tabIndex = drawing ? 0 : -1;
    this.canvas.setAttribute("role", drawing ? "application" : "img");
  }

  isTaken(name) {
    return name !== this.id && this.rules[`${this.kind}s`].some((rule) => rule.name === name);
  }

  // Takes hold of the point that is there, or else of a new one.
  grab([x, y]) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.held = this.points.findIndex((point) => Math.hypot((point[0] - x) * width, (point[1] - y) * height) < GRAB_PIXELS);
    if (this.held >= 0) return true;
    this.held = this.kind === "line" ? Math.min(this.points.length, 1) : this.points.length;
    return false;
  }

  placeOf(event) {
    return [snap(event.offsetX / this.canvas.clientWidth), snap(event.offsetY / this.canvas.clientHeight)];
  }

  press(event) {
    if (this.kind === null) return;
    this.cursor = null;
    this.grab(this.placeOf(event));
    this.canvas.setPointerCapture(event.pointerId);
    this.drag(event);
  }

  drag(event) {
    this.points[this.held] = this.placeOf(event);
    this.show();
  }

  type(event) {
    if (this.kind === null) return;
    const arrow = ARROWS[event.key];
    if (!arrow && !["Enter", " ", "Backspace", "Escape"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Escape") return this.fields.done.click();
    if (event.key === "Backspace") return this.removePoint();
    this.cursor ??= [0.5, 0.5];
    const step = event.shiftKey ? KEY_STEP / 5 : KEY_STEP;
    const moved = (value, axis) => Math.round(Math.min(Math.max(value + arrow[axis] * step, 0), 1) * 1000) / 1000;
    if (arrow) this.cursor = this.cursor.map(moved);
    const holds = arrow || (this.held < 0 && this.grab(this.cursor));
    if (this.held >= 0) this.points[this.held] = this.cursor;
    if (!holds) this.held = -1;
    this.show();
  }

  removePoint() {
    this.points.pop();
    this.held = -1;
    this.show();
  }

  sides() {
    return { left: this.fields.left.value.trim() || undefined, right: this.fields.right.value.trim() || undefined };
  }

  // As the configuration has it; or null, while it has too few points. Keys that the form lacks are kept.
  rule() {
    const { kind, points, fields } = this;
    if (points.length < (kind === "line" ? 2 : 3)) return null;
    const classes = fields.classes.value.split(",").map((label) => label.trim()).filter(Boolean);
    const sides = this.sides();
    const own = {
      zone: { polygon: points, dwell: fields.dwell.value.trim() || undefined },
      line: { from: points[0], to: points[1], names: sides.left || sides.right ? sides : undefined },
      mask: { polygon: points },
    };
    return { ...this.original, ...own[kind], classes: classes.length > 0 ? classes : undefined };
  }

  name() {
    return this.fields.rule.value.trim() || this.kind;
  }

  // With no `rule`, it deletes the one that is being edited.
  async save(rule) {
    const { kind, id } = this;
    const name = this.name();
    const store = (keys) => {
      if (kind === "mask") return (keys.masks ??= []).splice(id ?? Infinity, 1, ...(rule ? [rule] : []));
      const others = Object.entries(keys[`${kind}s`] ?? {}).filter(([other]) => other !== id);
      if (rule && others.some(([other]) => other === name)) throw new Error(`Another ${kind} has this name.`);
      keys[`${kind}s`] = Object.fromEntries(rule ? [...others, [name, rule]] : others);
    };
    if (await attempt(this.form, () => editCamera(this.rules.name, store))) this.end();
  }

  yaml() {
    if (!this.rule()) return "";
    // A second `zones:` would be a duplicate key.
    const heading = this.rules[`${this.kind}s`].length === 0 ? `    ${this.kind}s:\n` : "";
    return `${heading}      ${this.kind === "mask" ? "-" : `${yamlKey(this.name())}:`} ${yamlOf(this.rule())}\n`;
  }

  hint() {
    if (this.rule() && !this.canChange) return `Add this under camera ${this.rules.name}, then reload the service.`;
    const task = this.kind === "line" ? "Tap the two ends" : "Tap each corner";
    return `${task} and drag to adjust, or use the arrow keys and Enter. Draw on the ground: an object is where its feet are.`;
  }

  show() {
    const { fields } = this;
    this.output.textContent = this.yaml();
    this.form.querySelector(".hint").textContent = this.hint();
    fields.copy.disabled = fields.save.disabled = !this.rule();
    fields.copy.textContent = "Copy";
    fields.undo.disabled = this.points.length === 0;
    this.onChange();
  }

  async copy() {
    // The clipboard API is only offered over HTTPS and on localhost.
    getSelection().selectAllChildren(this.output);
    if (navigator.clipboard) await navigator.clipboard.writeText(this.output.textContent);
    else document.execCommand("copy");
    this.fields.copy.textContent = "Copied";
    this.keptState = this.state();
  }
}
