// Draws what a detection carries: its mask, its keypoints or its oriented box. They come in the frame's pixels.
import { trackColour } from "./paint.js";

const VISIBLE = 0.5;
const LIMBS = [
  [0, 1], [0, 2], [1, 3], [2, 4], [5, 6], [5, 7], [7, 9], [6, 8],
  [8, 10], [5, 11], [6, 12], [11, 12], [11, 13], [13, 15], [12, 14], [14, 16],
];

// COCO's compressed form: signed numbers in groups of five bits, each from the fourth on a difference.
function runLengths(text) {
  const lengths = [];
  let number = 0;
  let weight = 1;
  for (const character of text) {
    const code = character.charCodeAt(0) - 48;
    number += (code % 32) * weight;
    weight *= 32;
    if (code >= 32) continue;
    if (code >= 16) number -= weight;
    lengths.push(number + (lengths.length > 2 ? lengths.at(-2) : 0));
    number = 0;
    weight = 1;
  }
  return lengths;
}

// The runs go down the columns, outside and inside in turn. Each is filled by itself, on whole pixels of the canvas so
// that they neither overlap nor leave seams. As one path, a crowd's ragged masks would take seconds to fill.
function tint({ pen }, { size: [height, width], counts }, colour) {
  const across = (x) => Math.round((x * pen.canvas.width) / width);
  const down = (y) => Math.round((Math.min(Math.max(y, 0), height) * pen.canvas.height) / height);
  pen.save();
  pen.resetTransform();
  pen.globalAlpha = 0.45;
  pen.fillStyle = colour;
  let start = 0;
  for (const [i, length] of runLengths(counts).entries()) {
    const end = start + length;
    for (let x = Math.floor(start / height); i % 2 && x * height < end; x++) {
      const [left, right, top] = [across(x), across(x + 1), down(start - x * height)];
      if (left < right) pen.fillRect(left, top, right - left, down(end - x * height) - top);
    }
    start = end;
  }
  pen.restore();
}

export function paintShapes(painter, { mask, keypoints = [], corners, track_id: id }, frame) {
  const colour = trackColour(id);
  const place = ([x, y]) => [x / frame.width, y / frame.height];
  const visible = (point) => point[2] > VISIBLE;
  if (mask) tint(painter, mask, colour);
  if (corners) painter.polygon(corners.map(place), colour, 0);
  for (const limb of keypoints.length === 17 ? LIMBS : []) {
    const ends = limb.map((i) => keypoints[i]);
    if (ends.every(visible)) painter.path(ends.map(place), colour);
  }
  for (const point of keypoints.filter(visible)) painter.dot(place(point), 2.5, "#ffffff");
}
