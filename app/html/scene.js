// The event that scene.cpp describes, and which of it the filters show.
function floats(base64 = "") {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; ++i) {
    bytes[i] = text.charCodeAt(i);
  }
  return new Float32Array(bytes.buffer);
}

/** Things of one kind. Item i has the points from offsets[i] up to offsets[i + 1], or point i. */
class Family {
  constructor(name, data = {}) {
    Object.assign(this, { name, x: floats(data.x), y: floats(data.y), z: floats(data.z) });
    this.offsets = data.offsets;
    this.count = data.offsets ? data.offsets.length - 1 : this.x.length;
    this.parameters = (data.parameters ?? []).map((one) => ({
      ...one,
      values: floats(one.values),
    }));
    this.shown = [];
  }

  values(name) {
    return this.parameters.find((one) => one.name === name)?.values;
  }

  show(isShown) {
    this.shown = Array.from({ length: this.count }, (_, i) => i).filter(isShown);
  }

  describe(item) {
    return this.parameters
      .filter(({ values }) => !Number.isNaN(values[item]))
      .map(({ name, unit, values }) => {
        const value = values[item];
        return `${name} ${Number.isInteger(value) ? value : page.number(value, 4)} ${unit}`;
      });
  }
}

page.scene = {
  // The hits after those of the last track are on none.
  tracks: new Family("track", page.data.tracks),
  curves: new Family("curve", page.data.curves),
  missed: new Family("missed", page.data.missed),
  vertices: new Family("vertex", page.data.vertices),
  v0s: new Family("V0", page.data.v0s),
  outlines: page.data.views.map((view) => new Family("outline", view.lines)),
  /** With truth, each track is "matched", a "clone" or a "fake". */
  kinds: page.data.tracks.kinds,
  /** The state of the controls. */
  options: {},
  /** Red, green and blue of each track. */
  colours: [],
  palette: {
    loose: [84, 92, 102],
    matched: [90, 170, 255],
    clone: [225, 130, 255],
    fake: [255, 70, 70],
    missed: [255, 185, 50],
  },

  /** Applies the options. */
  select() {
    const { tracks, missed, v0s, options } = this;
    const pairs = [v0s.values("positive track"), v0s.values("negative track")];
    const ofV0s = new Set(pairs.flatMap((some) => [...some]));
    const passes = (family) => {
      const [pt, eta, vertex] = ["pT", "η", "vertex"].map((name) => family.values(name));
      const isOfVertex = (i) =>
        options.vertex === "v0s"
          ? family === tracks && ofV0s.has(i)
          : options.vertex === "all" || vertex[i] === Number(options.vertex);
      // A value or a bound that is not known is NaN, and passes.
      return (i) =>
        !(pt[i] < options.ptFrom || pt[i] > options.ptTo) &&
        !(eta[i] < options.etaFrom || eta[i] > options.etaTo) &&
        isOfVertex(i);
    };
    const [trackPasses, missedPasses] = [tracks, missed].map(passes);
    tracks.show((i) => trackPasses(i) && (!this.kinds || options[this.kinds[i]]));
    missed.show((i) => options.missed && missedPasses(i));
    const shown = new Set(tracks.shown);
    v0s.show((i) => options.v0s && pairs.every((some) => shown.has(some[i])));
    const isOne = Number(options.vertex) >= 0;
    this.vertices.show((i) => options.vertices && (!isOne || i === Number(options.vertex)));
    this.colour();
  },

  colour() {
    const wheel = (angle) =>
      [0, 2.09, 4.19].map((shift) => Math.round(165 + 90 * Math.cos(angle - shift)));
    // With truth, tracks keep to green and blue, and leave the rest to what went wrong.
    const between = (share) => wheel(this.kinds ? 2.2 + 1.9 * share : 2 * Math.PI * share);
    const scattered = (number) => between((0.381966 * number) % 1);
    const values = (name) => this.tracks.values(name);
    const [pt, charge, vertex] = ["pT", "charge", "vertex"].map(values);
    const colourOf = {
      track: (i) => {
        const kind = this.kinds?.[i] ?? "matched";
        return kind === "matched" ? scattered(i) : this.palette[kind];
      },
      // From blue at 0.1 GeV to red at 10.
      pT: (i) => wheel(4.19 * (1 - Math.min(Math.max((Math.log10(pt[i]) + 1) / 2, 0), 1))),
      charge: (i) => wheel(charge[i] > 0 ? 0 : 3.9),
      vertex: (i) => (vertex[i] >= 0 ? scattered(vertex[i]) : [130, 138, 150]),
    }[this.options.colour];
    for (const track of this.tracks.shown) {
      this.colours[track] = colourOf(track);
    }
  },
};
