# yaml-language-server: $schema=saccade.schema.json
# A second model: the sample detector finds shapes, and the sample classifier names the colour of each.
#   saccade run configs/second-model.yaml
# In a car park the two would be a vehicle detector, and a classifier of vehicles or a detector of plates.
version: 1

models:
  shapes: {path: ../models/sample/sample.yaml}
  colours: {path: ../models/sample/sample-colour.yaml}

cameras:
  table:
    uri: ../models/sample/clip.mp4
    model: shapes
    motion: true
    then:
      colour: {model: colours, classes: [circle, square]}
    lines:
      middle: {from: [0.5, 0], to: [0.5, 1]}

outputs:
  - {type: jsonl, send: events}
