// The browser's half of canvas.py. It draws `pixels` and `scene`, and sends each finished gesture to the kernel.
// Positions are [y, x] in the image's pixels, with pixel centres at whole numbers.

const ARRAYS = { uint8: Uint8Array, int8: Int8Array, uint16: Uint16Array, int16: Int16Array, float32: Float32Array };
const DRAG = 4; // screen pixels that make a click a drag
const CT_WINDOWS = [["soft tissue", -160, 240], ["lung", -1350, 150], ["bone", -500, 1300], ["brain", 0, 80]];
const MARK_COLOURS = { include: "#19D9A0", exclude: "#FF6E5A" };

// One table gives the buttons, the shortcuts and the help. `needs` hides what the image has no axis for.
const COMMANDS = [
  { id: "seed", bar: "tools", key: "S", label: "Seed", icon: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2M8 7a1 1 0 1 0 0 2 1 1 0 0 0 0-2",
    help: "Click inside a structure, or drag out a disc. Shift adds a piece" },
  { id: "through", bar: "tools", key: "B", label: "Point", icon: "M1.5 13C2 9 3 7 5.5 6M10.5 5c2 0 3 .5 4 1.5M8 2.5l2.5 2.5L8 7.5 5.5 5z",
    help: "Click where the boundary must pass" },
  { id: "include", bar: "tools", key: "I", label: "Include", icon: "M8 3v10M3 8h10", help: "Stroke over what belongs inside" },
  { id: "exclude", bar: "tools", key: "E", label: "Exclude", icon: "M3 8h10", help: "Stroke over what belongs outside" },
  { id: "polygon", bar: "tools", key: "D", label: "Draw", icon: "M8 2l6 4.5-2.5 7h-7L2 6.5z",
    help: "Click corners and press Enter, or drag round it" },
  { id: "pan", bar: "views", key: "H", icon: "M8 1.5v13M1.5 8h13M6 3.5l2-2 2 2M6 12.5l2 2 2-2M3.5 6l-2 2 2 2M12.5 6l2 2-2 2",
    help: "Pan; or drag with Alt or the middle button" },
  { id: "contrast", bar: "views", key: "W", icon: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M10 3v10M12 4v8",
    help: "Window and level; or drag with the right button" },
  { id: "undo", bar: "history", key: "Ctrl+Z", icon: "M5.5 3l-3 3 3 3M2.5 6H10a3.5 3.5 0 0 1 0 7H6", help: "Undo" },
  { id: "redo", bar: "history", key: "Ctrl+Y", icon: "M10.5 3l3 3-3 3M13.5 6H6a3.5 3.5 0 0 0 0 7h4", help: "Redo" },
  { id: "help", bar: "history", key: "?", icon: "M5.5 5.5a2.5 2.5 0 1 1 3.7 2.2C8.4 8.2 8 8.7 8 10M8 12.7v.3", help: "Show the shortcuts" },
  { id: "next", bar: "slice", key: "N", label: "Next boundary", help: "Try the seed's next boundary. Shift goes back" },
  { id: "clear", bar: "slice", key: "Delete", label: "Clear", help: "Remove the structure from this slice" },
  { id: "base", bar: "stack", key: "[", label: "Base", needs: "z", help: "Mark this slice as the base" },
  { id: "apex", bar: "stack", key: "]", label: "Apex", needs: "z", help: "Mark this slice as the apex" },
  { id: "doubt", bar: "stack", key: "L", label: "Least sure", needs: "tz", help: "Go to the least sure slice" },
  { id: "propagate", bar: "stack", key: "P", label: "Propagate", needs: "tz", help: "Carry the boundary on from here" },
  { id: "escape", key: "Escape", help: "Stop propagating, or drop a drawing" },
  { id: "up", key: "ArrowUp", shown: "↑ ↓", needs: "z", help: "Change slice; or scroll" },
  { id: "down", key: "ArrowDown" },
  { id: "right", key: "ArrowRight", shown: "← →", needs: "t", help: "Change frame; or scroll with Shift" },
  { id: "left", key: "ArrowLeft" },
  { id: "play", key: " ", shown: "Space", needs: "t", help: "Play the cine" },
  { id: "in", key: "+", shown: "+ −", help: "Zoom; or scroll with Ctrl" },
  { id: "in", key: "=" },
  { id: "out", key: "-" },
  { id: "reset", key: "R", help: "Reset zoom and contrast" },
  { id: "preset", key: "C", help: "Step through the CT windows" },
  { id: "flip", key: "V", help: "Flip the view upside down" },
  { id: "outlines", key: "O", help: "Hide or show the outlines" },
  { id: "pick", key: "1", shown: "1 to 9", help: "Choose a structure" },
  { id: "finish", key: "Enter" },
  { id: "back", key: "Backspace" },
];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const short = (value) => (Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(4))));
const typed = (Type, view) => new Type(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));

function pairs(view) {
  const flat = typed(Float32Array, view);
  return Array.from({ length: flat.length / 2 }, (_, i) => [flat[2 * i], flat[2 * i + 1]]);
}

function make(tag, className, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }, properties));
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text; // an equal text would still cost a layout
}

// Sizes a canvas for the screen's pixels, and returns its cleared context in CSS pixels.
function cleared(canvas, width, height) {
  const ratio = window.devicePixelRatio || 1;
  const [across, down] = [Math.round(width * ratio), Math.round(height * ratio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const context = canvas.getContext("2d");
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

// The scan and the outlines over it: zoom, pan and contrast.
class Viewport {
  constructor(stage, setup) {
    this.setup = setup;
    this.scanCanvas = make("canvas", "ml-scan", stage);
    this.canvas = make("canvas", "ml-overlay", stage);
    this.levels = document.createElement("canvas");
    this.size = setup.shape;
    this.width = this.height = 0;
    this.flip = 1;
    this.reset();
  }

  reset() {
    this.zoom = 1;
    this.centre = this.size.map((n) => (n - 1) / 2);
    this.window = [...this.setup.window];
  }

  // Screen pixels to one image pixel, down and across.
  get scale() {
    const [tall, wide] = this.setup.spacing;
    const fit = this.zoom * Math.min(this.height / (this.size[0] * tall), this.width / (this.size[1] * wide));
    return [fit * tall * this.flip, fit * wide];
  }

  toScreen([y, x], scale = this.scale) {
    return [this.width / 2 + (x - this.centre[1]) * scale[1], this.height / 2 + (y - this.centre[0]) * scale[0]];
  }

  toImage(event) {
    const box = this.canvas.getBoundingClientRect();
    const offsets = [event.clientY - box.top - this.height / 2, event.clientX - box.left - this.width / 2];
    return offsets.map((offset, axis) => this.centre[axis] + offset / this.scale[axis]);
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

  load(pixels) {
    this.pixels = { ...pixels, data: typed(ARRAYS[pixels.type], pixels.data) };
    this.shade();
  }

  valuesAt(point) {
    const { shape, stride, data } = this.pixels;
    const [row, column] = point.map((value) => Math.floor(Math.round(value) / stride));
    const start = (row * shape[1] + column) * shape[2];
    return Array.from(data.subarray(start, start + shape[2]));
  }

  shade() {
    const { shape: [rows, columns, channels], data } = this.pixels;
    if (!this.shaded) {
      Object.assign(this.levels, { width: columns, height: rows });
      this.shaded = new ImageData(columns, rows);
      this.shaded.data.fill(255);
    }
    const out = this.shaded.data, low = this.window[0], gain = 255 / (this.window[1] - low), step = channels > 1 ? 1 : 0;
    for (let from = 0, to = 0; to < out.length; from += channels, to += 4) {
      out[to] = (data[from] - low) * gain;
      out[to + 1] = (data[from + step] - low) * gain;
      out[to + 2] = (data[from + 2 * step] - low) * gain;
    }
    this.levels.getContext("2d").putImageData(this.shaded, 0, 0);
  }

  drawScan() {
    const context = cleared(this.scanCanvas, this.width, this.height);
    const [down, across] = this.scale, { stride } = this.pixels;
    context.translate(...this.toScreen([-0.5, -0.5]));
    context.scale(across * stride, down * stride);
    context.imageSmoothingEnabled = across < 10; // close up, the pixels themselves matter
    context.drawImage(this.levels, 0, 0);
  }

  drawOutlines(scene, draft, hidden) {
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
      const radii = radius ? [radius * scale[1], radius * Math.abs(scale[0])] : [2.5, 2.5];
      path.ellipse(...this.toScreen(point, scale), ...radii, 0, 0, 2 * Math.PI);
      return path;
    };
    if (!hidden) {
      for (const { contours, colour, active } of scene.structures) {
        const path = route(contours.map(pairs));
        context.fillStyle = colour + (active ? "30" : "20");
        context.fill(path, "evenodd");
        stroke(path, "#0007", active ? 4 : 3); // so that it shows on bright tissue too
        stroke(path, colour, active ? 2 : 1.5);
      }
      stroke(route(scene.truth.map(pairs)), this.setup.truthColour, 1.25, [3, 5]);
      marker(route(scene.ghost.map(pairs)), "#fff");
      for (const [y, x, radius] of scene.seeds) marker(disc([y, x], radius), "#fff");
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
    if (draft?.tool === "seed") marker(disc(draft.points[0], draft.radius), "#fff");
    else if (draft) {
      marker(route([[...draft.points, draft.cursor ?? draft.points.at(-1)]], false), MARK_COLOURS[draft.tool] ?? "#fff");
      marker(disc(draft.points[0]), MARK_COLOURS[draft.tool] ?? "#fff");
    }
  }
}

// A slider along z or t, with a bar for each segmented plane: as tall as its confidence, and solid if edited.
class Strip {
  constructor(parent, dim, count, go) {
    Object.assign(this, { dim, count, width: 0 });
    const row = make("div", "ml-strip", parent), name = dim === "t" ? "Frame" : "Slice";
    this.label = make("span", "", row);
    this.name = name;
    this.canvas = make("canvas", "", row, { role: "slider", ariaLabel: name, ariaValueMin: 0, ariaValueMax: count - 1 });
    this.canvas.onpointerdown = this.canvas.onpointermove = (event) => {
      if (event.type === "pointerdown") this.canvas.setPointerCapture(event.pointerId);
      if (this.canvas.hasPointerCapture(event.pointerId)) go(Math.floor((event.offsetX / this.width) * count));
    };
  }

  draw(cells, place, colour, ends) {
    const height = 22, context = cleared(this.canvas, this.width, height), cell = this.width / this.count;
    const gap = cell > 4 ? 1 : 0, ink = getComputedStyle(this.canvas).color;
    for (let i = 0; i < this.count; i++) {
      Object.assign(context, { fillStyle: ink, globalAlpha: 0.1 });
      context.fillRect(i * cell, 2, cell - gap, height - 4);
      if (!cells.getUint8(2 * i)) continue;
      const tall = 3 + ((height - 7) * cells.getUint8(2 * i)) / 100;
      Object.assign(context, { fillStyle: colour, globalAlpha: cells.getUint8(2 * i + 1) ? 1 : 0.5 });
      context.fillRect(i * cell, height - 2 - tall, cell - gap, tall);
    }
    Object.assign(context, { globalAlpha: 1, fillStyle: ink, strokeStyle: ink, lineWidth: 1.5 });
    Object.assign(context, { font: "bold 11px sans-serif", textAlign: "center" });
    context.strokeRect(place * cell + 0.75, 0.75, Math.max(cell - gap - 1.5, 1), height - 1.5);
    for (const [end, at] of Object.entries(this.dim === "z" ? ends : {})) {
      context.fillText(cell > 34 ? end : end[0].toUpperCase(), clamp((at + 0.5) * cell, 5, this.width - 5), 15);
    }
    setText(this.label, `${this.name} ${place}`);
    this.canvas.ariaValueNow = place;
  }
}

class Bench {
  constructor(model, el) {
    this.model = model;
    this.setup = model.get("setup");
    this.axes = this.setup.leading;
    this.tool = "seed";
    this.name = Math.random().toString(36).slice(2); // other views of this widget hear our answers too
    this.sent = this.scrolled = this.presets = 0;
    this.build(el);
    this.listen();
    this.update();
  }

  build(el) {
    const root = (this.root = make("div", "ml-canvas", el, { tabIndex: 0 }));
    const top = make("div", "ml-bar", root);
    const stage = (this.stage = make("div", "ml-stage", root));
    this.view = new Viewport(stage, this.setup);
    this.chips = make("div", "ml-chips", stage);
    this.facts = make("div", "ml-corner ml-facts", stage);
    this.readout = make("div", "ml-corner ml-readout", stage);
    this.help = make("div", "ml-help", stage, { hidden: true });
    this.strips = this.axes.map((dim) => new Strip(root, dim, this.setup.sizes[dim], (to) => this.goTo(dim, to)));
    const bottom = make("div", "ml-bar", root), foot = make("div", "ml-foot", root);
    this.message = make("span", "ml-message", foot, { role: "status" });
    this.saved = make("span", "ml-saved", foot);
    const bars = {};
    for (const name of ["tools", "views", "history"]) bars[name] = make("div", `ml-group ml-${name}`, top);
    for (const name of ["slice", "stack"]) bars[name] = make("div", `ml-group ml-${name}`, bottom);
    this.buttons = {};
    this.commands = COMMANDS.filter(({ needs }) => !needs || this.axes.some((dim) => needs.includes(dim)));
    for (const { id, bar, key, shown, label, icon, help } of this.commands) {
      if (help) {
        const row = make("div", "", this.help);
        make("kbd", "", row, { textContent: shown ?? key });
        make("span", "", row, { textContent: bar === "tools" ? `${label}. ${help}` : help });
      }
      if (!bar) continue;
      const button = make("button", "", bars[bar], { title: `${help} (${key})`, ariaLabel: label ?? help.split(";")[0] });
      if (icon) button.innerHTML = `<svg viewBox="0 0 16 16"><path d="${icon}"/></svg>`;
      if (label) make("span", "", button, { textContent: label });
      button.dataset.id = id;
      button.onclick = (event) => {
        this.focus();
        this.run(id, event);
      };
      this.buttons[id] = button;
    }
    if (this.axes.length === 2) {
      this.along = make("select", "", bars.stack, { ariaLabel: "Propagate through" });
      for (const [value, text] of [["tz", "both"], ["z", "slices"], ["t", "frames"]]) this.along.add(new Option(text, value));
    }
    this.setTool("seed");
  }

  listen() {
    const { canvas } = this.view;
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => this.release(event);
    canvas.onpointercancel = () => this.drop();
    canvas.onpointerleave = () => this.read((this.pointer = null));
    canvas.ondblclick = () => this.run("finish");
    canvas.oncontextmenu = (event) => (event.preventDefault(), event.stopPropagation());
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.root.onkeydown = (event) => this.key(event);
    this.help.onclick = () => this.run("help");
    this.changed = () => this.update();
    this.model.on("change:scene", this.changed);
    this.resizing = new ResizeObserver(() => {
      Object.assign(this.view, { width: this.stage.clientWidth, height: this.stage.clientHeight });
      for (const strip of this.strips) strip.width = strip.canvas.clientWidth;
      this.draw(true);
    });
    this.resizing.observe(this.stage);
    this.theme = new MutationObserver(() => this.draw());
    this.theme.observe(document.body, { attributeFilter: ["data-jp-theme-name"] });
  }

  close() {
    this.model.off("change:scene", this.changed);
    this.resizing.disconnect();
    this.theme.disconnect();
    clearInterval(this.playing);
    clearTimeout(this.patience);
  }

  focus() {
    this.root.focus({ preventScroll: true });
  }

  // The kernel

  send(gesture) {
    this.asked = `${this.name}-${++this.sent}`;
    this.model.send({ plane: this.view.pixels.plane, ...gesture, id: this.asked });
    clearTimeout(this.patience);
    this.patience = setTimeout(() => {
      this.asked = null;
      this.say("note", "Waiting for the kernel. If it was restarted, run the cell again: the log resumes.");
    }, 3000);
  }

  update() {
    this.scene = this.model.get("scene");
    const pixels = this.model.get("pixels"), moved = String(pixels.plane) !== String(this.view.pixels?.plane ?? "none");
    if (moved) this.view.load(pixels);
    if (this.scene.answered === `${this.name}-${this.sent}`) {
      this.asked = null;
      clearTimeout(this.patience);
    }
    this.draw(moved);
    this.showState();
    this.pursue();
  }

  // One request for a plane is in flight at a time, so a fast wheel never builds a queue.
  goTo(dim, place) {
    const axis = this.axes.indexOf(dim);
    this.wanted = [...(this.wanted ?? this.view.pixels.plane)];
    this.wanted[axis] = clamp(place, 0, this.setup.sizes[dim] - 1);
    this.pursue();
  }

  step(dim, by, round = false) {
    if (!this.axes.includes(dim)) dim = this.axes[0];
    if (!dim) return;
    const place = (this.wanted ?? this.view.pixels.plane)[this.axes.indexOf(dim)] + by;
    this.goTo(dim, round ? place % this.setup.sizes[dim] : place);
  }

  pursue() {
    if (!this.wanted || this.asked) return;
    if (String(this.wanted) === String(this.view.pixels.plane)) this.wanted = null;
    else this.send({ do: "go", plane: this.wanted });
  }

  // Drawing

  draw(scan = false) {
    if (!this.view.width) return;
    if (scan) this.view.drawScan();
    this.view.drawOutlines(this.scene, this.draft, this.hidden);
    const { colour } = this.scene.structures.find(({ active }) => active);
    this.strips.forEach((strip, i) => strip.draw(this.scene.strips[i], this.view.pixels.plane[i], colour, this.scene.ends));
    this.read();
    this.root.dataset.drawn = this.scene.answered ?? "";
  }

  read() {
    const { view, pointer } = this, [low, high] = view.window;
    let text = `W ${short(Number((high - low).toPrecision(3)))}  L ${short(Number(((high + low) / 2).toPrecision(3)))}`;
    if (pointer && view.inside(pointer)) {
      text = `y ${Math.round(pointer[0])}  x ${Math.round(pointer[1])}  value ${view.valuesAt(pointer).map(short).join(", ")}`;
    }
    setText(this.readout, text);
  }

  say(kind, text) {
    this.message.dataset.kind = text ? kind : "hint";
    setText(this.message, text || `${COMMANDS.find(({ id }) => id === this.tool).help}.`);
  }

  showState() {
    const { scene, buttons } = this, working = scene.working !== null;
    for (const [id, can] of Object.entries(scene.can)) {
      if (buttons[id]) buttons[id].disabled = id === "propagate" ? !(can || working) : !can || working;
    }
    if (buttons.propagate) setText(buttons.propagate.lastChild, (buttons.propagate.ariaLabel = working ? "Stop" : "Propagate"));
    for (const end of ["base", "apex"]) {
      if (buttons[end]) buttons[end].ariaPressed = scene.ends[end] === this.view.pixels.plane.at(-1);
    }
    this.root.classList.toggle("ml-working", working);
    if (working && scene.message[0] !== "error") this.say("info", `Propagating: ${scene.working} found so far.`);
    else this.say(...scene.message);
    setText(this.facts, scene.facts.join("  ·  "));
    setText(this.saved, scene.unsaved ? "Not saved" : scene.log ? "Autosave on" : "Autosave off");
    Object.assign(this.saved, { title: scene.log ?? "", className: scene.unsaved ? "ml-saved ml-error" : "ml-saved" });
    this.showStructures();
  }

  showStructures() {
    const listed = JSON.stringify(this.scene.structures.map(({ name, colour, active }) => [name, colour, active]));
    if (listed === this.listed) return;
    this.listed = listed;
    this.chips.replaceChildren();
    const button = (parent, textContent, title, action) =>
      make("button", "", parent, { textContent, title, onclick: () => (this.focus(), action()) });
    for (const { name, colour, active } of this.scene.structures) {
      const chip = make("span", active ? "ml-chip ml-active" : "ml-chip", this.chips);
      chip.style.setProperty("--colour", colour);
      if (active) {
        const label = button(chip, name, "Rename", () => this.rename(label, name));
        button(chip, "×", "Remove this structure", () => this.send({ do: "remove", name }));
      } else button(chip, name, "Work on this structure", () => this.send({ do: "select", name }));
    }
    button(make("span", "ml-chip ml-add", this.chips), "+", "Add a structure", () => this.send({ do: "add" }));
  }

  rename(label, name) {
    const input = Object.assign(document.createElement("input"), { value: name, maxLength: 100, ariaLabel: "Name" });
    label.replaceWith(input);
    input.focus({ preventScroll: true });
    input.select();
    input.onkeydown = (event) => {
      event.stopPropagation();
      if (event.key === "Escape") input.value = name;
      if (event.key === "Escape" || event.key === "Enter") this.focus();
    };
    input.onblur = () => {
      input.onblur = null;
      if (input.value !== name) this.send({ do: "rename", name, to: input.value });
      input.replaceWith(label);
    };
  }

  // Commands

  setTool(tool) {
    this.tool = this.root.dataset.tool = tool;
    for (const { id, bar } of this.commands) {
      if (bar === "tools" || bar === "views") this.buttons[id].ariaPressed = id === tool;
    }
    this.say("hint", "");
    this.drop();
  }

  drop() {
    this.draft = this.drag = null;
    this.draw();
  }

  run(id, event) {
    const { view, draft } = this, working = this.scene.working !== null;
    const actions = {
      help: () => (this.help.hidden = !this.help.hidden),
      next: () => this.send({ do: "next", step: event.shiftKey ? -1 : 1 }),
      propagate: () => this.send(working ? { do: "stop" } : { do: "propagate", along: this.along?.value ?? this.axes[0] }),
      escape: () => (draft ? this.drop() : working ? this.send({ do: "stop" }) : (this.help.hidden = true)),
      finish: () => draft?.tool === "polygon" && draft.points.length > 2 && this.commit(),
      back: () => (draft?.points.length > 1 ? draft.points.pop() : this.drop()),
      up: () => this.step("z", 1),
      down: () => this.step("z", -1),
      right: () => this.step("t", 1),
      left: () => this.step("t", -1),
      play: () => this.play(),
      in: () => view.zoomBy(1.25, this.pointer ?? undefined),
      out: () => view.zoomBy(0.8, this.pointer ?? undefined),
      reset: () => (view.reset(), view.shade()),
      preset: () => {
        const [name, ...window] = CT_WINDOWS[this.presets++ % CT_WINDOWS.length];
        view.window = window;
        view.shade();
        this.say("info", `CT window: ${name}. R resets it.`);
      },
      flip: () => (view.flip *= -1),
      outlines: () => (this.hidden = !this.hidden),
    };
    if (id === "undo" && draft) id = "back";
    if (actions[id]) {
      actions[id]();
      this.draw(true);
    } else if (["tools", "views"].includes(COMMANDS.find((command) => command.id === id).bar)) this.setTool(id);
    else this.send({ do: id });
  }

  play(on = !this.playing) {
    clearInterval(this.playing);
    const pause = clamp(1000 * (this.setup.frameTime ?? 0.08), 30, 500);
    this.playing = on && setInterval(() => this.asked || this.step("t", 1, true), pause);
  }

  key(event) {
    if (["Tab", "Shift", "Control", "Meta", "Alt"].includes(event.key) || /^F\d/.test(event.key)) return;
    let key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
    if (event.target !== this.root && (event.target === this.along || key === "Enter" || key === " ")) {
      return event.stopPropagation(); // a focused button or list keeps its own keys
    }
    // AltGr, which types brackets on many keyboards, arrives as Ctrl with Alt.
    if ((event.ctrlKey && !event.altKey) || event.metaKey) key = `Ctrl+${key === "Z" && event.shiftKey ? "Y" : key}`;
    const command = this.commands.find((command) => command.key === key);
    if ((!command && key.startsWith("Ctrl+")) || (key === "Enter" && event.shiftKey)) return;
    // Any other plain key would reach the notebook, where X cuts the cell.
    event.preventDefault();
    event.stopPropagation();
    const structure = /^[1-9]$/.test(key) && this.scene.structures[key - 1];
    if (structure) this.send({ do: "select", name: structure.name });
    else if (command) this.run(command.id, event);
  }

  // The pointer

  wheel(event) {
    const turn = (event.deltaY || event.deltaX) * (event.deltaMode ? 33 : 1);
    if (event.ctrlKey || event.metaKey) {
      this.view.zoomBy(Math.exp(-clamp(turn, -25, 25) / 110), this.view.toImage(event));
      this.draw(true);
    } else if (this.axes.length) {
      this.scrolled += turn; // a trackpad sends many small turns
      if (Math.abs(this.scrolled) >= 40) {
        this.step(event.shiftKey ? "t" : "z", -Math.sign(this.scrolled));
        this.scrolled = 0;
      }
    } else return; // one slice has nothing to scroll, so the page does
    event.preventDefault();
    event.stopPropagation();
  }

  press(event) {
    event.preventDefault();
    this.focus();
    const { view } = this, point = view.toImage(event);
    const tool = event.button === 2 ? "contrast" : event.button === 1 || event.altKey ? "pan" : this.tool;
    if ((tool === "seed" || tool === "through") && !view.inside(point)) return;
    view.canvas.setPointerCapture(event.pointerId);
    this.drag = { tool, from: event, centre: view.centre, window: view.window, moved: false, fresh: !this.draft };
    if (tool === "pan" || tool === "contrast") return;
    this.play(false);
    this.hidden = false;
    if (this.draft?.points.length > 2 && this.near(this.draft.points[0], point, 8)) return this.commit();
    this.draft ??= { tool, points: [] };
    if (!this.draft.points.length || !this.near(this.draft.points.at(-1), point, 2)) this.draft.points.push(view.clamped(point));
    if (tool === "seed") this.prepare(event.shiftKey);
    this.draw();
  }

  // The kernel starts on a click while the button is still down. A tap is over before that would help.
  prepare(add) {
    const { draft } = this, gesture = { do: "prepare", plane: this.view.pixels.plane, points: draft.points, add };
    setTimeout(() => this.draft === draft && this.model.send(gesture), 10);
  }

  near(one, other, distance) {
    const [a, b] = [one, other].map((point) => this.view.toScreen(point));
    return Math.hypot(a[0] - b[0], a[1] - b[1]) < distance;
  }

  move(event) {
    const { view, drag, draft } = this, point = (this.pointer = view.toImage(event));
    if (draft?.tool === "polygon") draft.cursor = point;
    if (!drag) return draft ? this.draw() : this.read();
    const shift = [event.clientY - drag.from.clientY, event.clientX - drag.from.clientX];
    drag.moved ||= Math.hypot(...shift) > DRAG;
    if (drag.tool === "pan") {
      view.centre = view.clamped(drag.centre.map((value, axis) => value - shift[axis] / view.scale[axis]));
    } else if (drag.tool === "contrast") {
      const [low, high] = drag.window, width = (high - low) * Math.exp(shift[1] / 200);
      const level = (low + high) / 2 + ((high - low) * shift[0]) / 300;
      view.window = [level - width / 2, level + width / 2];
      view.shade();
      this.pointer = null;
    } else if (!draft || !drag.moved) return;
    else if (drag.tool === "seed") draft.radius = Math.max(Math.hypot(...point.map((v, axis) => v - draft.points[0][axis])), 1);
    else if (drag.tool === "through") draft.points = [view.clamped(point)];
    else if (!this.near(draft.points.at(-1), point, 3)) draft.points.push(view.clamped(point));
    this.draw(drag.tool === "pan" || drag.tool === "contrast");
  }

  release(event) {
    const { drag, draft } = this;
    this.drag = null;
    if (!drag || !draft || drag.tool !== draft.tool) return;
    if (draft.tool !== "polygon" || (drag.fresh && drag.moved && draft.points.length > 8)) this.commit(event.shiftKey);
  }

  commit(add = false) {
    const { tool, points, radius } = this.draft;
    this.draft = this.drag = this.wanted = null;
    const seed = tool === "seed" ? { add, radius: radius ? Math.round(100 * radius) / 100 : null } : {};
    this.send({ do: tool, points, ...seed }); // the stroke stays on the screen until the answer replaces it
  }
}

export default {
  render({ model, el }) {
    const bench = new Bench(model, el);
    return () => bench.close();
  },
};
