# A sample classifier, for a camera's `then`. It names the colour of a shape that scenes.py draws.
path: sample-colour.cfg
weights: sample-colour.weights
labels: [red, yellow, green, blue]
