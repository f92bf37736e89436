// One view of the scene. Hits go straight into the pixels, with their owners in a second image for
// the pointer, so a frame costs one pass over them.
const { scene } = page;
const rgb = ([red, green, blue], alpha = 1) => `rgb(${red} ${green} ${blue} / ${alpha})`;

class View {
  /** `project(x, y, z)` gives the columns across and up. `onPoint(item, event)` hears the pointer. */
  constructor(holder, number, project, onPoint) {
    Object.assign(this, { project, onPoint, pending: false, chosen: null });
    this.layout = page.data.views[number];
    this.outline = scene.outlines[number];
    this.frame = page.add(holder, "div", "view");
    this.canvas = page.add(this.frame, "canvas");
    this.canvas.setAttribute("aria-label", this.label());
    // What is drawn under the chosen track and the axes.
    this.base = document.createElement("canvas");
    const tools = page.add(this.frame, "div", "tools");
    const zoomBy = (factor) => () => this.zoom(factor, this.width / 2, this.height / 2);
    page.add(tools, "button", "", "+").onclick = zoomBy(2);
    page.add(tools, "button", "", "−").onclick = zoomBy(0.5);
    page.add(tools, "button", "", "Reset").onclick = () => this.reset();
    const enlarge = page.add(tools, "button", "", "Enlarge");
    enlarge.onclick = () => {
      enlarge.textContent = this.frame.classList.toggle("alone") ? "All views" : "Enlarge";
    };
    this.canvas.ondblclick = () => this.reset();
    this.canvas.onwheel = (event) => {
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.3 : 1 / 1.3, event.offsetX, event.offsetY);
    };
    this.canvas.onpointermove = (event) =>
      event.buttons === 1 ? this.drag(event) : this.point(event);
    this.canvas.onpointerdown = (event) => this.point(event);
    this.canvas.onpointerleave = (event) => onPoint(null, event);
    new ResizeObserver(() => this.reset()).observe(this.frame);
  }

  label() {
    return `${this.layout.y} against ${this.layout.x}`;
  }

  range() {
    return this.layout.range;
  }

  reset() {
    this.width = Math.max(this.canvas.clientWidth, 1);
    this.height = Math.max(this.canvas.clientHeight, 1);
    for (const canvas of [this.canvas, this.base]) {
      Object.assign(canvas, { width: this.width, height: this.height });
    }
    this.image = new ImageData(this.width, this.height);
    this.owners = new Int32Array(this.width * this.height);
    this.projected = new Map();
    const [left, right, bottom, top] = this.range();
    this.centre = [(left + right) / 2, (bottom + top) / 2];
    this.scale = [(0.88 * this.width) / (right - left), (0.84 * this.height) / (top - bottom)];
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

  drag(event) {
    this.centre[0] -= event.movementX / this.scale[0];
    this.centre[1] += event.movementY / this.scale[1];
    this.redraw();
  }

  toX(value) {
    return (value - this.centre[0]) * this.scale[0] + this.width / 2;
  }

  toY(value) {
    return (this.centre[1] - value) * this.scale[1] + this.height / 2;
  }

  columns(family) {
    if (!this.projected.has(family)) {
      this.projected.set(family, this.project(family.x, family.y, family.z));
    }
    return this.projected.get(family);
  }

  place(family, point) {
    const [across, up] = this.columns(family);
    return [this.toX(across[point]), this.toY(up[point])];
  }

  /** The points that a line through a track or a missed particle joins. */
  lineOf(family) {
    return family === scene.tracks && scene.curves.count > 0 ? scene.curves : family;
  }

  /** A few hits in silicon look like a track only with a line through them. */
  hasLines(family) {
    return scene.options.curves && (page.data.join_hits || this.lineOf(family) !== family);
  }

  point(event) {
    const [x, y] = [Math.round(event.offsetX), Math.round(event.offsetY)];
    this.onPoint(this.markerNear(x, y) ?? this.hitNear(x, y) ?? this.lineNear(x, y), event);
  }

  markerNear(x, y) {
    let best = { distance: 5, found: null };
    for (const family of [scene.vertices, scene.v0s]) {
      for (const item of family.shown) {
        const [u, v] = this.place(family, item);
        const distance = Math.hypot(u - x, v - y);
        best = distance < best.distance ? { distance, found: { family, item } } : best;
      }
    }
    return best.found;
  }

  hitNear(x, y) {
    const reach = 6;
    let best = { distance: reach, owner: 0 };
    for (let j = Math.max(y - reach, 0); j < Math.min(y + reach, this.height); ++j) {
      for (let i = Math.max(x - reach, 0); i < Math.min(x + reach, this.width); ++i) {
        const owner = this.owners[j * this.width + i];
        const distance = Math.hypot(i - x, j - y);
        best = owner !== 0 && distance < best.distance ? { distance, owner } : best;
      }
    }
    const family = best.owner > 0 ? scene.tracks : scene.missed;
    return best.owner === 0 ? null : { family, item: Math.abs(best.owner) - 1 };
  }

  lineNear(x, y) {
    let best = { distance: 5, found: null };
    for (const family of [scene.tracks, scene.missed].filter((one) => this.hasLines(one))) {
      const { offsets } = this.lineOf(family);
      const [across, up] = this.columns(this.lineOf(family));
      for (const item of family.shown) {
        for (let i = offsets[item] + 1; i < offsets[item + 1]; ++i) {
          const [u, v] = [this.toX(across[i]) - x, this.toY(up[i]) - y];
          const [du, dv] = [this.toX(across[i - 1]) - x - u, this.toY(up[i - 1]) - y - v];
          const share = Math.min(Math.max(-(u * du + v * dv) / (du * du + dv * dv), 0), 1);
          const distance = Math.hypot(u + share * du, v + share * dv);
          best = distance < best.distance ? { distance, found: { family, item } } : best;
        }
      }
    }
    return best.found;
  }

  redraw() {
    if (!this.pending && this.image) {
      this.pending = true;
      requestAnimationFrame(() => {
        this.pending = false;
        if (this.width > 1) {
          this.paintHits();
          this.paintBase();
          this.show(this.chosen);
        }
      });
    }
  }

  paintHits() {
    const { width, height } = this;
    const { tracks, missed, options, palette } = scene;
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    const owners = this.owners.fill(0);
    const firstLoose = tracks.offsets[tracks.count];
    const endLoose = options.loose ? tracks.x.length : firstLoose;
    const hitsOf = ({ shown, offsets }) =>
      shown.reduce((sum, item) => sum + offsets[item + 1] - offsets[item], 0);
    const count = endLoose - firstLoose + hitsOf(tracks) + hitsOf(missed);
    const room = (width * height * this.zoomed ** 2) / count;
    const size = 1 + Number(room > 25) + Number(room > 300);
    const paint = (family, first, end, [red, green, blue], owner) => {
      const [across, up] = this.columns(family);
      const colour = 0xff000000 | (blue << 16) | (green << 8) | red;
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
    paint(tracks, firstLoose, endLoose, palette.loose, 0);
    if (options.hits) {
      // The first tracks are the stiffest, and go on top.
      for (const i of tracks.shown.toReversed()) {
        paint(tracks, tracks.offsets[i], tracks.offsets[i + 1], scene.colours[i], i + 1);
      }
    }
    for (const i of missed.shown) {
      paint(missed, missed.offsets[i], missed.offsets[i + 1], palette.missed, -i - 1);
    }
  }

  stroke(context, colour, width, path) {
    Object.assign(context, { strokeStyle: colour, lineWidth: width });
    context.beginPath();
    path();
    context.stroke();
  }

  trace(context, family, item) {
    const [across, up] = this.columns(family);
    for (let i = family.offsets[item]; i < family.offsets[item + 1]; ++i) {
      context.lineTo(this.toX(across[i]), this.toY(up[i]));
    }
  }

  mark(context, family, item, size) {
    const [x, y] = this.place(family, item);
    if (family === scene.vertices) {
      context.moveTo(x + size, y);
      context.arc(x, y, size, 0, 2 * Math.PI);
    } else {
      context.moveTo(x - size, y + size);
      context.lineTo(x, y - size);
      context.lineTo(x + size, y + size);
      context.closePath();
    }
  }

  paintBase() {
    const context = this.base.getContext("2d");
    const { tracks, missed, options } = scene;
    context.putImageData(this.image, 0, 0);
    context.globalCompositeOperation = "destination-over";
    // The more lines there are, the fainter is each, so that their density shows.
    const lines = (tracks.shown.length + missed.shown.length) / this.zoomed;
    const alpha = Math.min(Math.max(8 / Math.sqrt(lines), 0.05), 0.85);
    for (const family of [missed, tracks].filter((one) => this.hasLines(one))) {
      for (const item of family.shown) {
        const colour = family === missed ? scene.palette.missed : scene.colours[item];
        this.stroke(context, rgb(colour, alpha), 1, () =>
          this.trace(context, this.lineOf(family), item),
        );
      }
    }
    this.stroke(context, "#465266", 1, () => {
      for (let i = 0; options.outline && i < this.outline.count; i += 2) {
        context.moveTo(...this.place(this.outline, i));
        context.lineTo(...this.place(this.outline, i + 1));
      }
    });
    context.globalCompositeOperation = "source-over";
    for (const family of [scene.v0s, scene.vertices]) {
      this.stroke(context, family === scene.v0s ? "#fff27a" : "#fff", 1.3, () => {
        for (const item of family.shown) {
          this.mark(context, family, item, 3.5);
        }
      });
    }
  }

  /** Draws the view, with the `chosen` item and the tracks that go with it in white. */
  show(chosen) {
    this.chosen = chosen;
    if (!(this.width > 1)) {
      return;
    }
    const context = this.canvas.getContext("2d");
    context.clearRect(0, 0, this.width, this.height);
    context.drawImage(this.base, 0, 0);
    const line = (family, item) =>
      this.stroke(context, "#fff", 2, () => this.trace(context, this.lineOf(family), item));
    if (chosen?.family.offsets) {
      line(chosen.family, chosen.item);
    } else if (chosen) {
      this.stroke(context, "#fff", 2, () => this.mark(context, chosen.family, chosen.item, 7));
    }
    if (chosen?.family === scene.v0s) {
      for (const name of ["positive track", "negative track"]) {
        line(scene.tracks, scene.v0s.values(name)[chosen.item]);
      }
    }
    Object.assign(context, { font: "12px sans-serif", textAlign: "center" });
    this.showAxes(context);
  }

  showAxes(context) {
    const { width, height } = this;
    const ticks = (k, size) => {
      const half = size / 2 / this.scale[k];
      return page.ticks(this.centre[k] - 0.9 * half, this.centre[k] + 0.9 * half, size / 60);
    };
    context.fillStyle = "#0d1117d0";
    context.fillRect(0, height - 20, width, 20);
    context.fillRect(0, 0, 40, height - 20);
    context.fillStyle = "#9aa6b6";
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

/** A parallel projection, which dragging turns: about y by `yaw`, and then about the horizontal. */
class SpaceView extends View {
  constructor(holder, number, onPoint) {
    super(holder, number, (x, y, z) => this.turned(x, y, z), onPoint);
  }

  label() {
    return "In three dimensions";
  }

  reset() {
    Object.assign(this, { yaw: 0.9, pitch: 0.3 });
    super.reset();
  }

  /** The directions in space that are across and up. */
  axes() {
    const [cos, sin] = [Math.cos(this.yaw), Math.sin(this.yaw)];
    const tilt = Math.sin(this.pitch);
    return [
      [cos, 0, -sin],
      [-tilt * sin, Math.cos(this.pitch), -tilt * cos],
    ];
  }

  turned(x, y, z) {
    const { range, stretch } = this.layout;
    const middle = (range[0] + range[1]) / 2;
    return this.axes().map(([a, b, c]) =>
      x.map((_, i) => a * x[i] + b * y[i] + c * stretch * (z[i] - middle)),
    );
  }

  range() {
    const [low, high, , radius] = this.layout.range;
    const length = (this.layout.stretch * (high - low)) / 2;
    const [across, up] = this.axes().map(
      ([a, b, c]) => radius * Math.hypot(a, b) + length * Math.abs(c),
    );
    return [-across, across, -up, up];
  }

  drag(event) {
    if (event.shiftKey) {
      super.drag(event);
      return;
    }
    this.yaw -= event.movementX / 150;
    this.pitch += event.movementY / 150;
    this.projected.clear();
    this.redraw();
  }

  showAxes(context) {
    const [across, up] = this.axes();
    context.fillStyle = "#9aa6b6";
    ["x", "y", this.layout.z].forEach((name, k) => {
      const end = (length) => [56 + length * across[k], this.height - 48 - length * up[k]];
      this.stroke(context, "#9aa6b6", 1, () => {
        context.moveTo(...end(0));
        context.lineTo(...end(24));
      });
      context.fillText(name, ...end(38));
    });
  }
}

Object.assign(page, { View, SpaceView, rgb });
