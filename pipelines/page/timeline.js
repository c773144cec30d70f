// Events, shown as one entry for each object's visit.
import { arrange, element, find, fromTemplate, showProblem } from "./dom.js";
import { get } from "./service.js";

const TYPES = "appear,disappear,enter,leave,dwell,cross";
const PAGE = 200;
const MOST_HELD = 5000;
const CLOCK_SLACK_MS = 2000;
const LEAD_S = 0.5;
const RETRY_MS = 1000;
const RETRIES = 4; // A file may be a moment behind its event.

const fileOf = (name) => `clips/${encodeURIComponent(name)}`;
const timeOf = (event) => new Date(event.time).getTime();
const keyOf = (event) => `${event.seq} ${event.time} ${event.type} ${event.track_id} ${event.name}`;

function duration(ms) {
  const seconds = Math.round(ms / 1000);
  return seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`;
}

function when(event) {
  const time = new Date(event.time);
  return time.toDateString() === new Date().toDateString() ? time.toLocaleTimeString() : time.toLocaleString();
}

function deed({ type, name, direction, direction_name: side, duration_ms: ms }) {
  return {
    appear: "appeared",
    disappear: `was in view for ${duration(ms)}`,
    enter: `entered ${name}`,
    leave: `left ${name} after ${duration(ms)}`,
    dwell: `stayed in ${name} for ${duration(ms)}`,
    cross: side ? `crossed ${name} (${side})` : `crossed ${name} to the ${direction}`,
  }[type];
}

// The moment that stands for a visit: the last thing that it did, other than leave.
const highlightOf = (visit) => visit.findLast((event) => ["enter", "dwell", "cross"].includes(event.type)) ?? visit[0];

// `events` are newest first. So are the visits, and each is a list of its events, oldest first. Track ids start
// again with the service, and so does `pts_ms`, which tells two objects with one id apart.
function visitsOf(events) {
  const [visits, open] = [[], new Map()];
  for (const event of events) {
    const object = `${event.track_id} ${event.source}`;
    const later = open.get(object)?.[0];
    const drift = later && timeOf(later) - timeOf(event) - (later.pts_ms - event.pts_ms);
    if (!later || later.type === "appear" || event.type === "disappear" || Math.abs(drift) > CLOCK_SLACK_MS) {
      visits.push([]);
      open.set(object, visits.at(-1));
    }
    open.get(object).unshift(event);
  }
  return visits.sort((a, b) => timeOf(highlightOf(b)) - timeOf(highlightOf(a)));
}

function subjectOf(visit) {
  const { label, track_id: id } = visit.at(-1);
  const kinds = Object.values(visit.findLast((event) => event.attributes)?.attributes ?? {}).map((each) => each.label);
  return `${label} ${id}${kinds.length > 0 ? ` (${kinds.join(", ")})` : ""}`;
}

function load(node, address, onFailure) {
  let tries = RETRIES;
  clearTimeout(node.retry);
  node.onerror = () => (tries-- > 0 ? (node.retry = setTimeout(() => (node.src = address), RETRY_MS)) : onFailure());
  node.src = address;
}

function play(visit, event) {
  const dialog = find("#player");
  const [video, image, problem, link] = ["video", "img", ".problem", "a"].map((part) => dialog.querySelector(part));
  const stop = () => {
    clearTimeout(video.retry);
    video.onerror = null;
    video.removeAttribute("src");
    video.load();
  };
  const showPicture = () => {
    video.hidden = true;
    image.hidden = !event.snapshot;
    if (event.snapshot) load(image, fileOf(event.snapshot), () => showProblem(problem, "It has been deleted."));
  };
  stop();
  dialog.querySelector("h2").textContent = `${subjectOf(visit)} · ${event.source}`;
  link.href = fileOf(event.clip ?? event.snapshot);
  showProblem(problem, "");
  [video.hidden, image.hidden] = [false, true];
  if (event.clip) {
    video.onloadedmetadata = () => (video.currentTime = Math.max(event.clip_offset_ms / 1000 - LEAD_S, 0));
    load(video, fileOf(event.clip), () => {
      showPicture();
      showProblem(problem, "The clip has been deleted or is withheld, or this browser cannot play it.");
    });
  } else {
    showPicture();
  }
  const moments = visit.map((each) => {
    const properties = { disabled: !each.clip && !each.snapshot, onclick: () => play(visit, each) };
    const button = element("button", properties, element("span", { className: "quiet" }, when(each)), ` ${deed(each)}`);
    button.ariaPressed = each === event;
    return element("li", {}, button);
  });
  dialog.querySelector("ol").replaceChildren(...moments);
  dialog.onclose = stop;
  if (dialog.open) moments[visit.indexOf(event)].firstChild.focus();
  else dialog.showModal();
}

function rowOf(visit) {
  const row = fromTemplate("visit");
  const named = visit.filter((event) => event.name !== undefined);
  const told = named.length > 0 ? named : visit.slice(-1);
  const more = told.length > 3 ? ` and ${told.length - 3} more` : "";
  const summary = `${subjectOf(visit)} ${told.slice(0, 3).map(deed).join(", ")}${more}`;
  const shown = [highlightOf(visit), ...named, ...visit].find((event) => event.clip || event.snapshot);
  row.classList.toggle("minor", named.length === 0);
  row.querySelector(".what").textContent = summary;
  row.querySelector(".where").textContent = `${visit[0].source} · ${when(highlightOf(visit))}`;
  if (!shown) return row;

  const [button, image] = [row.querySelector(".media"), row.querySelector("img")];
  const picture = shown.snapshot ?? visit.find((event) => event.snapshot)?.snapshot;
  button.hidden = false;
  button.ariaLabel = `${shown.clip ? "Play" : "Show"}: ${summary}`;
  button.classList.toggle("video", Boolean(shown.clip));
  row.onclick = () => play(visit, shown);
  if (picture) load(image, fileOf(picture), () => image.remove());
  else image.remove();
  return row;
}

export class Timeline {
  // `panel` has a list and a note for when that is empty. Where it has no button for older visits, it shows `most`.
  constructor(panel, most = Infinity) {
    this.list = panel.querySelector("ol");
    this.empty = panel.querySelector(".empty");
    this.button = panel.querySelector("button[name=older]");
    this.most = most;
    this.rows = new Map();
    this.filterBy({});
    if (this.button) this.button.onclick = () => this.fetchOlder();
  }

  filterBy(filter) {
    this.filter = filter;
    this.events = [];
    this.next = null;
  }

  // Nothing, where the filter has changed meanwhile.
  async fetchPage(cursor) {
    const { filter } = this;
    const page = await get(`api/v1/events?${new URLSearchParams({ ...filter, type: TYPES, limit: PAGE, cursor })}`);
    return filter === this.filter ? page : null;
  }

  // What was fetched before is kept as long as it joins on to the newest page.
  async refresh() {
    const page = await this.fetchPage("");
    if (!page) return;
    const keeps = page.next && this.button && this.events.length < MOST_HELD;
    const joint = keeps ? this.events.findIndex((event) => event.seq === page.events.at(-1).seq) : -1;
    if (joint < 0) this.next = page.next;
    this.show([...page.events, ...(joint < 0 ? [] : this.events.slice(joint + 1))]);
  }

  async fetchOlder() {
    const cursor = this.next;
    const page = cursor && (await this.fetchPage(cursor));
    if (!page || cursor !== this.next) return;
    this.next = page.next;
    this.show([...this.events, ...page.events]);
  }

  show(events) {
    const focused = this.list.contains(document.activeElement) && document.activeElement.closest("li");
    const rows = new Map();
    for (const visit of visitsOf(events).slice(0, this.most)) {
      const key = [new Date().toDateString(), visit[0].source, ...visit.map(keyOf)].join();
      rows.set(key, this.rows.get(key) ?? Object.assign(rowOf(visit), { opening: keyOf(visit[0]) }));
    }
    [this.events, this.rows] = [events, rows];
    arrange(this.list, [...rows.values()]);
    if (focused) [...rows.values()].find((row) => row.opening === focused.opening)?.querySelector(".media").focus();
    this.empty.hidden = events.length > 0;
    if (this.button) this.button.hidden = !this.next;
  }
}
