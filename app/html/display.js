// Draws the event that scene.cpp describes. Hits go straight into the pixels, with their tracks in
// a second image for the pointer, so a frame costs one pass over them.
const scene = page.data;

function floats(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) {
    bytes[i] = text.charCodeAt(i);
  }
  return new Float32Array(bytes.buffer);
}

const hits = { x: floats(scene.x), y: floats(scene.y), z: floats(scene.z) };
hits.r = hits.x.map((x, i) => Math.sqrt(x * x + hits.y[i] * hits.y[i]));
// Track t has the hits from offsets[t] up to offsets[t + 1]. The rest are on none.
const offsets = scene.offsets;
const trackCount = offsets.length - 1;
const parameters = scene.parameters.map((entry) => ({ ...entry, values: floats(entry.values) }));
const colours = Uint32Array.from({ length: trackCount }, (_, track) => {
  const channel = (shift) => Math.round(165 + 90 * Math.cos(2.39996 * track + shift));
  return 0xff000000 | (channel(4.19) << 16) | (channel(2.09) << 8) | channel(0);
});
const grey = 0xff665c54;

document.body.className = "display";
const options = page.add(document.body, "p");
const label = page.add(options, "label");
const showLoose = page.add(label, "input");
Object.assign(showLoose, { type: "checkbox", checked: true });
label.append(" Hits on no track, in grey. ");
options.append("Scroll to zoom, drag to move, and point at a track for its parameters.");
const holder = page.add(document.body, "div", "views");
const tip = page.add(document.body, "div");
Object.assign(tip, { id: "tip", hidden: true });
let chosen = -1;

class View {
  constructor(layout, across, up) {
    Object.assign(this, { layout, across, up, pending: false });
    const frame = page.add(holder, "div", "view");
    this.canvas = page.add(frame, "canvas");
    this.canvas.setAttribute("aria-label", `${layout.y} against ${layout.x}`);
    this.context = this.canvas.getContext("2d");
    const tools = page.add(frame, "div", "tools");
    const zoomBy = (factor) => () => this.zoom(factor, this.width / 2, this.height / 2);
    page.add(tools, "button", "", "+").onclick = zoomBy(2);
    page.add(tools, "button", "", "−").onclick = zoomBy(0.5);
    page.add(tools, "button", "", "Reset").onclick = () => this.reset();
    this.canvas.ondblclick = () => this.reset();
    this.canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.3 : 1 / 1.3, event.offsetX, event.offsetY);
    };
    this.canvas.onpointermove = (event) => this.point(event);
    this.canvas.onpointerdown = (event) => this.point(event);
    this.canvas.onpointerleave = () => choose(-1);
    new ResizeObserver(() => this.reset()).observe(frame);
  }

  reset() {
    this.width = Math.max(this.canvas.clientWidth, 1);
    this.height = Math.max(this.canvas.clientHeight, 1);
    Object.assign(this.canvas, { width: this.width, height: this.height });
    this.image = this.context.createImageData(this.width, this.height);
    this.owners = new Int32Array(this.width * this.height);
    const [left, right, bottom, top] = this.layout.range;
    this.centre = [(left + right) / 2, (bottom + top) / 2];
    this.scale = [(0.86 * this.width) / (right - left), (0.86 * this.height) / (top - bottom)];
    if (this.layout.is_square) {
      this.scale.fill(Math.min(...this.scale));
    }
    this.zoomed = 1;
    this.redraw();
  }

  zoom(wanted, x, y) {
    const factor = Math.min(Math.max(this.zoomed * wanted, 0.25), 1e5) / this.zoomed;
    this.centre[0] += ((x - this.width / 2) / this.scale[0]) * (1 - 1 / factor);
    this.centre[1] -= ((y - this.height / 2) / this.scale[1]) * (1 - 1 / factor);
    this.scale = this.scale.map((scale) => scale * factor);
    this.zoomed *= factor;
    this.redraw();
  }

  toX(value) {
    return (value - this.centre[0]) * this.scale[0] + this.width / 2;
  }

  toY(value) {
    return (this.centre[1] - value) * this.scale[1] + this.height / 2;
  }

  point(event) {
    if (event.buttons === 1 && event.type === "pointermove") {
      this.centre[0] -= event.movementX / this.scale[0];
      this.centre[1] += event.movementY / this.scale[1];
      this.redraw();
      return;
    }
    choose(this.trackNear(Math.round(event.offsetX), Math.round(event.offsetY)));
    const beside = (at, size, room) => `${at + size + 20 < room ? at + 14 : at - size - 14}px`;
    tip.style.left = beside(event.clientX, tip.offsetWidth, innerWidth);
    tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
  }

  trackNear(x, y) {
    const reach = 8;
    let best = { track: -1, distance: reach };
    for (let j = Math.max(y - reach, 0); j < Math.min(y + reach, this.height); ++j) {
      for (let i = Math.max(x - reach, 0); i < Math.min(x + reach, this.width); ++i) {
        const track = this.owners[j * this.width + i] - 1;
        const distance = Math.hypot(i - x, j - y);
        if (track >= 0 && distance < best.distance) {
          best = { track, distance };
        }
      }
    }
    return best.track;
  }

  redraw() {
    if (!this.pending) {
      this.pending = true;
      requestAnimationFrame(() => {
        this.pending = false;
        this.paintHits();
        this.show();
      });
    }
  }

  paintHits() {
    const { width, height, across, up } = this;
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    const owners = this.owners.fill(0);
    const room = (width * height * this.zoomed ** 2) / across.length;
    const size = 1 + Number(room > 12) + Number(room > 300);
    const paint = (first, end, colour, owner) => {
      for (let i = first; i < end; ++i) {
        const x = this.toX(across[i]) - (size - 1) / 2;
        const y = this.toY(up[i]) - (size - 1) / 2;
        if (x >= 0 && x <= width - size && y >= 0 && y <= height - size) {
          for (let k = 0; k < size * size; ++k) {
            const at = ((y | 0) + ((k / size) | 0)) * width + (x | 0) + (k % size);
            pixels[at] = colour;
            owners[at] = owner;
          }
        }
      }
    };
    paint(offsets[trackCount], showLoose.checked ? across.length : 0, grey, 0);
    // The first tracks are the stiffest, and go on top.
    for (let track = trackCount - 1; track >= 0; --track) {
      paint(offsets[track], offsets[track + 1], colours[track], track + 1);
    }
  }

  trace(track) {
    for (let i = offsets[track]; i < offsets[track + 1]; ++i) {
      const step = i === offsets[track] ? "moveTo" : "lineTo";
      this.context[step](this.toX(this.across[i]), this.toY(this.up[i]));
    }
  }

  stroke(colour, width, path) {
    Object.assign(this.context, { strokeStyle: colour, lineWidth: width });
    this.context.beginPath();
    path();
    this.context.stroke();
  }

  show() {
    const context = this.context;
    context.putImageData(this.image, 0, 0);
    context.globalCompositeOperation = "destination-over";
    // A few hits in silicon look like a track only with a line through them.
    for (let track = 0; scene.join_hits && track < Math.min(trackCount, 3000); ++track) {
      const [red, green, blue] = new Uint8Array(colours.buffer, 4 * track, 3);
      this.stroke(`rgb(${red} ${green} ${blue} / 35%)`, 1, () => this.trace(track));
    }
    this.stroke("#2c3542", 1, () => {
      for (const [x1, y1, x2, y2] of this.layout.lines) {
        context.moveTo(this.toX(x1), this.toY(y1));
        context.lineTo(this.toX(x2), this.toY(y2));
      }
    });
    context.globalCompositeOperation = "source-over";
    if (chosen >= 0) {
      this.stroke("#fff", 2, () => this.trace(chosen));
    }
    this.showAxes();
  }

  showAxes() {
    const { context, width, height } = this;
    const ticks = (k, size) => {
      const half = size / 2 / this.scale[k];
      return page.ticks(this.centre[k] - 0.9 * half, this.centre[k] + 0.9 * half, size / 80);
    };
    context.fillStyle = "#0d1117d0";
    context.fillRect(0, height - 20, width, 20);
    context.fillRect(0, 0, 40, height - 20);
    Object.assign(context, { fillStyle: "#9aa6b6", font: "12px sans-serif", textAlign: "center" });
    for (const tick of ticks(0, width)) {
      context.fillText(tick, this.toX(tick), height - 6);
    }
    context.textAlign = "left";
    for (const tick of ticks(1, height)) {
      context.fillText(tick, 4, this.toY(tick) + 4);
    }
    context.fillText(this.layout.y, 44, 16);
    context.textAlign = "right";
    context.fillText(this.layout.x, width - 6, height - 26);
  }
}

const views = [new View(scene.views[0], hits.x, hits.y), new View(scene.views[1], hits.z, hits.r)];

function choose(track) {
  if (track === chosen) {
    return;
  }
  chosen = track;
  tip.hidden = track < 0;
  if (track >= 0) {
    const line = ({ name, unit, values }) => {
      const value = values[track];
      return `${name} ${Number.isInteger(value) ? value : page.number(value, 4)} ${unit}`;
    };
    tip.textContent = [`track ${track}`, ...parameters.map(line)].join("\n");
  }
  for (const view of views) {
    view.show();
  }
}

showLoose.onchange = () => {
  for (const view of views) {
    view.redraw();
  }
};
