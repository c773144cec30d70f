// Polls the service while the page is visible, for the view that is shown.
import { Camera } from "./camera.js";
import { arrange, element, find, render, showProblem, showState, sleep } from "./dom.js";
import { Review } from "./review.js";
import { Unauthorised, forgetAdmin, get, isAdmin, keepToken } from "./service.js";
import { openSettings, showChanges } from "./settings.js";
import { Timeline } from "./timeline.js";

const POLL_MS = 1000;
const RECENT_VISITS = 30;

const cameras = new Map();
const recent = new Timeline(find("#recent"), RECENT_VISITS);
const review = new Review();
let status;
let recentRevision;
let wake = () => {};

function askForToken(refused) {
  const form = find("#sign-in");
  find("main").hidden = find("nav").hidden = true;
  find("#refused").hidden = !refused;
  showState(find("#health"), "", false);
  form.hidden = false;
  form.reset();
  find("#token").focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      keepToken(find("#token").value.trim());
      resolve();
    };
  });
}

function showCameras(state) {
  for (const [name, camera] of cameras) {
    if (camera.sketch.unsaved || state.cameras.some((rules) => rules.name === name)) continue;
    camera.remove();
    cameras.delete(name);
  }
  for (const { name } of state.cameras)
    if (!cameras.has(name)) cameras.set(name, new Camera(name, () => openSettings(name, status)));
  arrange(find("#cameras"), [...cameras.keys()].sort().map((name) => cameras.get(name).card));
  for (const rules of state.cameras) {
    const counts = state.counts.filter((row) => row.source === rules.name);
    const own = status.cameras.find((each) => each.name === rules.name);
    cameras.get(rules.name).update(rules, own, counts, state.can_change);
  }
  find("#no-cameras").hidden = cameras.size > 0;
  find("#add").hidden = !state.can_change;
}

async function showRecent({ history, events }) {
  if (history === null) recent.show(events.reverse());
  else if (history !== recentRevision) await recent.refresh();
  recentRevision = history;
}

// The live pictures go on while the history cannot be read.
async function withHistory(action) {
  try {
    await action();
    showProblem(find("#history-problem"), "");
  } catch (error) {
    showProblem(find("#history-problem"), error.message);
  }
}

async function refresh() {
  status = await get("status");
  const state = await get("page/state");
  const view = location.hash.startsWith("#review") && state.history !== null ? "review" : "live";
  find("#sign-in").hidden = true;
  find("main").hidden = false;
  find("nav").hidden = state.history === null;
  find("#lock").hidden = !isAdmin();
  for (const each of ["live", "review"]) {
    find(`#${each}-view`).hidden = each !== view;
    find(`nav [href="#${each}"]`).ariaCurrent = each === view ? "page" : null;
  }
  find("#device").textContent = status.device;
  document.title = `${status.device} · saccade`;
  showState(find("#health"), status.healthy ? "healthy" : "needs attention", status.healthy);
  render(find("#alarms"), status.alarms, (alarms) => alarms.map((alarm) => element("li", {}, alarm)));
  showCameras(state);
  await showChanges(status.changes, state.can_change);
  await withHistory(() => (view === "live" ? showRecent(state) : review.refresh(state.history)));
}

async function run() {
  for (let asked = false; ; ) {
    const woken = new Promise((resolve) => (wake = resolve));
    try {
      if (!document.hidden) await refresh();
      asked = false;
    } catch (error) {
      if (error instanceof Unauthorised) {
        await askForToken(asked);
        asked = true;
        continue;
      }
      if (!(error instanceof TypeError && /fetch|load/i.test(error.message))) console.error(error);
      recentRevision = review.revision = undefined;
      showState(find("#health"), "not answering", false);
      for (const camera of cameras.values()) camera.card.classList.add("stale");
    }
    await Promise.race([sleep(POLL_MS), woken]);
  }
}

find("#add").onclick = () => openSettings(null, status);
find("#lock").onclick = () => {
  forgetAdmin();
  wake();
};
for (const button of document.querySelectorAll("dialog button[name=close]"))
  button.onclick = () => button.closest("dialog").close();
onhashchange = () => wake();
onbeforeunload = (event) => {
  if ([...cameras.values()].some((camera) => camera.sketch.unsaved)) event.preventDefault();
};

run();
