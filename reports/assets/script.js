"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const rowsOf = (element) => [...document.getElementById(element.dataset.table).tBodies[0].rows];

// Laying out thousands of rows takes seconds, so they are shown as the table is scrolled.
function enableFilter(form) {
  const rowsAtATime = 200;
  const table = document.getElementById(form.dataset.table);
  const textOf = (row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
  let limit = rowsAtATime;
  const apply = () => {
    const words = form.elements.text.value.toLowerCase().split(/\s+/).filter(Boolean);
    const rows = rowsOf(form);
    let matches = 0;
    for (const row of rows) {
      const isDull = form.elements.problems.checked && "fine" in row.dataset;
      row.hidden = isDull || !words.every((word) => textOf(row).includes(word)) || ++matches > limit;
    }
    form.querySelector("output").value = `${matches} of ${rows.length}`;
  };
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  table.addEventListener("sorted", apply);
  table.addEventListener("wanted", ({ target }) => {
    form.reset();
    limit = Math.max(limit, target.sectionRowIndex + rowsAtATime);
    apply();
  });
  table.parentElement.addEventListener("scroll", ({ target }) => {
    if (target.scrollTop + 3 * target.clientHeight < target.scrollHeight) return;
    limit += rowsAtATime;
    apply();
  });
  form.hidden = false;
  apply();
}

// Numbers go from the largest down at the first click, since those are what one looks for.
function enableSorting(table) {
  const collator = new Intl.Collator("en", { numeric: true });
  const rows = [...table.tBodies[0].rows];
  const numberOf = (text) => ({ "∞": Infinity, inf: Infinity, nan: Infinity })[text] ?? Number(text);
  all("th", table).forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    const isNumber = heading.classList.contains("number");
    button.addEventListener("click", () => {
      const descends = heading.ariaSort ? heading.ariaSort === "ascending" : isNumber && column > 0;
      all("th", table).forEach((other) => other.removeAttribute("aria-sort"));
      heading.ariaSort = descends ? "descending" : "ascending";
      const keyed = rows.map((row) => [row.cells[column].textContent.trim(), row]);
      keyed.sort(([a], [b]) => {
        if (a === "" || b === "") return (a === "") - (b === "");
        const order = isNumber ? numberOf(a) - numberOf(b) || 0 : collator.compare(a, b);
        return descends ? -order : order;
      });
      table.tBodies[0].replaceChildren(...keyed.map(([, row]) => row));
      table.dispatchEvent(new Event("sorted"));
    });
  });
}

function enableCopying(command) {
  const button = document.createElement("button");
  button.textContent = "Copy";
  button.addEventListener("click", async () => {
    const code = command.querySelector("code");
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected"; // A CI service's frame may deny the clipboard.
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  command.append(button);
}

function drawMap(canvas) {
  const rows = canvas.dataset.cells.split(" ");
  canvas.width = rows[0].length;
  canvas.height = rows.length;
  const context = canvas.getContext("2d");
  context.fillStyle = getComputedStyle(canvas).color;
  rows.forEach((row, y) => {
    for (let x = 0; x < row.length; x++) {
      context.globalAlpha = row[x] === "0" ? 0 : 0.25 + 0.75 * (row[x] / 9) ** 2;
      context.fillRect(x, y, 1, 1);
    }
  });
}

function draw(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// An exact value has no place on a log scale. The rows are taken before any sorting.
const curves = new Map(
  all(".drift").map((section) => [
    section,
    rowsOf(section).filter((row) => Number(row.dataset.subject) > 0 && Number(row.dataset.reference) > 0),
  ]),
);

function drawDrift(section) {
  const points = curves.get(section);
  if (points.length < 2) return;
  section.hidden = false;
  const svg = section.querySelector("svg");
  svg.replaceChildren();

  const exponent = (row, side) => Math.log10(Number(row.dataset[side]));
  const exponents = points.flatMap((row) => [exponent(row, "subject"), exponent(row, "reference")]);
  const low = Math.floor(exponents.reduce((a, b) => Math.min(a, b)));
  const high = Math.floor(exponents.reduce((a, b) => Math.max(a, b))) + 1;
  const { width, height } = svg.getBoundingClientRect();
  const x = (i) => 48 + ((width - 56) * i) / (points.length - 1);
  const y = (power) => 10 + ((height - 36) * (high - power)) / (high - low);

  for (let power = low; power <= high; power += Math.ceil((high - low) / 7)) {
    draw(svg, "line", { x1: x(0), x2: width - 8, y1: y(power), y2: y(power) });
    draw(svg, "text", { x: 40, y: y(power) + 4, "text-anchor": "end" }, `1e${power}`);
  }
  const ticks = Math.min(points.length - 1, Math.max(1, Math.floor(width / 220)));
  for (let tick = 0; tick <= ticks; tick++) {
    const i = Math.round((tick * (points.length - 1)) / ticks);
    const anchor = tick === 0 ? "start" : tick === ticks ? "end" : "middle";
    draw(svg, "text", { x: x(i), y: height - 6, "text-anchor": anchor }, `line ${points[i].cells[0].textContent}`);
  }
  for (const side of ["reference", "subject"]) {
    const path = points.map((row, i) => `${x(i)},${y(exponent(row, side))}`);
    draw(svg, "polyline", { class: side, points: path.join(" ") });
  }
  points.forEach((row, i) => {
    const link = row.cells[4].querySelector("a");
    if (!link) return;
    const name = `%${row.cells[1].textContent} = ${row.cells[2].textContent}`;
    // The list of divergences serves the keyboard, without a stop for each dot.
    const target = draw(svg, "a", { href: link.hash, "aria-label": name, tabindex: -1 });
    draw(draw(target, "circle", { class: "diverge", cx: x(i), cy: y(exponent(row, "subject")), r: 5.5 }), "title", {}, name);
  });
}

// `values` has a number for each point, which may be infinite.
function drawCurve(svg, points, values, [low, high], label) {
  svg.replaceChildren();
  const { width, height } = svg.getBoundingClientRect();
  const x = (i) => 64 + ((width - 72) * i) / (points.length - 1);
  const y = (value) => 10 + ((height - 36) * (high - Math.min(high, Math.max(low, value)))) / (high - low);
  const lines = height > 150 ? 4 : 2;
  for (let line = 0; line <= lines; line++) {
    const value = low + ((high - low) * line) / lines;
    draw(svg, "line", { x1: x(0), x2: width - 8, y1: y(value), y2: y(value) });
    draw(svg, "text", { x: 56, y: y(value) + 4, "text-anchor": "end" }, label(value));
  }
  for (const [i, anchor] of [[0, "start"], [points.length - 1, "end"]]) {
    draw(svg, "text", { x: x(i), y: height - 6, "text-anchor": anchor }, points[i][0].slice(-width / 18));
  }
  draw(svg, "polyline", { class: "subject", points: values.map((value, i) => `${x(i)},${y(value)}`).join(" ") });
  points.forEach(([name, , , isMarked], i) => {
    const dot = draw(svg, "circle", { class: isMarked ? "diverge" : "unmarked", cx: x(i), cy: y(values[i]), r: 3.5 });
    draw(dot, "title", {}, `${name}: ${label(values[i])}`);
  });
}

function drawCurves(section) {
  const points = JSON.parse(section.dataset.points).filter(([, , cosine, isMarked]) => cosine !== null || isMarked);
  if (points.length < 2) return;
  section.hidden = false;
  const isNumber = (x) => typeof x === "number";
  const cosines = points.map(([, , cosine]) => (isNumber(cosine) ? cosine : -Infinity));
  const ratios = points.map(([, sqnr], i) => (isNumber(sqnr) ? sqnr : cosines[i] === 1 ? Infinity : -Infinity));
  const least = (values, start) => values.filter(Number.isFinite).reduce((a, b) => Math.min(a, b), start);
  const floor = 20 * Math.floor(least(ratios, 0) / 20);
  const ceiling = 20 * Math.ceil(-least(ratios.map((x) => -x), -1) / 20);
  const gap = 10 ** Math.ceil(Math.log10(1 - least(cosines, 0.9999)));
  const [first, second] = all("svg", section);
  drawCurve(first, points, ratios, [floor, ceiling], (value) => `${value.toFixed(0)} dB`);
  drawCurve(second, points, cosines, [Math.max(1 - gap, -1), 1], (value) => `${Number(value.toFixed(5))}`);
}

function drawAll(root) {
  all(".curves", root).forEach(drawCurves);
  all(".drift", root).forEach(drawDrift);
  all("details[open] canvas", root).forEach(drawMap);
}

const views = all(".view");
const currentView = () => views.find((view) => !view.hidden);

// The address names any element. Its view is shown, and whatever hides it is undone.
function follow() {
  const target = document.getElementById(location.hash.slice(1));
  const view = target?.closest(".view") ?? views[0];
  views.forEach((other) => (other.hidden = other !== view));
  all("nav a").forEach((link) => {
    if (link.hash === `#${view.id}`) link.ariaCurrent = "page";
    else link.removeAttribute("aria-current");
  });
  if (target?.matches("details")) target.open = true;
  if (target?.matches("tr[hidden]")) target.dispatchEvent(new Event("wanted", { bubbles: true }));
  drawAll(view);
  if (!target) return;
  const focused = target.matches("details") ? target.firstElementChild : target;
  if (focused === target) target.tabIndex = -1;
  focused.focus({ preventScroll: true });
  target.scrollIntoView({ block: target.matches("tr") ? "center" : "start" });
}

function enableTheme(button) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  button.addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : system.matches;
    root.dataset.theme = isDark ? "light" : "dark";
    drawAll(currentView());
  });
  system.addEventListener("change", () => drawAll(currentView()));
  button.hidden = false;
}

all(".filter").forEach(enableFilter);
document.documentElement.classList.remove("loading");
all(".sortable").forEach(enableSorting);
all(".command").forEach(enableCopying);
all("details").forEach((details) => details.addEventListener("toggle", () => drawAll(details.parentElement)));
enableTheme(document.getElementById("theme"));
addEventListener("hashchange", follow);
addEventListener("resize", () => drawAll(currentView()));
addEventListener("keydown", (event) => {
  const search = currentView().querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input")) return;
  event.preventDefault();
  search.focus();
});
follow();
