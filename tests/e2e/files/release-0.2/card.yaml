description: The keys of a card that suit a quantised model
source: models/sample
licence: The project's
path: sample.sac
labels: {0: rond, 1: carré, 2: triangle}
classes: rond, 1
precision: int8
backend: reference
gpu: 0
threads: 0
batch: 2
size: 192
score: 0.5
iou: 0.4
mean: [0, 0, 0]
scale: 1/255
channels: rgb
resize: letterbox
fill: 100
anchors: [30, 30, 50, 50]
max-detections: 50
