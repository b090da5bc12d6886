// The browser's half of the canvas. It draws what the kernel sends, and sends back each finished gesture.

const DRAG = 4; // screen pixels that make a click a drag
const NUDGE = 6; // milliseconds
const CT_WINDOWS = [["soft tissue", -160, 240], ["lung", -1350, 150], ["bone", -500, 1300], ["brain", 0, 80]];
const DIMS = ["yx", "zx", "zy"]; // of the planes across z, y and x
const CLICKS = ["seed", "many", "heart", "through"]; // the tools that need a point inside the image
const NO_KERNEL = "The kernel does not answer, so nothing here is being saved. If it was restarted, run the cell again: the log resumes.";

class Bench {
  constructor(model, el) {
    this.model = model;
    this.setup = model.get("setup");
    this.leading = this.setup.leading;
    this.three = this.setup.views.length > 1;
    this.axes = this.three ? [...this.leading, "y", "x"] : this.leading; // those that a place in sight has
    this.window = [...this.setup.window];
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
    const foot = make("div", "ml-foot", root); // above the image, where a small screen still shows it
    this.chips = new Chips(root, (gesture) => this.send(gesture), () => this.focus());
    const stages = make("div", this.three ? "ml-stages ml-three" : "ml-stages", root);
    this.views = this.setup.views.map((setup) => new Viewport(stages, setup, this.setup.truthColour));
    [this.view] = this.views; // the one that the pointer was last in
    this.facts = make("div", "ml-corner ml-facts", this.view.stage);
    this.readout = make("div", "ml-corner ml-readout", this.view.stage);
    this.help = make("div", "ml-help", stages, { hidden: true });
    this.strips = this.leading.map((dim) => new Strip(root, dim, this.setup.sizes[dim], (to) => this.goTo({ [dim]: to })));
    const bottom = make("div", "ml-bar", root);
    make("b", "ml-case", foot, { textContent: this.setup.title, hidden: !this.setup.title });
    this.message = make("span", "ml-message", foot, { role: "status" });
    this.offer = make("button", "ml-offer", foot, { textContent: "Undo that", hidden: true });
    this.offer.onclick = () => (this.focus(), this.send({ do: "undo" }));
    this.saved = make("span", "ml-saved", foot);
    const bars = {};
    for (const name of ["tools", "views", "history"]) bars[name] = make("div", `ml-group ml-${name}`, top);
    for (const name of ["slice", "stack"]) bars[name] = make("div", `ml-group ml-${name}`, bottom);
    this.buttons = {};
    const has = [...this.leading, this.three ? "3" : "m", ...(this.setup.heart ? ["h"] : [])];
    this.commands = COMMANDS.filter(({ needs }) => !needs || has.some((letter) => needs.includes(letter)));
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
    const choose = (ariaLabel, options) => {
      const list = make("select", "", bars.stack, { ariaLabel, title: ariaLabel });
      for (const [value, text] of Object.entries(options)) list.add(new Option(text, value));
      return list;
    };
    if (this.leading.length === 2) this.along = choose("Propagate through", { tz: "both", z: "slices", t: "frames" });
    else if (this.leading.includes("z")) this.mode = choose("Model", { auto: "auto", slices: "by slice", "3d": "true 3D" });
    this.setTool("seed");
  }

  listen() {
    for (const view of this.views) {
      const { canvas } = view, inside = (handler) => (event) => handler.call(this, event, (this.view = this.draft?.view ?? view) === view);
      canvas.onpointerdown = inside(this.press);
      canvas.onpointermove = inside(this.move);
      canvas.onpointerup = (event) => this.release(event);
      canvas.onpointercancel = () => this.drop();
      canvas.onpointerleave = () => this.read((this.pointer = null));
      canvas.ondblclick = (event) => this.run("finish", event);
      canvas.oncontextmenu = (event) => (event.preventDefault(), event.stopPropagation());
      canvas.addEventListener("wheel", inside(this.wheel), { passive: false });
    }
    this.root.onkeydown = (event) => this.key(event);
    this.help.onclick = () => this.run("help");
    this.changed = () => this.update();
    this.model.on("change:scene", this.changed);
    this.heard = (message, contours) => {
      if (message.prepared && message.prepared === this.draft?.id) this.draft.found = { ...message, contours };
      if (message !== "working" || !this.asked) return;
      clearTimeout(this.patience);
      this.say("info", this.scene.compiling || "Working. A tool compiles when it is first used.");
    };
    this.model.on("msg:custom", this.heard);
    this.resizing = new ResizeObserver(() => {
      for (const view of this.views) Object.assign(view, { width: view.stage.clientWidth, height: view.stage.clientHeight });
      for (const strip of this.strips) strip.width = strip.canvas.clientWidth;
      this.draw(this.views);
    });
    this.resizing.observe(this.views[0].stage);
    this.theme = new MutationObserver(() => this.draw());
    this.theme.observe(document.body, { attributeFilter: ["data-jp-theme-name"] });
  }

  close() {
    this.model.off("change:scene", this.changed);
    this.model.off("msg:custom", this.heard);
    this.resizing.disconnect();
    this.theme.disconnect();
    clearInterval(this.playing);
    clearTimeout(this.patience);
  }

  focus() {
    this.root.focus({ preventScroll: true });
  }

  // The kernel

  get plane() {
    return this.views[0].pixels.plane;
  }

  // The plane in sight and, with three planes, the crosshair's y and x.
  get place() {
    return [...this.plane, ...this.scene.cross];
  }

  send(gesture) {
    this.asked = `${this.name}-${++this.sent}`;
    clearTimeout(this.patience);
    this.patience = setTimeout(() => this.lost(), 3000);
    this.post({ ...gesture, id: this.asked });
    this.nudge(this.asked, 2);
  }

  // Jupyter's server leaves Nagle's algorithm on, so an answer waits until we acknowledge the kernel's "busy"
  // before it. TCP puts that off for 40 ms or more, unless we have something to send.
  nudge(asked, times) {
    if (times) setTimeout(() => this.asked === asked && (this.post({ do: "nudge" }), this.nudge(asked, times - 1)), NUDGE);
  }

  post(gesture) {
    try {
      this.model.send({ plane: this.plane, cross: this.scene.cross, ...gesture });
    } catch {
      this.lost(); // a restart has closed the channel
    }
  }

  lost() {
    this.asked = this.wanted = null;
    this.say("note", this.scene.compiling ? this.scene.compiling : NO_KERNEL);
    if (!this.scene.compiling) Object.assign(this.saved, { textContent: "Not saved", className: "ml-saved ml-error" });
    this.draw();
  }

  update() {
    this.scene = this.model.get("scene");
    const moved = this.views.filter((view) => {
      const pixels = this.model.get(this.scene.slots[view.axis]);
      return String(pixels.plane) !== String(view.pixels?.plane ?? "none") && !view.load(pixels, this.window);
    });
    if (this.scene.answered === `${this.name}-${this.sent}`) {
      this.asked = null;
      clearTimeout(this.patience);
    }
    this.draw(moved);
    this.showState();
    this.pursue();
  }

  // One request for a plane is in flight at a time, so a fast wheel never builds a queue.
  goTo(places) {
    if (this.draft?.tool === "polygon") return this.say("note", "A drawing is open in this slice. Press Enter to finish it, or Escape to drop it.");
    this.wanted = this.axes.map((dim, axis) => clamp(Math.round(places[dim] ?? (this.wanted ?? this.place)[axis]), 0, this.setup.sizes[dim] - 1));
    this.pursue();
  }

  step(dim, by, round = false) {
    if (dim === "z") dim = "zyx"[this.view.axis];
    if (!this.axes.includes(dim)) dim = this.axes[0];
    if (!dim) return;
    const place = (this.wanted ?? this.place)[this.axes.indexOf(dim)] + by;
    this.goTo({ [dim]: round ? place % this.setup.sizes[dim] : place });
  }

  pursue() {
    if (!this.wanted || this.asked) return;
    if (String(this.wanted) === String(this.place)) this.wanted = null;
    else this.send({ do: "go", plane: this.wanted.slice(0, this.leading.length), cross: this.wanted.slice(this.leading.length) });
  }

  // Drawing

  draw(scans = []) {
    if (!this.view.width) return;
    const place = this.three && this.place.slice(-3);
    for (const view of this.views) {
      const scene = view.axis ? { ...this.scene, ...this.scene.across[view.axis - 1] } : this.scene;
      if (scans.includes(view)) view.drawScan();
      view.drawOutlines(scene, this.draft?.view === view ? this.draft : null, this.hidden, place && place.filter((_, axis) => axis !== view.axis));
      view.label(place ? place[view.axis] : null);
    }
    const { colour } = this.scene.structures.find(({ active }) => active);
    this.strips.forEach((strip, i) => strip.draw(this.scene.strips[i], this.plane[i], colour, this.scene.ends));
    this.read();
    this.root.dataset.drawn = this.scene.answered ?? "";
  }

  shade(window) {
    this.window = [...window];
    for (const view of this.views) view.shade(window);
  }

  read() {
    const { view, pointer } = this, [low, high] = this.window;
    let text = `W ${short(Number((high - low).toPrecision(3)))}  L ${short(Number(((high + low) / 2).toPrecision(3)))}`;
    if (pointer && view.inside(pointer)) {
      const [row, column] = DIMS[view.axis];
      text = `${row} ${Math.round(pointer[0])}  ${column} ${Math.round(pointer[1])}  value ${view.valuesAt(pointer).map(short).join(", ")}`;
    }
    setText(this.readout, text);
  }

  say(kind, text) {
    this.offer.hidden = kind !== "undo";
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
      if (buttons[end]) buttons[end].ariaPressed = scene.ends[end] === this.plane.at(-1);
    }
    this.root.classList.toggle("ml-working", working);
    if (working && scene.message[0] !== "error") this.say("info", `Propagating: ${scene.working} found so far.`);
    else if (scene.compiling) this.say("info", scene.compiling);
    else this.say(...scene.message);
    setText(this.facts, scene.facts.join("  ·  "));
    setText(this.saved, scene.unsaved ? "Not saved" : scene.log ? "Autosave on" : "Autosave off");
    Object.assign(this.saved, { title: scene.log ?? "", className: scene.unsaved ? "ml-saved ml-error" : "ml-saved" });
    this.chips.show(scene.structures);
  }

  // Commands

  setTool(tool) {
    this.tool = this.root.dataset.tool = tool;
    for (const { id, bar } of this.commands) {
      if (bar === "tools" || bar === "views") this.buttons[id].ariaPressed = id === tool;
    }
    this.say("hint", "");
    // Panning, windowing and coming back to Draw keep the corners of a drawing.
    if (!["pan", "contrast", this.draft?.tool].includes(tool)) this.drop();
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
      propagate: () => this.send(working ? { do: "stop" } : { do: "propagate", along: this.along?.value ?? this.axes[0], mode: this.mode?.value }),
      escape: () => (draft ? this.drop() : working ? this.send({ do: "stop" }) : (this.help.hidden = true)),
      finish: () => draft?.tool === "polygon" && draft.points.length > 2 && this.commit(event.shiftKey),
      back: () => (!draft ? this.send({ do: "clear" }) : draft.points.length > 1 ? draft.points.pop() : this.drop()),
      up: () => this.step("z", 1),
      down: () => this.step("z", -1),
      right: () => this.step("t", 1),
      left: () => this.step("t", -1),
      play: () => this.play(),
      in: () => view.zoomBy(1.25, this.pointer ?? undefined),
      out: () => view.zoomBy(0.8, this.pointer ?? undefined),
      reset: () => (this.views.forEach((each) => each.reset()), this.shade(this.setup.window)),
      preset: () => {
        const [name, ...window] = CT_WINDOWS[this.presets++ % CT_WINDOWS.length];
        this.shade(window);
        this.say("info", `CT window: ${name}. R resets it.`);
      },
      flip: () => (view.flip *= -1),
      outlines: () => (this.hidden = !this.hidden),
    };
    if (id === "undo" && draft) id = "back";
    if (actions[id]) {
      actions[id]();
      this.draw(this.views);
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
    if (event.target !== this.root && (event.target.tagName === "SELECT" || key === "Enter" || key === " ")) {
      return event.stopPropagation(); // a focused button or list keeps its own keys
    }
    // AltGr, which types brackets on many keyboards, arrives as Ctrl with Alt.
    if ((event.ctrlKey && !event.altKey) || event.metaKey) key = `Ctrl+${key === "Z" && event.shiftKey ? "Y" : key}`;
    const command = this.commands.find((command) => command.key === key);
    if ((!command && key.startsWith("Ctrl+")) || (key === "Enter" && event.shiftKey && !this.draft)) return;
    // Any other plain key would reach the notebook, where X cuts the cell.
    event.preventDefault();
    event.stopPropagation();
    const structure = /^[1-9]$/.test(key) && this.scene.structures[key - 1];
    if (structure) this.send({ do: "select", name: structure.name });
    else if (command) this.run(command.id, event);
  }

  // The pointer

  wheel(event, here) {
    const turn = (event.deltaY || event.deltaX) * (event.deltaMode ? 33 : 1);
    if (event.ctrlKey || event.metaKey) {
      if (here) this.view.zoomBy(Math.exp(-clamp(turn, -25, 25) / 110), this.view.toImage(event));
      this.draw([this.view]);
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

  // `here` is false in another plane than that of an open drawing.
  press(event, here) {
    const { editing } = this.chips;
    event.preventDefault();
    this.focus();
    if (editing || !here) return; // a click that ends the typing of a name does nothing more
    const { view } = this, point = view.toImage(event);
    const tool = event.button === 2 ? "contrast" : event.button === 1 || event.altKey ? "pan" : this.tool;
    if (CLICKS.includes(tool) && !view.inside(point)) return;
    view.canvas.setPointerCapture(event.pointerId);
    this.drag = { tool, from: event, centre: view.centre, window: this.window, moved: false, fresh: !this.draft };
    if (tool === "cross") this.aim(point);
    if (["pan", "contrast", "cross"].includes(tool)) return;
    this.play(false);
    this.hidden = false;
    if (this.draft?.points.length > 2 && this.near(this.draft.points[0], point, 8)) return this.commit(event.shiftKey);
    this.draft ??= { tool, view, points: [], add: event.shiftKey };
    if (!this.draft.points.length || !this.near(this.draft.points.at(-1), point, 2)) this.draft.points.push(view.clamped(point));
    if ((tool === "seed" || tool === "many") && !view.axis) this.prepare();
    this.draw();
  }

  aim(point) {
    this.goTo(Object.fromEntries(point.map((value, i) => [DIMS[this.view.axis][i], value])));
  }

  // The kernel starts on a click while the button is still down. A tap is over before that would help.
  prepare() {
    const { draft } = this, id = (draft.id = `${this.name}-${performance.now()}`);
    const gesture = { do: "prepare", id, points: draft.points, add: draft.add, new: draft.tool === "many" };
    setTimeout(() => this.draft === draft && this.post(gesture), 10);
  }

  near(one, other, distance) {
    const [a, b] = [one, other].map((point) => this.view.toScreen(point));
    return Math.hypot(a[0] - b[0], a[1] - b[1]) < distance;
  }

  move(event, here) {
    if (!here) return;
    const { view, drag, draft } = this, point = (this.pointer = view.toImage(event));
    if (draft?.tool === "polygon") draft.cursor = point;
    if (!drag) return draft ? this.draw() : this.read();
    const shift = [event.clientY - drag.from.clientY, event.clientX - drag.from.clientX];
    drag.moved ||= Math.hypot(...shift) > DRAG;
    if (drag.tool === "pan") {
      view.centre = view.clamped(drag.centre.map((value, axis) => value - view.turned(shift)[axis] / view.scale[axis]));
    } else if (drag.tool === "contrast") {
      const [low, high] = drag.window, width = (high - low) * Math.exp(shift[1] / 200);
      const level = (low + high) / 2 + ((high - low) * shift[0]) / 300;
      this.shade([level - width / 2, level + width / 2]);
      this.pointer = null;
    } else if (drag.tool === "cross") return this.aim(point);
    else if (!draft || !drag.moved) return;
    else if (drag.tool === "seed" || drag.tool === "many") draft.radius = Math.max(Math.hypot(...point.map((v, axis) => v - draft.points[0][axis])), 1);
    else if (drag.tool === "box") draft.points = [draft.points[0], view.clamped(point)];
    else if (CLICKS.includes(drag.tool)) draft.points = [view.clamped(point)];
    else if (!this.near(draft.points.at(-1), point, 3)) draft.points.push(view.clamped(point));
    this.draw({ pan: [view], contrast: this.views }[drag.tool]);
  }

  release(event) {
    const { drag, draft } = this;
    this.drag = null;
    if (!drag || !draft || drag.tool !== draft.tool) return;
    if (draft.tool === "box" && !drag.moved) this.drop(), this.say("note", "Drag from one corner to the opposite one.");
    else if (draft.tool !== "polygon" || (drag.fresh && drag.moved && draft.points.length > 8)) this.commit(event.shiftKey);
  }

  commit(shift = false) {
    const { tool, view, points, radius, add, found, id } = this.draft;
    this.draft = this.drag = this.wanted = null;
    const gesture = { do: tool === "many" ? "seed" : tool, axis: view.axis, points, add: add || shift, new: tool === "many", mode: this.mode?.value };
    this.send({ ...gesture, radius: radius ? Math.round(100 * radius) / 100 : null }); // the stroke stays on the screen until the answer replaces it
    if (String(found?.plane) === String(this.plane) && !radius && gesture.add === add) this.outline(view, found), (this.root.dataset.outlined = id);
  }

  // The boundary that was found during the press shows at once. The kernel's answer then confirms it.
  outline(view, { name, contours }) {
    const { structures } = this.scene, { colour = "#ffffff" } = structures.find((one) => one.name === name) ?? {};
    const shown = [...structures.filter((one) => one.name !== name), { contours, colour, active: true }];
    view.drawOutlines({ ...this.scene, structures: shown, seeds: [] }, null, false, this.three && this.scene.cross);
  }
}

export default {
  render({ model, el }) {
    const bench = new Bench(model, el);
    return () => bench.close();
  },
};
