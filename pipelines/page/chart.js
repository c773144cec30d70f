// Counts as stacked columns, one for each hour or day.
import { element, render } from "./dom.js";

const HOUR_MS = 3600 * 1000;
const COLOURS = 6; // As many as the style sheet has. The last is for the rest.
const MOST_COLUMNS = 366;
const MOST_LABELS = 8;

export function dayStart(time, later = 0) {
  const day = new Date(time);
  return new Date(day.getFullYear(), day.getMonth(), day.getDate() + later).getTime();
}

export const periodFor = (from, to) => (to - from > 49 * HOUR_MS ? "day" : "hour");

function edgesOf(from, to, period) {
  const hour = from - (new Date(from).getMinutes() * 60000 + (from % 60000));
  const edges = [period === "day" ? Math.max(dayStart(from), dayStart(to, -MOST_COLUMNS)) : hour];
  while (edges.at(-1) < to) edges.push(period === "day" ? dayStart(edges.at(-1), 1) : edges.at(-1) + HOUR_MS);
  return edges;
}

function titleOf({ source, name, direction, direction_name: side }, withCamera) {
  return [withCamera && source, name, side ?? direction].filter(Boolean).join(" · ");
}

// The series, the largest first, and each column's count of each.
function tabulate(rows, edges, period) {
  const withCamera = rows.some((row) => row.source !== rows[0].source);
  const totals = new Map();
  for (const row of rows) totals.set(titleOf(row, withCamera), (totals.get(titleOf(row, withCamera)) ?? 0) + row.count);
  const largest = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a));
  const titles = (largest.length > COLOURS ? largest.slice(0, COLOURS - 1) : largest).sort();
  const series = largest.length > COLOURS ? [...titles, "others"] : titles;
  const columns = edges.slice(1).map(() => series.map(() => 0));
  // By its middle, since the service's hours and days may not be this browser's.
  const half = period === "day" ? 12 * HOUR_MS : HOUR_MS / 2 - 1;
  for (const row of rows) {
    const middle = Date.parse(row.start) + half;
    const column = Math.max(0, Math.min(edges.findLastIndex((edge) => edge <= middle), columns.length - 1));
    const place = titles.indexOf(titleOf(row, withCamera));
    columns[column][place < 0 ? series.length - 1 : place] += row.count;
  }
  return { series, columns };
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

// `onChoose` is given the start and the end of a column that is clicked.
export function showChart(panel, rows, from, to, onChoose) {
  const period = periodFor(from, to);
  const edges = edgesOf(from, to, period);
  const { series, columns } = tabulate(rows, edges, period);
  const tallest = Math.max(...columns.map(sum), 1);
  const form = period === "day" ? { day: "numeric", month: "short" } : { hour: "numeric" };
  const labelStep = Math.ceil(columns.length / MOST_LABELS);

  const columnOf = (counts, i) => {
    const label = new Date(edges[i]).toLocaleString([], form);
    const parts = counts.map((count, place) => {
      const part = element("i", { className: `series${place}` });
      part.style.flexGrow = count;
      return part;
    });
    const bar = element("span", { className: "bar" }, ...parts);
    bar.style.height = `${(100 * sum(counts)) / tallest}%`;
    bar.dataset.total = sum(counts) || "";
    const details = counts.flatMap((count, place) => (count > 0 ? [`${series[place]}: ${count}`] : []));
    const title = [label, ...details].join("\n");
    const onclick = () => onChoose(edges[i], edges[i + 1]);
    const column = element("button", { title, ariaLabel: title, disabled: details.length === 0, onclick }, bar);
    if (i % labelStep === 0) column.dataset.label = label;
    return column;
  };
  const entryOf = (title, place) => {
    const total = sum(columns.map((counts) => counts[place])).toLocaleString();
    return element("li", {}, element("i", { className: `series${place}` }), title, element("b", {}, total));
  };

  panel.querySelector("h2").textContent = `Counts by the ${period}`;
  panel.querySelector(".empty").hidden = rows.length > 0;
  const plot = Object.assign(panel.querySelector(".columns"), { hidden: rows.length === 0 });
  plot.classList.toggle("dense", columns.length > 32);
  render(plot, [edges, series, columns], () => columns.map(columnOf));
  render(panel.querySelector(".legend"), [series, columns], () => series.map(entryOf));
}
