openapi: 3.1.0
info:
  title: saccade
  version: "1"
  description: >-
    The HTTP interface of `saccade run`. GET also answers HEAD. Under /api/, a parameter that is unknown or repeated is a
    400, and a failure is {"error": "..."}. Later versions may add fields. Paths under /page/ are the page's own.
    Where there is no `http.token`, any request whose Host is not localhost or an IP address is a 403.
    service.md states the limits.
servers:
  - url: http://127.0.0.1:8640
security:
  - viewer: []
  - cookie: []
  - admin: []

paths:
  /api/v1/events:
    get:
      summary: Events, newest first
      parameters:
        - $ref: "#/components/parameters/camera"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/label"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - name: limit
          in: query
          description: The default is 100; for CSV, every event that matches.
          schema: {type: integer, minimum: 1, maximum: 1000}
          example: 10
        - name: cursor
          in: query
          description: The `next` of the page before, with the same filters.
          schema: {type: string}
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: A page of events.
          headers:
            Next-Cursor:
              description: For CSV with a `limit`, when there are more.
              schema: {type: string}
          content:
            application/json:
              schema:
                type: object
                required: [events, next]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  next: {type: [string, "null"]}
            text/csv: {}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/NoHistory"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/v1/counts:
    get:
      summary: Entries and crossings in each local hour or day, oldest first
      description: It covers the whole hours that overlap `from` and `to`, and leaves out those with no count.
      parameters:
        - $ref: "#/components/parameters/camera"
        - $ref: "#/components/parameters/type"
        - $ref: "#/components/parameters/label"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
        - name: by
          in: query
          schema: {enum: [hour, day], default: hour}
          example: day
        - $ref: "#/components/parameters/format"
      responses:
        "200":
          description: At most 250,000 rows.
          content:
            application/json:
              schema:
                type: object
                required: [counts]
                properties:
                  counts: {type: array, items: {$ref: "#/components/schemas/Count"}}
            text/csv: {}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/NoHistory"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/v1/cameras/{camera}:
    parameters:
      - {name: camera, in: path, required: true, schema: {type: string, maxLength: 128}}
    get:
      summary: A camera's keys, without its secrets
      responses:
        "200": {$ref: "#/components/responses/Camera"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/NoSuchThing"}
        "429": {$ref: "#/components/responses/TooMany"}
    put:
      summary: Add a camera, or replace its keys
      description: It answers once the change is saved and running. changes.md says what is kept, and what is refused.
      security: [{admin: []}]
      requestBody:
        required: true
        description: At most 256 KiB.
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Camera"}
      responses:
        "200": {$ref: "#/components/responses/Camera"}
        "201": {$ref: "#/components/responses/Camera"}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/NoToken"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}
    delete:
      summary: Remove a camera. Its history stays
      security: [{admin: []}]
      responses:
        "204": {description: It is removed.}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/NoToken"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NoSuchThing"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/v1/changes:
    get:
      summary: How the running cameras differ from the configuration's file
      responses:
        "200":
          description: With passwords starred.
          content:
            application/yaml: {}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/NoToken"}
        "429": {$ref: "#/components/responses/TooMany"}
    delete:
      summary: Undo every change, or one camera's
      security: [{admin: []}]
      parameters:
        - {name: camera, in: query, schema: {type: string}}
      responses:
        "204": {description: It is undone.}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/NoToken"}
        "403": {$ref: "#/components/responses/NotAdmin"}
        "404": {$ref: "#/components/responses/NoSuchThing"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /api/v1/detect:
    post:
      summary: Detects in a picture, with `serve`
      requestBody:
        required: true
        content: {image/jpeg: {}, image/png: {}, image/webp: {}, image/bmp: {}}
      responses:
        "200":
          description: The line of `saccade detect --json`.
          content:
            application/json:
              schema:
                type: object
                required: [source, frame, pts_ms, width, height, detections]
                properties:
                  detections:
                    type: array
                    items: {type: object, required: [class_id, label, score, box]}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/NotServing"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /v1/vision/detection:
    post:
      summary: The same, in DeepStack's form
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              required: [image]
              properties:
                image: {contentMediaType: image/jpeg}
                api_key: {type: string, description: "The token, in place of the header."}
                min_confidence: {type: number, minimum: 0, maximum: 1}
      responses:
        "200":
          description: Boxes in pixels.
          content:
            application/json:
              schema:
                type: object
                required: [success, predictions]
                properties:
                  predictions:
                    type: array
                    maxItems: 20
                    items: {type: object, required: [label, confidence, x_min, y_min, x_max, y_max]}
        "400": {$ref: "#/components/responses/Mistake"}
        "401": {$ref: "#/components/responses/NoToken"}
        "404": {$ref: "#/components/responses/NotServing"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/TooMany"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /counts:
    get:
      summary: Running totals
      responses:
        "200":
          description: One for each camera, zone or line, direction and label.
          content:
            application/json:
              schema:
                type: array
                items:
                  $ref: "#/components/schemas/Counted"
                  required: [total, today]
                  properties:
                    total: {type: integer}
                    today: {type: integer}
        "401": {$ref: "#/components/responses/Text"}

  /clips/{file}:
    get:
      summary: An event's `clip` or `snapshot`
      parameters:
        - {name: file, in: path, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Media"}
        "206": {$ref: "#/components/responses/Media"}
        "401": {$ref: "#/components/responses/Text"}
        "403": {$ref: "#/components/responses/Text"}
        "404": {$ref: "#/components/responses/Text"}
        "416": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}

  /status:
    get:
      summary: What `saccade status --json` prints
      responses:
        "200":
          description: service.md describes each field.
          content:
            application/json:
              schema:
                type: object
                required: [device, version, uptime_s, healthy, stalled, reloads, cameras, models, outputs, accounts, alarms, changes]
                properties:
                  healthy: {type: boolean}
                  alarms: {type: array, items: {type: string}}
                  changes:
                    type: array
                    items:
                      type: object
                      required: [camera, change]
                      properties:
                        camera: {type: string}
                        change: {enum: [added, changed, removed]}
        "401": {$ref: "#/components/responses/Text"}

  /metrics:
    get:
      summary: Prometheus's text format
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "401": {$ref: "#/components/responses/Text"}

  /healthz:
    get:
      summary: 200, or 503 while the service is stalled
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/Text"}

  /:
    get:
      summary: The page
      security: []
      responses:
        "200":
          description: It asks for the token itself.
          content:
            text/html: {}

components:
  securitySchemes:
    viewer: {type: http, scheme: bearer, description: "`http.token`. Where there is none, viewing needs no token."}
    cookie: {type: apiKey, in: cookie, name: saccade_token, description: "`http.token`, percent-encoded."}
    admin: {type: http, scheme: bearer, description: "`http.admin_token`."}

  parameters:
    camera: {name: camera, in: query, schema: {type: string}, example: gate}
    type:
      name: type
      in: query
      explode: false
      schema: {type: array, items: {$ref: "#/components/schemas/EventType"}}
      example: enter,cross
    label: {name: label, in: query, schema: {type: string}, example: circle}
    name: {name: name, in: query, description: A zone or a line., schema: {type: string}, example: yard}
    from: {name: from, in: query, schema: {type: string, format: date-time}, example: "2020-01-02T09:00:00+01:00"}
    to:
      name: to
      in: query
      description: The first moment that is left out.
      schema: {type: string, format: date-time}
      example: "2100-01-01T00:00:00Z"
    format: {name: format, in: query, schema: {enum: [json, csv], default: json}, example: csv}

  responses:
    Camera:
      description: The camera's keys.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Camera"}
    Media:
      description: The file, or the one byte range that was asked for.
      content:
        video/mp4: {}
        image/jpeg: {}
    Text:
      description: Plain text.
      content:
        text/plain: {}
    Mistake:
      description: The request is wrong, and nothing was changed.
      content: &error
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    NoToken: {description: The token is missing or wrong., content: *error}
    NotAdmin: {description: "This is the viewer's token, or there is no admin token.", content: *error}
    NoSuchThing: {description: There is no such camera or change., content: *error}
    NoHistory: {description: The history is turned off., content: *error}
    NotServing: {description: "The configuration has no `serve`.", content: *error}
    TooLarge: {description: The body is over its limit., content: *error}
    TooMany: {description: "Too many wrong tokens or changes; see Retry-After.", content: *error}
    Unavailable: {description: "The disk has failed, or the service is busy or stopping.", content: *error}

  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error: {type: string}
    EventType: {enum: [appear, disappear, enter, leave, dwell, occupancy, cross]}
    Camera:
      description: The keys of a camera in the configuration, but for `gstreamer`. `password` is never given out.
      type: object
      properties:
        uri: {type: string}
        password: {type: [string, "null"], writeOnly: true}
        zones: {type: object, additionalProperties: {type: object, required: [polygon]}}
        lines: {type: object, additionalProperties: {type: object, required: [from, to]}}
        masks: {type: array}
      not: {required: [gstreamer]}
    Event:
      description: As outputs send it. outputs.md describes each field.
      type: object
      required: [device, seq, time, source, type, track_id, class_id, label, score, box, frame, pts_ms]
      properties:
        device: {type: string}
        seq: {type: integer}
        time: {type: string, format: date-time}
        source: {type: string}
        type: {$ref: "#/components/schemas/EventType"}
        name: {type: string}
        direction: {enum: [left, right]}
        direction_name: {type: string}
        track_id: {type: integer}
        class_id: {type: integer}
        label: {type: string}
        score: {type: number}
        box: {type: array, items: {type: number}, minItems: 4, maxItems: 4}
        attributes: {type: object}
        total: {type: integer}
        count: {type: integer}
        duration_ms: {type: integer}
        frame: {type: integer}
        pts_ms: {type: number}
        clip: {type: string}
        clip_offset_ms: {type: integer}
        snapshot: {type: string}
    Counted:
      type: object
      required: [source, type, name, label]
      properties:
        source: {type: string}
        type: {enum: [enter, cross]}
        name: {type: string}
        direction: {enum: [left, right], description: For a line.}
        label: {type: string}
    Count:
      $ref: "#/components/schemas/Counted"
      required: [start, count]
      properties:
        start:
          description: With the machine's offset. The epoch stands for counts from before the history began.
          type: string
          format: date-time
        direction_name: {type: string, description: The side's name at the latest crossing.}
        count: {type: integer, minimum: 1}
