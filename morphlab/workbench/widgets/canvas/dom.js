// Small helpers of the other scripts, which __init__.py joins into one module.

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
