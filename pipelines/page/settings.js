// Adding, changing and removing cameras; and the list of what has been changed, with a way back.
import { element, find, render, showProblem } from "./dom.js";
import { attempt, cameraPath, change, editCamera, get, request } from "./service.js";

const SHOWN_KEYS = ["uri", "username", "model", "fps", "rotate"];

// `name` is null for a new camera.
export async function openSettings(name, status) {
  const dialog = find("#settings");
  const form = dialog.querySelector("form");
  const fields = form.elements;
  const keys = name === null ? {} : await get(cameraPath(name));
  form.reset();
  showProblem(form.querySelector(".problem"), "");
  dialog.querySelector("h2").textContent = name === null ? "Add a camera" : name;
  fields.model.replaceChildren(...status.models.map((model) => element("option", { value: model.name }, model.name)));
  fields.model.parentNode.hidden = status.models.length < 2;
  fields.camera.parentNode.hidden = name !== null;
  fields.camera.required = fields.uri.required = fields.remove.hidden = name === null;
  fields.password.placeholder = name === null ? "" : "Kept for the same address";
  fields.uri.placeholder = name !== null && !keys.uri ? "A pipeline, in the file" : "rtsp://192.168.1.20/stream";
  for (const key of SHOWN_KEYS) if (keys[key] !== undefined) fields[key].value = keys[key];
  const before = Object.fromEntries(SHOWN_KEYS.map((key) => [key, fields[key].value]));

  const fill = (target) => {
    for (const key of SHOWN_KEYS) {
      const value = fields[key].value.trim();
      if (fields[key].value === before[key] && name !== null) continue;
      target[key] = value === "" ? undefined : key === "fps" || key === "rotate" ? Number(value) : value;
    }
    if (fields.password.value) target.password = fields.password.value;
    return target;
  };
  const add = async () => {
    const added = fields.camera.value.trim();
    if ((await get("status")).cameras.some((camera) => camera.name === added)) throw new Error("A camera has this name.");
    await change("PUT", cameraPath(added), fill({}));
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (await attempt(form, name === null ? add : () => editCamera(name, fill))) dialog.close();
  };
  fields.remove.onclick = async () => {
    if (!confirm(`Remove camera ${name}, with its zones and lines? Its history stays.`)) return;
    if (await attempt(form, () => change("DELETE", cameraPath(name)))) dialog.close();
  };
  dialog.showModal();
}

export async function showChanges(changes, canChange) {
  const panel = find("#changes");
  panel.hidden = changes.length === 0;
  const undo = (camera) => {
    if (confirm(`Undo what was done to camera ${camera}, and go back to the file?`))
      attempt(panel, () => change("DELETE", `api/v1/changes?${new URLSearchParams({ camera })}`));
  };
  const entryOf = ({ camera, change: kind }) => {
    const button = element("button", { className: "end", hidden: !canChange, onclick: () => undo(camera) }, "Undo");
    return element("li", { className: "row" }, element("b", {}, camera), ` ${kind}`, button);
  };
  render(panel.querySelector("ul"), [changes, canChange], () => changes.map(entryOf));
  if (!panel.open || panel.hidden) return;
  render(panel.querySelector("pre"), await (await request("api/v1/changes")).text(), (yaml) => [yaml]);
}
