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
