// Draws the tables and the plots that score_page.cpp describes.
const box = { width: 400, height: 250, left: 54, right: 388, top: 10, bottom: 210 };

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

function axis(low, high, isLog, from, to) {
  const warp = isLog ? Math.log10 : (value) => value;
  const at = (value) => from + ((to - from) * (warp(value) - warp(low))) / (warp(high) - warp(low));
  let ticks = page.ticks(low, high, 6);
  if (isLog && high > 4 * low) {
    const factors = high > 300 * low ? [1] : [1, 2, 5];
    ticks = Array.from({ length: 20 }, (_, i) => factors.map((f) => Number(`${f}e${i - 8}`)))
      .flat()
      .filter((tick) => tick >= low && tick <= high);
  }
  return { at, ticks };
}

function frame(card, plot, low, high) {
  const svg = picture(card, box.width, box.height, plot.title);
  const x = axis(plot.edges[0], plot.edges.at(-1), plot.log, box.left, box.right);
  const y = axis(low, high, plot.kind === "density", box.bottom, box.top);
  for (const tick of x.ticks) {
    const at = x.at(tick);
    draw(svg, "line", { class: "grid", x1: at, x2: at, y1: box.top, y2: box.bottom });
    draw(svg, "text", { x: at, y: box.bottom + 14, "text-anchor": "middle" }, tick);
  }
  for (const tick of y.ticks) {
    const at = y.at(tick);
    draw(svg, "line", { class: "grid", x1: box.left, x2: box.right, y1: at, y2: at });
    draw(svg, "text", { x: box.left - 5, y: at + 4, "text-anchor": "end" }, tick);
  }
  const centred = { "text-anchor": "middle" };
  draw(svg, "text", { ...centred, x: (box.left + box.right) / 2, y: box.height - 6 }, plot.x);
  draw(svg, "text", { ...centred, x: -box.bottom / 2, y: 11, transform: "rotate(-90)" }, plot.y);
  const bin = (i) => ({
    left: x.at(plot.edges[i]),
    right: x.at(plot.edges[i + 1]),
    name: `${page.number(plot.edges[i])} to ${page.number(plot.edges[i + 1])}`,
  });
  return { svg, bin, y: y.at };
}

const kinds = {
  points(card, plot) {
    const known = plot.points.filter(Boolean);
    const least = Math.min(...known.map((point) => point.low));
    const most = Math.max(...known.map((point) => point.high));
    const low = plot.from_zero ? 0 : Math.max(0, least - 0.1 * (most - least) - 0.1);
    const { svg, bin, y } = frame(card, plot, low, most + 0.05 * (most - low) || 1);
    plot.points.forEach((point, i) => {
      if (point) {
        const { left, right, name } = bin(i);
        const x = (left + right) / 2;
        draw(svg, "line", { class: "error", x1: x, x2: x, y1: y(point.low), y2: y(point.high) });
        const mark = draw(svg, "circle", { class: "mark", cx: x, cy: y(point.value), r: 3 });
        draw(mark, "title", {}, `${name}: ${page.number(point.value, 4)}, of ${point.count}`);
      }
    });
  },

  histogram(card, plot) {
    const curve = plot.curve ?? [];
    const { svg, bin, y } = frame(card, plot, 0, 1.05 * Math.max(1, ...plot.counts, ...curve));
    plot.counts.forEach((count, i) => {
      const { left, right, name } = bin(i);
      const size = { width: right - left - 0.5, height: y(0) - y(count) };
      const bar = draw(svg, "rect", { class: "mark", x: left, y: y(count), ...size });
      draw(bar, "title", {}, `${name}: ${count}`);
    });
    const points = curve.map((count, i) => `${(bin(i).left + bin(i).right) / 2},${y(count)}`);
    draw(svg, "polyline", { class: "curve", points: points.join(" ") });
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

for (const section of page.data.sections) {
  page.add(document.body, "h2", "", section.title);
  const cards = page.add(document.body, "div", "cards");
  for (const plot of section.plots) {
    const card = page.add(cards, "figure", "card");
    page.add(card, "figcaption", "", plot.title);
    kinds[plot.kind](card, plot);
  }
}
