# The service's configuration. After a change:
#   sudo saccade check /etc/saccade/saccade.yaml && sudo systemctl reload saccade
# A password goes in /etc/saccade/environment as NAME=value, and is written here as ${NAME}. Then check with
#   sudo systemd-run --pipe --uid=saccade -p EnvironmentFile=/etc/saccade/environment saccade check /etc/saccade/saccade.yaml
version: 1

models:
  main:
    path: yolo-fastest-xl     # from "sudo saccade models pull yolo-fastest-xl"; or the path of your own model
    score: 0.4

cameras:
  front:
    uri: v4l2:///dev/video0   # or rtsp://..., csi://0, or a file
    fps: 10

outputs:
  - {type: jsonl, path: /var/lib/saccade/events.jsonl, send: events}

http: {listen: "127.0.0.1:8640"}
