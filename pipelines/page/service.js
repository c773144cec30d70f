// Requests to the service, and its two tokens.
import { find, showProblem } from "./dom.js";

const YEAR_S = 365 * 24 * 3600;
const ADMIN_KEY = "saccade_admin_token";

export class Unauthorised extends Error {}

async function checked(response) {
  if (response.ok) return response;
  const text = await response.text();
  const message = response.headers.get("Content-Type") === "application/json" ? JSON.parse(text).error : text;
  throw new (response.status === 401 ? Unauthorised : Error)(message);
}

export const request = async (path) => checked(await fetch(path, { cache: "no-store" }));

export const get = async (path) => (await request(path)).json();

export const cameraPath = (name) => `api/v1/cameras/${encodeURIComponent(name)}`;

export function keepToken(token) {
  const secure = location.protocol === "https:" ? "; Secure" : "";
  document.cookie = `saccade_token=${encodeURIComponent(token)}; Max-Age=${YEAR_S}; SameSite=Strict${secure}`;
}

// The admin token is never in a cookie, which the browser would send unasked. It lasts as long as the tab.
export const isAdmin = () => sessionStorage.getItem(ADMIN_KEY) !== null;
export const forgetAdmin = () => sessionStorage.removeItem(ADMIN_KEY);

function sendAs(token, method, path, body) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(token));
  const headers = { Authorization: `Bearer ${bytes}`, "Content-Type": "application/json" };
  return fetch(path, { method, headers, body: body && JSON.stringify(body), cache: "no-store" });
}

function askForAdmin() {
  const dialog = find("#admin");
  const [form, problem] = [dialog.querySelector("form"), dialog.querySelector(".problem")];
  form.reset();
  showProblem(problem, "");
  dialog.showModal();
  return new Promise((resolve, reject) => {
    dialog.onclose = () => (isAdmin() ? resolve() : reject(new Error("Nothing was changed: it needs the admin token.")));
    form.onsubmit = async (event) => {
      event.preventDefault();
      const token = form.elements.token.value.trim();
      const answer = await sendAs(token, "GET", "page/admin").catch(() => null);
      if (!answer) return showProblem(problem, "The service is not answering.");
      if (!answer.ok) return showProblem(problem, answer.status === 429 ? await answer.text() : "That is not the admin token.");
      sessionStorage.setItem(ADMIN_KEY, token);
      dialog.close();
    };
  });
}

export async function change(method, path, body) {
  if (!isAdmin()) await askForAdmin();
  const response = await sendAs(sessionStorage.getItem(ADMIN_KEY), method, path, body);
  if (response.status === 401 || response.status === 403) forgetAdmin();
  await checked(response);
}

// The keys are read at the last moment, so that someone else's change to other keys is kept.
export async function editCamera(name, edit) {
  if (!isAdmin()) await askForAdmin();
  const keys = await get(cameraPath(name));
  edit(keys);
  await change("PUT", cameraPath(name), keys);
}

// Runs a form's action once at a time, and shows a failure in it. Returns whether it succeeded.
export async function attempt(form, action) {
  if (form.ariaBusy === "true") return false;
  const problem = showProblem(form.querySelector(".problem"), "");
  form.ariaBusy = "true";
  try {
    await action();
    return true;
  } catch (error) {
    showProblem(problem, error.message.replace(/^.*, as changed over HTTP: /gm, ""));
    return false;
  } finally {
    form.ariaBusy = "false";
  }
}
