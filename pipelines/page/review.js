// The history, by camera, class, zone and time. The filter is kept in the address, so it can be a bookmark.
import { dayStart, periodFor, showChart } from "./chart.js";
import { element, find, render, showProblem } from "./dom.js";
import { get } from "./service.js";
import { Timeline } from "./timeline.js";

const NAMES = ["camera", "label", "name"];
const DAYS = new Map([["today", [0, 1]], ["yesterday", [-1, 0]], ["week", [-6, 1]], ["month", [-29, 1]]]);

// As a datetime-local input has it.
function localText(time) {
  return new Date(time - new Date(time).getTimezoneOffset() * 60000).toISOString().slice(0, 16);
}

export class Review {
  constructor() {
    this.form = find("#filter");
    this.fields = this.form.elements;
    this.timeline = new Timeline(find("#visits"));
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.onchange = () => this.choose(Date.parse(this.fields.from.value), Date.parse(this.fields.to.value));
  }

  choose(from, to, period = this.fields.period.value) {
    const query = new URLSearchParams({ period });
    for (const name of NAMES) if (this.fields[name].value) query.set(name, this.fields[name].value);
    if (period === "custom") {
      if (Number.isNaN(from + to)) return;
      if (from >= to) return showProblem(this.form.querySelector(".problem"), "The end must be after the start.");
      query.set("from", from);
      query.set("to", to);
    }
    showProblem(this.form.querySelector(".problem"), "");
    location.hash = `review?${query}`;
  }

  readAddress() {
    const query = new URLSearchParams(location.hash.split("?")[1]);
    const custom = ["from", "to"].map((end) => Number(query.get(end)));
    const isCustom = query.get("period") === "custom" && custom[0] < custom[1] && custom.every((time) => new Date(time).getTime());
    const period = isCustom ? "custom" : DAYS.has(query.get("period")) ? query.get("period") : "today";
    const [from, to] = isCustom ? custom : DAYS.get(period).map((later) => dayStart(Date.now(), later));
    const filter = { from: new Date(from).toISOString(), to: new Date(to).toISOString() };
    for (const name of NAMES) filter[name] = query.get(name) ?? "";
    return { period, from, to, filter };
  }

  showFilter({ period, from, to, filter }) {
    this.fields.period.value = period;
    for (const [field, time] of [[this.fields.from, from], [this.fields.to, to]]) {
      if (field.value !== localText(time)) field.value = localText(time);
      field.parentNode.hidden = period !== "custom";
    }
    find("#events-csv").href = `api/v1/events?${new URLSearchParams({ ...filter, format: "csv" })}`;
    find("#counts-csv").href = `api/v1/counts?${new URLSearchParams({ ...filter, format: "csv" })}`;
  }

  showChoices(choices, filter) {
    for (const name of NAMES) {
      const values = [...new Set(["", ...choices[name], filter[name]])];
      render(this.fields[name], values, () => values.map((value) => element("option", { value }, value || "All")));
      this.fields[name].value = filter[name];
    }
  }

  // Asks nothing of the service unless the filter or the history's `revision` has changed.
  async refresh(revision) {
    const view = this.readAddress();
    const { from, to, filter } = view;
    const key = JSON.stringify(view);
    if (key === this.key && revision === this.revision) return;
    if (key !== this.key) {
      this.showFilter(view);
      this.timeline.filterBy(filter);
    }
    [this.key, this.revision] = [key, undefined];
    const [choices, { counts }] = await Promise.all([
      get("page/choices"),
      get(`api/v1/counts?${new URLSearchParams({ ...filter, by: periodFor(from, to) })}`),
      this.timeline.refresh(),
    ]);
    if (key !== this.key) return;
    this.showChoices(choices, filter);
    showChart(find("#chart"), counts, from, to, (start, end) => this.choose(start, end, "custom"));
    this.revision = revision;
  }
}
