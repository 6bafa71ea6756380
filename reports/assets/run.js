"use strict";

const rows = [...document.querySelectorAll("#ops tbody tr")];

function enableFilter() {
  const form = document.getElementById("filter");
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  const apply = () => {
    const words = form.elements.text.value.toLowerCase().split(/\s+/);
    rows.forEach((row, i) => {
      const isFine = row.dataset.verdict === "agree";
      row.hidden = (form.elements.problems.checked && isFine) || !words.every((word) => texts[i].includes(word));
    });
    form.querySelector("output").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  };
  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  apply();
}

function draw(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function drawDrift() {
  // An exact value has no place on a log scale.
  const points = rows.filter((row) => Number(row.dataset.subject) > 0 && Number(row.dataset.reference) > 0);
  if (points.length < 2) return;
  const section = document.getElementById("drift");
  section.hidden = false;
  const svg = section.querySelector("svg");
  svg.replaceChildren();

  const exponent = (row, side) => Math.log10(Number(row.dataset[side]));
  const exponents = points.flatMap((row) => [exponent(row, "subject"), exponent(row, "reference")]);
  const low = Math.floor(exponents.reduce((a, b) => Math.min(a, b)));
  const high = Math.floor(exponents.reduce((a, b) => Math.max(a, b))) + 1;
  const { width, height } = svg.getBoundingClientRect();
  const x = (i) => 48 + ((width - 56) * i) / (points.length - 1);
  const y = (power) => 10 + ((height - 38) * (high - power)) / (high - low);

  for (let power = low; power <= high; power += Math.ceil((high - low) / 8)) {
    draw(svg, "line", { x1: x(0), x2: width - 8, y1: y(power), y2: y(power) });
    draw(svg, "text", { x: 40, y: y(power) + 4, "text-anchor": "end" }, `1e${power}`);
  }
  const label = (i, anchor) =>
    draw(svg, "text", { x: x(i), y: height - 8, "text-anchor": anchor }, `line ${points[i].cells[0].textContent}`);
  label(0, "start");
  label(points.length - 1, "end");
  if (points.length > 4) label(Math.floor(points.length / 2), "middle");

  for (const side of ["reference", "subject"]) {
    const path = points.map((row, i) => `${x(i)},${y(exponent(row, side))}`);
    draw(svg, "polyline", { class: side, points: path.join(" ") });
  }
  points.forEach((row, i) => {
    if (row.dataset.verdict !== "diverge") return;
    const link = draw(svg, "a", { href: "#" + row.id });
    const dot = draw(link, "circle", { class: "diverge", cx: x(i), cy: y(exponent(row, "subject")), r: 5 });
    draw(dot, "title", {}, `${row.cells[1].textContent} = ${row.cells[2].textContent}`);
  });
}

enableFilter();
drawDrift();
window.addEventListener("resize", drawDrift);
