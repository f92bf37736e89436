// Draws the tables and the plots that score_page.cpp describes.
const box = { width: 400, left: 54, right: 388, top: 10, bottom: 210, margin: 40 };
const ratioBox = { top: 222, bottom: 292 };

function draw(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  element.textContent = text;
  return element;
}

function picture(card, width, height, label) {
  return draw(card, "svg", {
    width,
    height,
    viewBox: `0 0 ${width} ${height}`,
    role: "img",
    "aria-label": label,
  });
}

function axis(low, high, isLog, from, to, count = 6) {
  const warp = isLog ? Math.log10 : (value) => value;
  const at = (value) => from + ((to - from) * (warp(value) - warp(low))) / (warp(high) - warp(low));
  let ticks = page.ticks(low, high, count);
  if (isLog && high > 4 * low) {
    const factors = high > 300 * low ? [1] : [1, 2, 5];
    ticks = Array.from({ length: 20 }, (_, i) => factors.map((f) => Number(`${f}e${i - 8}`)))
      .flat()
      .filter((tick) => tick >= low && tick <= high);
  }
  return { at, ticks };
}

/** The grid and the scale of the part of a plot from `top` to `bottom`. */
function panel(svg, x, y, { top, bottom }, label) {
  for (const at of x.ticks.map(x.at)) {
    draw(svg, "line", { class: "grid", x1: at, x2: at, y1: top, y2: bottom });
  }
  for (const tick of y.ticks) {
    const at = y.at(tick);
    draw(svg, "line", { class: "grid", x1: box.left, x2: box.right, y1: at, y2: at });
    draw(svg, "text", { x: box.left - 5, y: at + 4, "text-anchor": "end" }, tick);
  }
  const upright = { "text-anchor": "middle", transform: "rotate(-90)" };
  draw(svg, "text", { ...upright, x: -(top + bottom) / 2, y: 11 }, label);
}

function level(svg, at) {
  draw(svg, "line", { class: "level", x1: box.left, x2: box.right, y1: at, y2: at });
}

/** Points with their errors. `shift` moves them by a share of their bins' width. */
function marks({ svg, bin, y }, points, className, shift = 0) {
  const group = draw(svg, "g", { class: className });
  points.forEach((point, i) => {
    if (point) {
      const { left, right, name } = bin(i);
      const x = left + (0.5 + shift) * (right - left);
      draw(group, "line", { class: "error", x1: x, x2: x, y1: y(point.low), y2: y(point.high) });
      const mark = draw(group, "circle", { class: "mark", cx: x, cy: y(point.value), r: 2.7 });
      const count = point.count ? `, of ${point.count}` : "";
      draw(mark, "title", {}, `${name}: ${page.number(point.value, 4)}${count}`);
    }
  });
}

function ratioPanel(svg, x, bin, ratio) {
  // One far ratio would flatten the rest. It is drawn hollow, at the edge.
  const limited = (value) => Math.min(Math.max(value, -1), 3);
  const values = [1, ...ratio.filter(Boolean).map((point) => limited(point.value))];
  const margin = 0.15 * (Math.max(...values) - Math.min(...values)) + 0.01;
  const [low, high] = [Math.min(...values) - margin, Math.max(...values) + margin];
  const y = axis(low, high, false, ratioBox.bottom, ratioBox.top, 5);
  panel(svg, x, y, ratioBox, "ratio");
  level(svg, y.at(1));
  const area = { svg, bin, y: (value) => y.at(Math.min(Math.max(value, low), high)) };
  for (const isFar of [false, true]) {
    const some = ratio.map((one) =>
      one && (one.value < low || one.value > high) === isFar ? one : null,
    );
    marks(area, some, isFar ? "ratio far" : "ratio");
  }
}

function frame(card, plot, low, high) {
  const { bottom } = plot.ratio ? ratioBox : box;
  const svg = picture(card, box.width, bottom + box.margin, plot.title);
  const x = axis(plot.edges[0], plot.edges.at(-1), plot.log, box.left, box.right);
  const y = axis(low, high, plot.kind === "density", box.bottom, box.top);
  panel(svg, x, y, box, plot.y);
  const centred = { "text-anchor": "middle" };
  for (const tick of x.ticks) {
    draw(svg, "text", { ...centred, x: x.at(tick), y: bottom + 14 }, tick);
  }
  draw(svg, "text", { ...centred, x: (box.left + box.right) / 2, y: bottom + 34 }, plot.x);
  const bin = (i) => ({
    left: x.at(plot.edges[i]),
    right: x.at(plot.edges[i + 1]),
    name: `${page.number(plot.edges[i])} to ${page.number(plot.edges[i + 1])}`,
  });
  if (plot.ratio) {
    ratioPanel(svg, x, bin, plot.ratio);
  }
  return { svg, bin, y: y.at };
}

const kinds = {
  points(card, plot) {
    const other = plot.other?.points ?? [];
    const known = [...plot.points, ...other].filter(Boolean);
    const least = Math.min(...known.map((point) => point.low));
    const most = Math.max(...known.map((point) => point.high), 0);
    let low = plot.from_zero ? 0 : Math.max(0, least - 0.1 * (most - least) - 0.1);
    if (plot.signed) {
      low = Math.min(least, 0) - 0.05 * (most - Math.min(least, 0));
    }
    const area = frame(card, plot, low, most + 0.05 * (most - low) || 1);
    const within = { ...area, y: (value) => area.y(Math.max(value, low)) };
    if (plot.signed) {
      level(area.svg, area.y(0));
    }
    marks(within, plot.points, "first", plot.other ? -0.12 : 0);
    marks(within, other, "second", 0.12);
  },

  histogram(card, plot) {
    const curve = plot.curve ?? [];
    const other = plot.other?.counts ?? [];
    const most = Math.max(1, ...plot.counts, ...curve, ...other);
    const { svg, bin, y } = frame(card, plot, 0, 1.05 * most);
    plot.counts.forEach((count, i) => {
      const { left, right, name } = bin(i);
      const size = { width: right - left - 0.5, height: y(0) - y(count) };
      const bar = draw(svg, "rect", { class: "mark", x: left, y: y(count), ...size });
      draw(bar, "title", {}, `${name}: ${count}${plot.other ? ` and ${other[i]}` : ""}`);
    });
    const points = curve.map((count, i) => `${(bin(i).left + bin(i).right) / 2},${y(count)}`);
    draw(svg, "polyline", { class: "curve", points: points.join(" ") });
    const steps = other.map((count, i) => `${bin(i).left},${y(count)} ${bin(i).right},${y(count)}`);
    draw(svg, "polyline", { class: "steps second", points: steps.join(" ") });
  },

  density(card, plot) {
    const rows = plot.y_edges;
    const { svg, bin, y } = frame(card, plot, rows[0], rows.at(-1));
    const most = Math.log(1 + Math.max(...plot.counts));
    plot.counts.forEach((count, cell) => {
      const row = cell % (rows.length - 1);
      if (count > 0) {
        const { left, right } = bin(Math.floor(cell / (rows.length - 1)));
        const size = { width: right - left, height: y(rows[row]) - y(rows[row + 1]) };
        const fill = `hsl(212 80% ${80 - (62 * Math.log(1 + count)) / most}%)`;
        draw(svg, "rect", { x: left, y: y(rows[row + 1]), ...size, fill });
      }
    });
  },

  ranking(card, plot) {
    const svg = picture(card, 820, 17 * plot.bars.length + 6, plot.title);
    plot.bars.forEach(({ name, value }, i) => {
      const width = (480 * value) / (Math.max(...plot.bars.map((bar) => bar.value)) || 1);
      draw(svg, "text", { x: 250, y: 17 * i + 15, "text-anchor": "end" }, name);
      draw(svg, "rect", { class: "mark", x: 256, y: 17 * i + 5, width, height: 12 });
      draw(svg, "text", { x: 262 + width, y: 17 * i + 15 }, `${page.number(value)} ${plot.unit}`);
    });
  },

  table(card, plot) {
    const table = page.add(card, "table");
    plot.rows.forEach((cells, row) => {
      const line = page.add(table, "tr");
      cells.forEach((cell, column) => {
        page.add(line, column === 0 || (row === 0 && cells[0] === "") ? "th" : "td", "", cell);
      });
    });
  },

  note(card, plot) {
    page.add(card, "p", "", plot.text);
  },
};

if (page.data.runs?.length > 1) {
  const legend = page.add(document.body, "p", "legend");
  page.add(legend, "span", "first", `● ${page.data.runs[0]}`);
  page.add(legend, "span", "second", `● ${page.data.runs[1]}`);
  legend.append("A ratio is the second over the first.");
}

for (const section of page.data.sections) {
  page.add(document.body, "h2", "", section.title);
  if (section.text) {
    page.add(document.body, "p", "", section.text);
  }
  const cards = page.add(document.body, "div", "cards");
  for (const plot of section.plots) {
    const card = page.add(cards, "figure", "card");
    const caption = page.add(card, "figcaption", "", plot.title);
    if (plot.other && plot.other.title !== plot.title) {
      page.add(caption, "div", "second", plot.other.title);
    }
    kinds[plot.kind](card, plot);
  }
}
