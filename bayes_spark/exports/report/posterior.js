// The posterior of the clicked values, with every other column unknown.

const MOST_CLASSES = 6;
const combines = !data.calculator.why;
let tables = null;

async function unpackTables() {
  if (!combines) return;
  const {packed, bytesEach, sizes} = data.calculator;
  const text = atob(packed), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const buffer = await new Response(stream).arrayBuffer();
  const cells = bytesEach === 8 ? new Float64Array(buffer) : new Float32Array(buffer);
  let end = 0;
  tables = sizes.map(size => cells.subarray(end, end += size));
}

function posteriorOf(picks) {
  if (!combines) {
    return picks.length ? data.calculator.single[picks[0][0]][picks[0][1].value] : data.calculator.none;
  }
  const row = data.columns.map(() => undefined);
  for (const [place, {value, number}] of picks) {
    row[place] = data.columns[place].kind === "ranges" ? number : value;
  }
  return formula(row, tables);
}

// A step's element lasts as long as its pick, so that neither the focus nor a click is lost.
function pick(place, value) {
  const again = state.picks.get(place)?.value === value;
  for (const other of combines ? [place] : [...state.picks.keys()]) forget(other);
  if (!again) {
    const picked = {value, number: data.columns[place].numbers?.[value]};
    picked.step = pickStep(place, picked);
    state.picks.set(place, picked);
    $("steps").append(picked.step);
  }
  showPosterior();
}

function forget(place) {
  state.picks.get(place)?.step.remove();
  state.picks.delete(place);
}

function showPosterior() {
  const picks = [...state.picks];
  const path = [data.prior, ...[0, ...picks.map((_, i) => i + 1)].map(n => posteriorOf(picks.slice(0, n)))];
  const chances = path.at(-1);
  $("chance").textContent = percent(chances[state.chosen]);
  $("chance").dataset.posterior = JSON.stringify(chances);
  $("classes").replaceChildren(...classRows(chances));

  [...$("steps").children].forEach((step, i) => {
    step.children[1].textContent = i ? signed(logOdds(path[i]) - logOdds(path[i - 1]), 2) : "";
    step.children[2].textContent = percent(path[i][state.chosen]);
  });
  $("constant").hidden = Math.abs(path[1][state.chosen] - path[0][state.chosen]) < 0.0005;
  $("hint").textContent = hint(picks, chances);
  $("clear").hidden = !picks.length;
  markPicks();
}

function logOdds(chances) {
  return Math.log(chances[state.chosen]) - Math.log(sum(chances.filter((_, c) => c !== state.chosen)));
}

function hint(picks, chances) {
  if (picks.length !== 1) return picks.length ? "Every other column is unknown." : "Click values to combine them.";
  const [[place, {value}]] = picks, column = data.columns[place], rows = column.rows[value];
  const rate = column.counts[state.chosen][value] / rows;
  if (!rows) return "Every other column is unknown.";
  const why = Math.abs(rate - chances[state.chosen]) < 0.02 ? "" : " " + (CAUSES[markOf(column, value, 0)] ?? "");
  return `Every other column is unknown. In training, ${percent(rate)} of the ${whole(rows)} rows with ` +
    `${column.name} ${shorten(column.labels[value], 40)} were ${data.classes[state.chosen]}.${why}`.trim();
}

// The most probable classes, and always the chosen one.
function classRows(chances) {
  let listed = [...chances.keys()];
  if (listed.length > MOST_CLASSES) {
    listed = listed.sort((a, b) => chances[b] - chances[a]).slice(0, MOST_CLASSES);
    if (!listed.includes(state.chosen)) listed[MOST_CLASSES - 1] = state.chosen;
  }
  return listed.map(c => {
    const bar = element("i", {className: c === state.chosen ? "for" : ""}), tick = element("b", {});
    bar.style.width = `${100 * chances[c]}%`;
    tick.style.left = `${100 * data.prior[c]}%`;
    return element("div", {className: "class"},
      element("span", {title: data.classes[c]}, data.classes[c]),
      element("div", {className: "track"}, bar, tick),
      element("span", {className: "number"}, percent(chances[c])));
  });
}

function pickStep(place, picked) {
  const column = data.columns[place], {value, number} = picked;
  const remove = () => {
    const neighbour = picked.step.nextElementSibling ?? picked.step.previousElementSibling;
    const slot = document.querySelector(`#columns .slot[data-place="${place}"][aria-pressed=true]`);
    (neighbour.querySelector("button") ?? slot ?? $("search")).focus({preventScroll: true});
    forget(place);
    showPosterior();
  };
  const retype = ({target: {valueAsNumber: typed}}) => {
    if (!Number.isFinite(typed)) return;
    Object.assign(picked, {value: column.cuts.filter(cut => typed >= cut).length, number: typed});
    showPosterior();
  };
  const example = column.examples?.[value], at = example && example !== column.labels[value] ? ` (${example})` : "";
  const shown = combines && column.exact && number !== null
    ? element("input", {type: "number", step: "any", autocomplete: "off", value: number, ariaLabel: column.name, oninput: retype})
    : shorten(column.labels[value], 80) + at;
  return element("div", {className: "step"},
    element("div", {}, element("small", {}, column.name), shown),
    element("span", {className: "number quiet", title: "The change in log odds"}),
    element("b", {className: "number"}),
    element("button", {ariaLabel: `Remove ${column.name}`, onclick: remove}, "×"));
}
