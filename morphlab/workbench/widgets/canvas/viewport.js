// One plane: the scan and the outlines over it, with zoom, pan and contrast.
// Positions are [row, column] of the plane as it is stored, with pixel centres at whole numbers.

const ARRAYS = { uint8: Uint8Array, int8: Int8Array, uint16: Uint16Array, int16: Int16Array, float32: Float32Array };
const MARK_COLOURS = { include: "#19D9A0", exclude: "#FF6E5A" };

class Viewport {
  // `setup` has the plane's `axis`, `shape` and `spacing`, and how to turn and label it.
  constructor(parent, setup, truthColour) {
    Object.assign(this, { setup, truthColour, axis: setup.axis, size: setup.shape, width: 0, height: 0 });
    const stage = (this.stage = make("div", "ml-stage", parent));
    stage.dataset.axis = setup.axis;
    this.scanCanvas = make("canvas", "ml-scan", stage);
    this.canvas = make("canvas", "ml-overlay", stage);
    this.title = make("div", "ml-corner ml-title", stage);
    this.sides = ["top", "right", "bottom", "left"].map((side) => make("div", `ml-letter ml-${side}`, stage));
    this.levels = document.createElement("canvas");
    this.reset();
  }

  reset() {
    this.zoom = this.flip = 1;
    this.centre = this.size.map((n) => (n - 1) / 2);
  }

  // Screen pixels to one image pixel, along rows and along columns, with their signs.
  get scale() {
    const { spacing, signs, swap } = this.setup, room = swap ? [this.width, this.height] : [this.height, this.width];
    const fit = this.zoom * Math.min(...room.map((length, axis) => length / (this.size[axis] * spacing[axis])));
    return spacing.map((length, axis) => fit * length * signs[axis] * (axis === Number(swap) ? this.flip : 1));
  }

  // Between [down, right] on the screen and [row, column]. It is its own inverse.
  turned([a, b]) {
    return this.setup.swap ? [b, a] : [a, b];
  }

  toScreen(point, scale = this.scale) {
    const [down, right] = this.turned(point.map((value, axis) => (value - this.centre[axis]) * scale[axis]));
    return [this.width / 2 + right, this.height / 2 + down];
  }

  toImage(event) {
    const box = this.canvas.getBoundingClientRect();
    const offsets = [event.clientY - box.top - this.height / 2, event.clientX - box.left - this.width / 2];
    return this.turned(offsets).map((offset, axis) => this.centre[axis] + offset / this.scale[axis]);
  }

  label(place) {
    const { name, sides } = this.setup, flipped = this.flip < 0;
    setText(this.title, [place === null ? "" : `${name} ${place}`, flipped ? "flipped" : ""].filter(Boolean).join("  ·  "));
    this.sides.forEach((node, i) => setText(node, sides[flipped && i % 2 === 0 ? 2 - i : i] ?? ""));
  }

  inside(point) {
    return point.every((value, axis) => value >= -0.5 && value < this.size[axis] - 0.5);
  }

  clamped(point) {
    return point.map((value, axis) => Math.round(100 * clamp(value, -0.5, this.size[axis] - 0.51)) / 100);
  }

  zoomBy(factor, about = this.centre) {
    const zoom = clamp(this.zoom * factor, 0.5, Math.max(...this.size) / 8 + 1);
    this.centre = this.clamped(this.centre.map((value, axis) => about[axis] + ((value - about[axis]) * this.zoom) / zoom));
    this.zoom = zoom;
  }

  load(pixels, window) {
    this.pixels = { ...pixels, data: typed(ARRAYS[pixels.type], pixels.data) };
    this.shade(window);
  }

  valuesAt(point) {
    const { shape, stride, data } = this.pixels;
    const [row, column] = point.map((value) => Math.floor(Math.round(value) / stride));
    const start = (row * shape[1] + column) * shape[2];
    return Array.from(data.subarray(start, start + shape[2]));
  }

  shade([low, high]) {
    const { shape: [rows, columns, channels], data } = this.pixels;
    if (!this.shaded) {
      Object.assign(this.levels, { width: columns, height: rows });
      this.shaded = new ImageData(columns, rows);
    }
    // A whole pixel is written at once, which is faster than its clamped bytes are.
    const out = new Int32Array(this.shaded.data.buffer), gain = 255 / (high - low);
    const level = (from) => Math.min(Math.max((data[from] - low) * gain + 0.5, 0), 255) | 0;
    for (let from = 0, to = 0; to < out.length; from += channels, to++) {
      out[to] = 0xff000000 | (channels > 1 ? level(from) | (level(from + 1) << 8) | (level(from + 2) << 16) : level(from) * 0x10101);
    }
    this.levels.getContext("2d").putImageData(this.shaded, 0, 0);
  }

  drawScan() {
    const context = cleared(this.scanCanvas, this.width, this.height);
    const [down, across] = this.scale, { stride } = this.pixels;
    context.translate(...this.toScreen([-0.5, -0.5]));
    if (this.setup.swap) context.transform(0, across * stride, down * stride, 0, 0, 0);
    else context.scale(across * stride, down * stride);
    context.imageSmoothingEnabled = Math.abs(across) < 10; // close up, the pixels themselves matter
    context.drawImage(this.levels, 0, 0);
  }

  drawOutlines(scene, draft, hidden, cross) {
    const context = cleared(this.canvas, this.width, this.height), scale = this.scale;
    context.lineJoin = context.lineCap = "round";
    const route = (paths, closed = true) => {
      const path = new Path2D();
      for (const points of paths) {
        points.forEach((point, i) => path[i ? "lineTo" : "moveTo"](...this.toScreen(point, scale)));
        if (closed) path.closePath();
      }
      return path;
    };
    const stroke = (path, colour, width, dashes = []) => {
      Object.assign(context, { strokeStyle: colour, lineWidth: width });
      context.setLineDash(dashes);
      context.stroke(path);
    };
    const marker = (path, colour) => {
      stroke(path, "#000a", 3.5);
      stroke(path, colour, 1.5);
    };
    const glyph = (point, shape) => new Path2D(`M${this.toScreen(point, scale)}${shape}`);
    const disc = (point, radius) => {
      const path = new Path2D();
      const radii = radius ? this.turned(scale.map((s) => radius * Math.abs(s))).reverse() : [2.5, 2.5];
      path.ellipse(...this.toScreen(point, scale), ...radii, 0, 0, 2 * Math.PI);
      return path;
    };
    const box = ([y0, x0], [y1, x1]) => route([[[y0, x0], [y0, x1], [y1, x1], [y1, x0]]]);
    if (!hidden) {
      if (cross) stroke(glyph(cross, "m8 0h9999m-10015 0h-9999m10007 8v9999m0-10015v-9999"), "#56b4e988", 1);
      for (const { contours, colour, active } of scene.structures) {
        const path = route(contours.map(pairs));
        context.fillStyle = colour + (active ? "30" : "20");
        context.fill(path, "evenodd");
        stroke(path, "#0007", active ? 4 : 3); // so that it shows on bright tissue too
        stroke(path, colour, active ? 2 : 1.5);
      }
      stroke(route(scene.truth.map(pairs)), this.truthColour, 1.25, [3, 5]);
      marker(route(scene.ghost.map(pairs)), "#fff");
      for (const [y, x, ...more] of scene.seeds) marker(more.length > 1 ? box([y, x], more) : disc([y, x], more[0]), "#fff");
      // Marks differ in shape as well as in colour.
      const shapes = { through: "m0-4 4 4-4 4-4-4z", include: "m-3 0h6m-3-3v6", exclude: "m-3 0h6" };
      for (const [kind, view] of Object.entries(scene.marks)) {
        let last = [Infinity, Infinity];
        for (const point of pairs(view)) {
          const place = this.toScreen(point, scale);
          if (kind !== "through" && Math.hypot(place[0] - last[0], place[1] - last[1]) < 10) continue;
          marker(glyph(point, shapes[kind]), MARK_COLOURS[kind] ?? "#fff");
          last = place;
        }
      }
    }
    if (["seed", "many", "heart"].includes(draft?.tool)) marker(disc(draft.points[0], draft.radius), "#fff");
    else if (draft?.tool === "box") marker(box(draft.points[0], draft.points.at(-1)), "#fff");
    else if (draft) {
      marker(route([[...draft.points, draft.cursor ?? draft.points.at(-1)]], false), MARK_COLOURS[draft.tool] ?? "#fff");
      marker(disc(draft.points[0]), MARK_COLOURS[draft.tool] ?? "#fff");
    }
  }
}
