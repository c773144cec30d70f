// Draws on a camera's canvas. Points are fractions of the picture, and lengths are CSS pixels.

const ZONE = "#4fd1bd";
const BUSY_ZONE = "#ffb84d";
const LINE = "#ff8ad8";
const SKETCH = "#ffffff";
const TAG_HEIGHT = 18;

export const trackColour = (id) => `hsl(${((id ?? 0) * 137.5) % 360} 90% 68%)`;

export class Painter {
  constructor(canvas, width, height) {
    this.width = width;
    this.height = height;
    this.tags = [];
    const density = Math.min(devicePixelRatio, 2);
    canvas.style.width = `${width}px`;
    canvas.width = Math.round(width * density);
    canvas.height = Math.round(height * density);
    this.pen = canvas.getContext("2d");
    this.pen.scale(density, density);
    this.pen.font = "600 12px system-ui, sans-serif";
    this.pen.lineJoin = this.pen.lineCap = "round";
    this.pen.lineWidth = 2;
  }

  picture(bitmap) {
    this.pen.drawImage(bitmap, 0, 0, this.width, this.height);
  }

  mask(polygon) {
    this.polygon(polygon, "#000000", 0.5);
  }

  zone({ name, polygon, occupancy }) {
    const colour = occupancy > 0 ? BUSY_ZONE : ZONE;
    this.polygon(polygon, colour, 0.14);
    this.tag([name], colour, [[polygon[0], 0], ...polygon.map((corner) => [corner, -1])]);
  }

  // Left and right are as seen from `from`, looking at `to`. Each side has the word for a crossing to it.
  line({ name, from, to, names }, colour = LINE) {
    this.path([from, to], colour);
    const dx = (to[0] - from[0]) * this.width;
    const dy = (to[1] - from[1]) * this.height;
    for (const [word, sign] of [[names.right || "right", 1], [names.left || "left", -1]]) {
      const step = (14 + this.pen.measureText(word).width / 2) / Math.hypot(dx, dy);
      const x = ((from[0] + to[0]) / 2) * this.width - sign * dy * step;
      const y = ((from[1] + to[1]) / 2) * this.height + sign * dx * step;
      this.pen.textAlign = "center";
      this.pen.strokeStyle = "#000a";
      this.pen.fillStyle = colour;
      this.pen.strokeText(word, x, y + 4);
      this.pen.fillText(word, x, y + 4);
    }
    if (name) this.tag([name], colour, [[from, 0], [to, -1]]);
  }

  object({ label, track_id: id, corners }, [x1, y1, x2, y2], trail) {
    const colour = trackColour(id);
    this.path(trail, colour);
    if (!corners) this.polygon([[x1, y1], [x2, y1], [x2, y2], [x1, y2]], colour, 0);
    this.dot([(x1 + x2) / 2, y2], 4, colour);
    const places = [[[x1, y1], -1], [[x1, y1], 0], [[x1, y2], 0], [[x1, y2], -1], [[x1, y1], 1], [[x1, y1], -2]];
    this.tag(id ? [`${label} ${id}`, `${id}`] : [label], colour, places);
  }

  sketch(kind, points, names, cursor) {
    if (kind !== "line") this.polygon(points, SKETCH, 0.2);
    else if (points.length === 2) this.line({ from: points[0], to: points[1], names }, SKETCH);
    for (const point of points) {
      this.dot(point, 7, "#000000");
      this.dot(point, 5, SKETCH);
    }
    if (!cursor) return;
    const [[x, y], across, down] = [cursor, 12 / this.width, 12 / this.height];
    this.path([[x - across, y], [x + across, y]], SKETCH);
    this.path([[x, y - down], [x, y + down]], SKETCH);
  }

  path(points, colour, closed = false) {
    this.pen.beginPath();
    for (const [x, y] of points) this.pen.lineTo(x * this.width, y * this.height);
    if (closed) this.pen.closePath();
    this.pen.strokeStyle = colour;
    this.pen.stroke();
  }

  polygon(points, colour, opacity) {
    this.path(points, colour, true);
    this.pen.globalAlpha = opacity;
    this.pen.fillStyle = colour;
    this.pen.fill("evenodd");
    this.pen.globalAlpha = 1;
  }

  dot([x, y], radius, colour) {
    this.pen.beginPath();
    this.pen.arc(x * this.width, y * this.height, radius, 0, 2 * Math.PI);
    this.pen.fillStyle = colour;
    this.pen.fill();
  }

  // `texts` are ever shorter. Each of `places` is a point, and how many lines below it the tag begins.
  tag(texts, colour, places) {
    this.tags.push({ texts, colour, places });
  }

  // Tags go on top of every line, and never on each other: in a crowd one moves, then shrinks, and then gives way.
  placeTags() {
    const taken = [];
    const isFree = ({ left, top, width }) =>
      !taken.some((it) => left < it.left + it.width && it.left < left + width && Math.abs(top - it.top) < TAG_HEIGHT);
    const areaOf = (text, [[x, y], lines]) => {
      const width = this.pen.measureText(text).width + 10;
      const left = Math.max(0, Math.min(x * this.width - 1, this.width - width));
      const top = Math.max(0, Math.min(Math.round(y * this.height) + lines * TAG_HEIGHT, this.height - TAG_HEIGHT));
      return { text, left, top, width };
    };
    this.pen.textAlign = "left";
    for (const { texts, colour, places } of this.tags) {
      const area = texts.flatMap((text) => places.map((place) => areaOf(text, place))).find(isFree);
      if (!area) continue;
      taken.push(area);
      this.pen.fillStyle = colour;
      this.pen.fillRect(area.left, area.top, area.width, TAG_HEIGHT);
      this.pen.fillStyle = "#101417";
      this.pen.fillText(area.text, area.left + 5, area.top + 13);
    }
  }
}
