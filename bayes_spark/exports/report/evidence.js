// A row of bars for each column. Plotly draws them, over a button for each value.

const FIRST_ROWS = 16, MORE_ROWS = 40;
const NARROWEST_SLOT = 40, WIDEST_SLOT = 104, TALLEST_BAR = 54, FIGURE = 14;
const view = {rows: FIRST_ROWS, pages: new Map()};
const ruler = document.createElement("canvas").getContext("2d");

for (const column of data.columns) {
  column.rows = column.values.map((_, i) => sum(column.counts.map(counts => counts[i])));
  column.labels = column.values.map(value => value === "" ? "(empty)" : value);
}

function showEvidence() {
  const wanted = $("search").value.trim().toLowerCase();
  const matches = text => text.toLowerCase().includes(wanted);
  const power = ({column}) => column.power[state.chosen];
  const found = data.columns.map((column, place) => {
    const all = [...column.values.keys()], hits = all.filter(i => matches(column.values[i]));
    return {column, place, values: matches(column.name) ? all : hits};
  }).sort((a, b) => power(b) - power(a));
  const scale = {power: Math.max(1e-9, ...found.map(power)), weight: weightLimit()};
  const listed = found.filter(({values}) => values.length);
  const width = Math.max($("columns").clientWidth - (innerWidth > 860 ? 142 : 0), 280);

  for (const plot of $("columns").querySelectorAll(".js-plotly-plot")) Plotly.purge(plot);
  const rows = listed.slice(0, view.rows).map(entry => columnRow(entry, scale, width));
  const nothing = wanted ? "No column or listed value matches." : "The model reads no column.";
  $("columns").replaceChildren(...rows.length ? rows : [element("p", {className: "note"}, nothing)]);
  $("more").hidden = listed.length <= view.rows;
  $("more").textContent = `Show more: ${whole(listed.length - view.rows)} weaker columns remain`;
  markPicks();
}

// All rows share one scale. Rare values do not set it, and their bars are broken.
function weightLimit() {
  let limit = 0.25;
  for (const column of data.columns) {
    const least = Math.min(0.01, 0.5 / column.rows.length) * sum(column.rows);
    column.weights[state.chosen].forEach((weight, i) => {
      if (column.rows[i] >= least) limit = Math.max(limit, Math.abs(weight));
    });
  }
  return Math.min(limit, 3);
}

function columnRow({column, place, values}, scale, width) {
  const weights = column.weights[state.chosen];
  const roomy = Math.max(NARROWEST_SLOT, labelWidth(values.map(i => column.labels[i])));
  // Slightly smaller type is better than a second page for the last few values.
  const squeeze = Math.min(1, Math.floor(width / values.length) / roomy);
  const type = squeeze >= 0.82 ? squeeze : 1, needed = Math.round(roomy * type);
  const perPage = column.kind === "ranges" ? values.length : Math.floor(width / needed);
  const pages = Math.ceil(values.length / perPage);
  const page = Math.min(view.pages.get(place) ?? 0, pages - 1);
  const shown = values.slice(page * perPage, (page + 1) * perPage);
  if (column.kind !== "ranges") shown.sort((a, b) => weights[b] - weights[a]);

  const slot = Math.floor(Math.max(needed, Math.min(WIDEST_SLOT, width / Math.min(perPage, values.length))));
  const heights = shown.map(i => Math.max(-1, Math.min(1, weights[i] / scale.weight)) * TALLEST_BAR);
  const range = [Math.min(0, ...heights) - FIGURE, Math.max(0, ...heights) + FIGURE + 2];
  const bars = element("div", {className: "bars"});
  const slots = element("div", {className: "slots"}, bars, ...shown.map(i => valueButton(place, i)));
  slots.style.cssText = `--slot: ${slot}px; --plot: ${Math.ceil(range[1] - range[0])}px; --type: ${type}`;

  const paging = pages > 1 ? pager(place, page, pages) : null;
  const about = aboutColumn(column, scale, shown.length, paging);
  const row = element("div", {className: "column"}, about, element("div", {className: "strip"}, slots));
  row.dataset.column = column.name;
  later(bars, () => drawBars(bars, column, shown, heights, range, slot, scale.weight));
  return row;
}

// The slot in which most labels wrap between their words, on at most three lines.
function labelWidth(labels) {
  ruler.font = `11px ${styles.fontFamily}`;
  const width = text => ruler.measureText(text).width;
  const needs = labels.map(label => Math.max(width(label) / 2.6, ...label.split(/ |(?<=\p{L}-)/u).map(width)));
  const most = needs.sort((a, b) => b - a)[Math.floor(needs.length / 20)];
  return Math.min(WIDEST_SLOT, Math.ceil(most) + 6);
}

function aboutColumn(column, scale, shown, paging) {
  const power = column.power[state.chosen];
  const meter = element("i", {className: "meter"});
  meter.style.width = `${44 * Math.max(power, 0) / scale.power}px`;
  const title = "The mean evidence in this class's rows, less the mean in all other rows";
  const isSilent = column.weights[state.chosen].every(weight => Math.abs(weight) < 0.0005);
  const unit = column.kind === "words" ? "words" : "values";
  return element("div", {className: "about"},
    element("h3", {}, column.name),
    element("div", {title}, meter, `power ${Math.max(power, 0).toFixed(2)}`),
    isSilent ? element("div", {}, "says nothing on its own") : null,
    shown < column.size ? element("div", {}, `${shown} of ${whole(column.size)} ${unit}`) : null,
    paging);
}

function pager(place, page, pages) {
  const turn = (to, sign, ariaLabel) => element("button", {
    ariaLabel,
    title: ariaLabel,
    disabled: to < 0 || to >= pages,
    onclick: () => { view.pages.set(place, to); showEvidence(); },
  }, sign);
  return element("div", {}, turn(page - 1, "‹", "Commoner values"), turn(page + 1, "›", "Rarer values"));
}

function valueButton(place, value) {
  const column = data.columns[place];
  const button = element("button", {
    className: "slot",
    onclick: () => column.kind === "words" || pick(place, value),
    onpointermove: event => showTip(event, column, value),
    onpointerleave: () => { $("tip").hidden = true; },
    ariaLabel: `${column.name}: ${column.labels[value]}, evidence ${signed(weightOf(column, value), 2)}`,
  }, element("span", {}, column.labels[value]), element("small", {}, compact(column.rows[value])));
  if (column.kind === "words") button.style.cursor = "default";
  Object.assign(button.dataset, {place, value});
  return button;
}

function weightOf(column, value) {
  const weight = column.weights[state.chosen][value];
  return Math.abs(weight) > 80 ? weight * Infinity : weight;
}

function drawBars(target, column, shown, heights, range, slot, limit) {
  const most = Math.max(1e-9, ...column.rows);
  const bars = {
    type: "bar",
    y: heights,
    width: shown.map(i => Math.max(3 / slot, 0.84 * Math.sqrt(column.rows[i] / most))),
    marker: {color: heights.map(height => colour(height >= 0 ? "for" : "against"))},
  };
  const gaps = {
    type: "bar",
    y: shown.map(i => Math.abs(weightOf(column, i)) > limit ? 2.5 : 0),
    base: heights.map(height => 0.8 * height),
    marker: {color: "#fff"},
    width: bars.width,
  };
  const digits = shown.every(i => Math.abs(weightOf(column, i)) < 0.5) ? 2 : 1;
  const figures = {
    mode: "text",
    y: heights.map(height => height + (height >= 0 ? 7 : -8)),
    text: shown.map(i => signed(weightOf(column, i), digits)),
    textfont: {size: 10.5, color: colour("ink")},
  };
  draw(target, [bars, gaps, figures], {
    barmode: "overlay",
    width: slot * shown.length,
    height: Math.ceil(range[1] - range[0]),
    margin: {l: 0, r: 0, t: 0, b: 0},
    xaxis: {visible: false, range: [-0.5, shown.length - 0.5]},
    yaxis: {range, showgrid: false, showticklabels: false, zerolinecolor: "#b6bec8"},
  }, {staticPlot: true});
}

function showTip(event, column, value) {
  const rows = column.rows[value], own = column.counts[state.chosen][value];
  const at = column.examples?.[value] ? `, taken at ${column.examples[value]}` : "";
  const lines = [
    `Evidence ${signed(weightOf(column, value), 2)}${at}`,
    `${whole(rows)} ${column.kind === "words" ? "times" : "rows"} in training` +
      (rows ? `, ${percent(own / rows)} of them ${data.classes[state.chosen]}` : ""),
  ];
  if (column.kind === "words") lines.push("Words cannot be clicked: the posterior here has no text.");
  const tip = $("tip");
  tip.replaceChildren(element("b", {}, `${column.name}: ${shorten(column.labels[value], 300)}`),
    ...lines.map(line => element("div", {}, line)));
  tip.hidden = false;
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - 320)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8)}px`;
}

function markPicks() {
  for (const slot of $("columns").querySelectorAll(".slot")) {
    const picked = state.picks.get(Number(slot.dataset.place));
    slot.setAttribute("aria-pressed", picked?.value === Number(slot.dataset.value));
  }
}
