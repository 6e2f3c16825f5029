"""Every chart of the console and of the reports, as SVG to inline. Nothing here imports a feature.

`quality`, `splits`, `populations`, `health` and `fairness` choose what a chart shows, and `draw/` puts it on a
matplotlib figure. Colours come from `core.analysis.export.readable.palette`. Drawing holds the interpreter's lock, so
draw only in a helper process. `evidence` writes its own SVG, and is quick enough for any process.
"""
