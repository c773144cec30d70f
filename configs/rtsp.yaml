# yaml-language-server: $schema=saccade.schema.json
# Several RTSP cameras on one model, reporting to an MQTT broker, with clips and metrics.
#   saccade models pull yolo-fastest-xl
#   CAMERA_PASSWORD=... MQTT_PASSWORD=... HTTP_TOKEN=... saccade run configs/rtsp.yaml
version: 1
device: north-yard

models:
  street: {path: yolo-fastest-xl, score: 0.4, classes: [person, bicycle, car, truck]}

cameras:
  gate:
    <<: &site                 # the other cameras share these keys
      username: viewer
      password: ${CAMERA_PASSWORD}
      fps: 10
    uri: rtsp://gate.example/sub
    record_uri: rtsp://gate.example/main
    priority: high
    zones:
      driveway: {polygon: [[0.1, 0.5], [0.9, 0.5], [0.9, 1], [0.1, 1]], dwell: 10s}
    lines:
      entrance: {from: [0.5, 0], to: [0.5, 1], classes: [car, truck]}
  yard:
    <<: *site
    uri: rtsp://yard.example/sub
    masks:
      - [[0, 0], [1, 0], [1, 0.2], [0, 0.2]]    # the public road
  shed:
    <<: *site
    uri: rtsp://shed.example/sub
    transport: udp
    priority: low

outputs:
  - type: mqtt
    url: mqtts://broker.example
    username: north-yard
    password: ${MQTT_PASSWORD}
    home_assistant: true
  - {type: clips, directory: state/clips, before: 5s, after: 10s, quota: 20GB}

http:
  listen: "0.0.0.0:8640"
  token: ${HTTP_TOKEN}
