// The page of an event: its controls and its three views.

/** An event with more tracks opens with this many of the stiffest. */
const legibleTracks = 400;

document.body.className = "display";
const stage = page.add(document.body, "div", "stage");
const controls = page.add(stage, "div", "controls");
const holder = page.add(stage, "div", "views");
const tip = page.add(document.body, "div");
Object.assign(tip, { id: "tip", hidden: true });

const radii = (x, y) => x.map((_, i) => Math.sqrt(x[i] * x[i] + y[i] * y[i]));
const views = [
  new page.View(holder, 0, (x, y) => [x, y], pointAt),
  new page.View(holder, 1, (x, y, z) => [z, radii(x, y)], pointAt),
  new page.SpaceView(holder, 2, pointAt),
];

function pointAt(chosen, event) {
  tip.hidden = !chosen;
  if (chosen) {
    const { family, item } = chosen;
    const kind = family === scene.tracks && scene.kinds ? [scene.kinds[item]] : [];
    const title = family === scene.missed ? family.name : `${family.name} ${item}`;
    tip.textContent = [title, ...family.describe(item), ...kind].join("\n");
    const beside = (at, size, room) =>
      `${at + size + 20 < room ? at + 14 : Math.max(at - size - 14, 0)}px`;
    tip.style.left = beside(event.clientX, tip.offsetWidth, innerWidth);
    tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
  }
  for (const view of views) {
    if (view.chosen?.family !== chosen?.family || view.chosen?.item !== chosen?.item) {
      view.show(chosen);
    }
  }
}

/** Each control gives the option that is its id. */
const inputs = {};

function control(parent, tag, id, properties = {}) {
  inputs[id] = Object.assign(page.add(parent, tag), { id, oninput: update, ...properties });
  return inputs[id];
}

function group(title) {
  const set = page.add(controls, "fieldset");
  page.add(set, "legend", "", title);
  return set;
}

function named(parent, name) {
  const label = page.add(parent, "label");
  page.add(label, "span", "", name);
  return label;
}

function addRange(parent, id, name) {
  const label = named(parent, name);
  for (const end of ["From", "To"]) {
    const properties = { type: "number", step: "any", placeholder: end.toLowerCase() };
    control(label, "input", id + end, properties).setAttribute("aria-label", `${name} ${end}`);
  }
}

function addChoice(parent, id, name, choices) {
  const select = control(named(parent, name), "select", id, { oninput: null, onchange: update });
  for (const [value, text] of choices) {
    page.add(select, "option", "", text).value = value;
  }
}

function addSwitch(parent, id, text, colour) {
  const label = page.add(parent, "label");
  control(label, "input", id, { type: "checkbox", checked: true });
  label.append(text);
  label.style.color = colour ? page.rgb(colour) : "";
}

function addFilters() {
  const { vertices, v0s } = scene;
  const set = group("Filters");
  addRange(set, "pt", "pT");
  addRange(set, "eta", "η");
  const sizes = vertices.values("tracks");
  addChoice(set, "vertex", "Vertex", [
    ["all", "any"],
    ...(v0s.count > 0 ? [["v0s", "a V0"]] : []),
    ...(vertices.count > 0 ? [[-1, "none"]] : []),
    ...Array.from(vertices.z, (z, i) => [i, `${i}: z = ${z.toFixed(2)}, ${sizes[i]} tracks`]),
  ]);
  page.add(set, "p").id = "count";
  page.add(set, "button", "", "Show all").onclick = () => {
    for (const id of ["ptFrom", "ptTo", "etaFrom", "etaTo"]) {
      inputs[id].value = "";
    }
    inputs.vertex.value = "all";
    update();
  };
}

function addTruth() {
  const set = group("Truth");
  const names = { matched: "Matched", clone: "Clones", fake: "Fakes" };
  for (const [kind, name] of Object.entries(names)) {
    const count = scene.kinds.filter((one) => one === kind).length;
    addSwitch(set, kind, `${name} (${count})`, scene.palette[kind]);
  }
  addSwitch(set, "missed", `Missed particles (${scene.missed.count})`, scene.palette.missed);
}

function addParts() {
  const set = group("Draw");
  addSwitch(set, "hits", "Hits on tracks");
  addSwitch(set, "loose", "Hits on no track");
  addSwitch(set, "curves", scene.curves.count > 0 ? "Fitted curves" : "Lines through hits");
  addSwitch(set, "outline", "Detector");
  if (scene.vertices.count > 0) {
    addSwitch(set, "vertices", `○ Vertices (${scene.vertices.count})`);
  }
  if (scene.v0s.count > 0) {
    addSwitch(set, "v0s", `△ V0s (${scene.v0s.count})`);
  }
  addChoice(set, "colour", "Colour", [
    ["track", "by track"],
    ["pT", "pT: blue to red"],
    ["charge", "charge: + is red"],
    ...(scene.vertices.count > 0 ? [["vertex", "by vertex"]] : []),
  ]);
}

function thinOut() {
  const pt = scene.tracks.values("pT").toSorted().at(-legibleTracks);
  if (pt > 0 && Number.isFinite(pt)) {
    inputs.ptFrom.value = page.number(pt, 2);
  }
  inputs.loose.checked = false;
  // Without momenta, the filter cannot thin the missed particles out.
  if (scene.missed.values("pT")?.some(Number.isNaN)) {
    inputs.missed.checked = false;
  }
}

function update() {
  for (const [id, input] of Object.entries(inputs)) {
    const { checked, valueAsNumber, value } = input;
    scene.options[id] = { checkbox: checked, number: valueAsNumber }[input.type] ?? value;
  }
  scene.select();
  const { tracks, missed } = scene;
  document.getElementById("count").textContent =
    `${tracks.shown.length} of ${tracks.count} tracks` +
    (scene.kinds ? `, ${missed.shown.length} of ${missed.count} missed` : "");
  for (const view of views) {
    view.redraw();
  }
}

addFilters();
if (scene.kinds) {
  addTruth();
}
addParts();
page.add(
  controls,
  "p",
  "",
  "Scroll to zoom, and point at anything for its values. Dragging moves a view, or turns that in " +
    "space, where Shift moves it.",
);
if (scene.tracks.count > legibleTracks) {
  thinOut();
}
update();
