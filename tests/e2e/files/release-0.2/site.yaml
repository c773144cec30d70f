version: 1
device: box
state_directory: state
models:
  shapes: {path: sample.sac, backend: cpu, score: 0.4}
cameras:
  gate:
    uri: ${CLIP}
    zones:
      yard: {polygon: [[0, 0], [0.5, 0], [0.5, 1], [0, 1]], dwell: 1s}
    lines:
      door: {from: [0.5, 0], to: [0.5, 1]}
outputs:
  - {type: jsonl, path: events.jsonl, send: events}
  - {type: webhook, name: hook, url: "${HOOK}"}
  - {type: clips, directory: clips, before: 1s, after: 1s}
