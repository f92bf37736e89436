// What both pages use.
const page = {
  data: JSON.parse(document.getElementById("data").textContent),

  add(parent, tag, className = "", text = "") {
    const element = parent.appendChild(document.createElement(tag));
    element.className = className;
    element.textContent = text;
    return element;
  },

  number(value, digits = 3) {
    return value === null ? "-" : String(Number(value.toPrecision(digits)));
  },

  /** About `count` round values from `low` to `high`. */
  ticks(low, high, count) {
    const rough = (high - low) / count;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    const first = Math.ceil(low / step - 1e-9);
    const length = Math.floor(high / step + 1e-9) - first + 1;
    return Array.from({ length }, (_, i) => Number(((first + i) * step).toPrecision(12)));
  },
};

document.title = page.data.title;
page.add(document.body, "h1", "", page.data.title);
page.add(document.body, "p", "", page.data.subtitle);
