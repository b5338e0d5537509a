// The posterior of the clicked values, with every other column missing.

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
  const row = data.columns.map(() => null);
  for (const [place, {value, number}] of picks) {
    row[place] = data.columns[place].kind === "ranges" ? number : value;
  }
  return formula(row, tables);
}

function pick(place, value) {
  const again = state.picks.get(place)?.value === value;
  if (!combines) state.picks.clear();
  if (again) state.picks.delete(place);
  else state.picks.set(place, {value, number: data.columns[place].numbers?.[value]});
  showPosterior();
}

function showPosterior() {
  const picks = [...state.picks];
  const path = [data.prior, ...[0, ...picks.map((_, i) => i + 1)].map(n => posteriorOf(picks.slice(0, n)))];
  const chances = path.at(-1);
  $("chance").textContent = percent(chances[state.chosen]);
  $("chance").dataset.posterior = JSON.stringify(chances);
  $("classes").replaceChildren(...classRows(chances));

  const steps = [step(["Prior"], null, path[0])];
  if (Math.abs(path[1][state.chosen] - path[0][state.chosen]) >= 0.0005) {
    const why = element("small", {}, "as the model reads an empty row");
    steps.push(step(["Every column missing", why], path[0], path[1]));
  }
  steps.push(...picks.map(([place, picked], i) => step(pickLabel(place, picked), path[i + 1], path[i + 2])));
  const hint = picks.length ? "Every other column is missing." : "Click bars to combine their values.";
  $("steps").replaceChildren(...steps, element("div", {className: "note"}, hint));
  $("clear").hidden = !picks.length;
  markPicks();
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

function step(label, before, after) {
  const logOdds = chances =>
    Math.log(chances[state.chosen]) - Math.log(sum(chances.filter((_, c) => c !== state.chosen)));
  const moved = before ? signed(logOdds(after) - logOdds(before), 2) : "";
  return element("div", {className: "step"},
    element("div", {}, ...label),
    element("span", {className: "number quiet", title: "The change in log odds"}, moved),
    element("b", {className: "number"}, percent(after[state.chosen])));
}

function pickLabel(place, picked) {
  const column = data.columns[place], {value, number} = picked;
  const remove = element("button", {ariaLabel: `Remove ${column.name}`, onclick: () => pick(place, value)}, "×");
  const name = element("small", {}, column.name);
  if (!combines || !column.exact || number === null) {
    const at = column.examples?.[value] ? ` (${column.examples[value]})` : "";
    return [name, shorten(column.labels[value], 80) + at, remove];
  }
  const retype = ({target: {valueAsNumber: typed}}) => {
    if (!Number.isFinite(typed)) return;
    state.picks.set(place, {value: column.cuts.filter(cut => typed >= cut).length, number: typed});
    // Not at once, since removing the field within its own event would send the event again.
    setTimeout(showPosterior);
  };
  const field = {type: "number", step: "any", value: number, ariaLabel: column.name, onchange: retype};
  return [name, element("input", field), remove];
}
