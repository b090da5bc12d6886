"""A workbench, driven by the messages that the browser would send."""

import morphlab as ml


class Driver:
    def __init__(self, *image, **options):
        self.bench = ml.Workbench(*image, **options)
        self.canvas = self.bench.widget.children[0]

    def do(self, kind, wait=True, **gesture):
        self.canvas._handle_custom_msg({"do": kind, **gesture}, [])
        if wait:
            self.bench.controller.wait()
        return self.canvas.scene

    def pixels(self, axis=0):
        return getattr(self.canvas, self.canvas.scene["slots"][axis])

    def tab(self, name):
        panels = self.bench._panels
        panels.widget.selected_index = list(panels.panels).index(name)
        panels.wait()
        assert "ml-error" not in panels.panels[name].note.value
        return panels.panels[name]
