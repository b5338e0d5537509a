// A table for each column: what each value says alone, and what it adds in the model.

const FIRST_COLUMNS = 16, MORE_COLUMNS = 40, FIRST_VALUES = 10, MORE_VALUES = 50;
// Below this many rows an observed rate is drawn faintly.
const FEW_ROWS = 30;
// The page opens with so many values for the class and against it, and so many from one column.
const STRONGEST = 5, FROM_A_COLUMN = 2;
const CAUSES = {
  "‡": "The rows are too few to trust their rate.",
  "¶": "The model gives one figure to this value and others.",
  "§": "The model is held to one direction in this column.",
  "*": "The model takes the number to be normal in each class, and its figure is for the middle of the range.",
  "†": `The model allows for ${data.adjusts.join(" and ")}.`,
};

for (const [place, column] of data.columns.entries()) {
  column.place = place;
  column.rows = column.values.map((_, i) => sum(column.counts.map(counts => counts[i])));
  column.labels = column.values.map(value => value === "" ? "(empty)" : value);
  column.pooled = new Set(column.pooled);
  column.unit = column.kind === "words" ? "words" : "values";
}

// The figures of a column that depend on the chosen class.
function observe(column) {
  const own = column.counts[state.chosen], listed = sum(column.rows);
  const base = column.kind === "words" ? sum(own) / listed : data.shares[state.chosen];
  const rarer = Math.min(base, 1 - base), logit = p => Math.log(p / (1 - p));
  // The log odds that a value's rate adds to the base rate, after `doubt` more rows of the rarer class.
  const shrunk = doubt => column.rows.map((rows, i) =>
    rarer > 0 ? logit((own[i] + base * doubt / rarer) / (rows + doubt / rarer)) - logit(base) : 0);
  column.alone = shrunk(0.5);
  column.added = column.weights[state.chosen].map(weight => Math.abs(weight) > 80 ? weight * Infinity : weight);
  column.sure = shrunk(5);
  const gaps = column.rows.map((rows, i) => (own[i] / base - (rows - own[i]) / (1 - base)) / listed);
  column.information = sum(gaps.map((gap, i) => gap * column.sure[i])) || 0;
}

function showEvidence() {
  const wanted = $("search").value.trim().toLowerCase();
  const matches = text => text.toLowerCase().includes(wanted);
  const found = data.columns.map(column => {
    const all = [...column.values.keys()];
    if (matches(column.name)) return {column, values: all};
    // A value may follow its column's name, as in "age 47".
    const name = `${column.name.toLowerCase()} `, sought = wanted.startsWith(name) ? wanted.slice(name.length) : wanted;
    const holder = rangeOf(column, sought);
    return {column, values: all.filter(i => i === holder || column.values[i].toLowerCase().includes(sought))};
  }).filter(({values}) => values.length).sort((a, b) => b.column.information - a.column.information);

  const limit = barLimit(), add = count => {
    const cards = found.splice(0, count).map(({column, values}) => columnCard(column, values, limit));
    $("columns").append(...cards);
    $("more").hidden = !found.length;
    $("more").textContent = `${whole(found.length)} weaker columns are not shown.`;
    markPicks();
    return cards;
  };
  $("columns").replaceChildren();
  $("strongest").replaceChildren(...wanted ? [] : [1, -1].flatMap(side => strongestCard(side, limit)));
  const cut = data.columns.filter(column => column.values.length < column.size);
  $("found").textContent = [
    add(FIRST_COLUMNS).length ? "" : wanted ? "No column or listed value matches." : "The model counted no column.",
    ...cut.filter(() => wanted).slice(0, 5).map(column =>
      `The search covers ${whole(column.values.length)} of the ${whole(column.size)} ${column.unit} of ${column.name}.`),
    wanted && cut.length > 5 ? `${whole(cut.length - 5)} more columns are listed in part.` : "",
  ].join(" ").trim();
  $("more").onclick = () => add(MORE_COLUMNS)[0].querySelector(".slot").focus();
}

// The range that holds a typed number or date.
function rangeOf(column, typed) {
  if (column.kind !== "ranges" || !/\d/.test(typed)) return -1;
  const moment = () => Date.parse(`${typed.replace(/[ t]/, "T")}${typed.length > 10 ? "Z" : ""}`);
  const number = !column.milliseconds ? Number(typed.replace("−", "-").replace(/,(?=\d{3}\b)/g, ""))
    : /^\d{4}-\d\d-\d\d/.test(typed) ? moment() / column.milliseconds : NaN;
  return Number.isNaN(number) ? -1 : column.cuts.filter(cut => number >= cut).length;
}

function strongestCard(side, limit) {
  const byStrength = (a, b) => b.push - a.push || 0;
  const found = data.columns.flatMap(column => column.added
    .map((added, value) => ({column, value, push: side * added}))
    .filter(({value, push}) => push >= 0.005 && column.rows[value] >= FEW_ROWS)
    .sort(byStrength).slice(0, FROM_A_COLUMN)).sort(byStrength).slice(0, STRONGEST);
  if (!found.length) return [];
  const marks = found.map(({column, value}) => markOf(column, value));
  return element("div", {className: "lead"},
    element("div", {className: "about"}, element("h3", {}, side > 0 ? "Strongest for" : "Strongest against")),
    headingsOf("Rows"), ...found.map(({column, value}) => valueRow(column, value, limit, `${column.name}: `)),
    element("p", {className: "note"}, footnotes(marks).join(" ")));
}

function headingsOf(counted) {
  const headings = ["Value", counted, "Observed alone", "Adds in the model"];
  return element("div", {className: "headings", ariaHidden: true}, ...headings.map(words => element("span", {}, words)));
}

// All bars share one scale. Rare values do not set it, and their bars are broken.
function barLimit() {
  let limit = 0.25;
  for (const column of data.columns) {
    const least = Math.min(0.01, 0.5 / column.rows.length) * sum(column.rows);
    column.rows.forEach((rows, i) => {
      if (rows >= least) limit = Math.max(limit, Math.abs(column.alone[i]), Math.abs(column.added[i]));
    });
  }
  return Math.min(limit, 3);
}

// The commonest value, and then the strongest for the class and against it in turns.
function strongestFirst(column, values) {
  const strength = i => Math.abs(column.added[i]) > Math.abs(column.sure[i]) ? column.added[i] : column.sure[i];
  const commonest = values.reduce((a, b) => column.rows[b] > column.rows[a] ? b : a);
  const ranked = values.toSorted((a, b) => strength(b) - strength(a) || 0);
  return [...new Set([commonest, ...ranked.flatMap((value, i) => [value, ranked.at(-1 - i)])])];
}

function columnCard(column, values, limit) {
  const isOrdered = column.kind === "ranges" || column.kind === "calendar";
  const waiting = isOrdered ? [...values] : strongestFirst(column, values), shown = [];
  const list = element("div", {}), why = element("p", {className: "note"});
  const more = element("button", {className: "plain more", onclick: () => add(MORE_VALUES).focus()});
  const add = count => {
    const added = waiting.splice(0, count);
    shown.push(...added);
    if (!isOrdered) shown.sort((a, b) => column.alone[b] - column.alone[a]);
    list.replaceChildren(...shown.map(value => valueRow(column, value, limit)));
    more.hidden = !waiting.length;
    more.textContent = `${whole(waiting.length)} weaker ${column.unit} are not shown.`;
    why.textContent = remarks(column, shown).join(" ");
    markPicks();
    return list.children[shown.indexOf(added[0])];
  };
  add(isOrdered || values.length <= FIRST_VALUES + 2 ? Infinity : FIRST_VALUES);

  const title = "The mean evidence in this class's rows, less the mean in all other rows";
  const inModel = `${Math.max(column.power[state.chosen], 0).toFixed(2)} in the model`;
  const card = element("div", {className: "column"},
    element("div", {className: "about"}, element("h3", {}, column.name),
      element("span", {title}, `information ${Math.max(column.information, 0).toFixed(2)} alone, ${inModel}`)),
    headingsOf(column.kind === "words" ? "Times" : "Rows"), list, why, more);
  card.dataset.column = column.name;
  return card;
}

// A footnote's mark, where a reader would take the model's figure to deny the observed rate.
// It names only a cause that this model has.
function markOf(column, i, least = 0.25) {
  const alone = column.alone[i], added = column.added[i], gap = Math.abs(alone - added), ratio = added / alone;
  if (gap <= least || least && ratio > 0.33 && ratio < 3) return "";
  if (column.normal) return "*";
  const own = column.counts[state.chosen][i], error = Math.sqrt(1 / (own + 0.5) + 1 / (column.rows[i] - own + 0.5));
  if (gap < 2 * error || column.sure[i] / alone < 0.6) return gap > 0.05 ? "‡" : "";
  if (column.pooled.has(i)) return column.monotone ? "§" : "¶";
  return data.adjusts.length ? "†" : column.monotone ? "§" : "";
}

function footnotes(marks) {
  return Object.keys(CAUSES).filter(mark => marks.includes(mark)).map(mark => `${mark} ${CAUSES[mark]}`);
}

function remarks(column, shown) {
  const marks = shown.map(i => markOf(column, i));
  return [
    column.rare ? `The ${column.unit} that training saw fewer than ${data.rareRows} times are pooled, and not named.` : "",
    column.kind === "calendar" ? "This cannot be clicked. A clicked date or time brings its own, which the model adds." : "",
    ...footnotes(marks),
    column.values.length < column.size
      ? `The page holds the ${whole(column.values.length)} commonest or most telling of ${whole(column.size)} ${column.unit}.` : "",
  ].filter(Boolean);
}

function valueRow(column, value, limit, prefix = "") {
  const rows = column.rows[value], rate = rows ? percent(column.counts[state.chosen][value] / rows) : "";
  const added = signed(column.added[value], 2);
  const at = !column.examples?.[value] ? "" : column.normal ? ` at ${column.examples[value]}` : " on average";
  const said = `${column.name}: ${column.labels[value]}. ${whole(rows)} in training` +
    (rows ? `, ${rate} of them ${data.classes[state.chosen]}.` : ".") + (added && ` The model adds ${added}${at}.`);
  const row = element("button", {
    className: rows < FEW_ROWS ? "slot few" : "slot",
    disabled: column.kind === "words" || column.kind === "calendar",
    onclick: () => pick(column.place, value),
    title: said,
    ariaLabel: said,
  },
    element("span", {}, shorten(prefix, 60) + shorten(column.labels[value], 120)),
    element("small", {className: "number"}, compact(rows)),
    element("b", {className: "number"}, rate),
    bar(column.alone[value], limit, "alone"),
    element("span", {className: "number"}, added, element("sup", {}, markOf(column, value))),
    bar(column.added[value], limit, "added"));
  Object.assign(row.dataset, {place: column.place, value});
  return row;
}

function bar(weight, limit, kind) {
  const fill = element("i", {className: `${weight < 0 ? "against" : "for"} ${Math.abs(weight) > limit ? "broken" : ""}`});
  fill.style.width = `${50 * Math.min(Math.abs(weight) / limit, 1)}%`;
  return element("span", {className: `bar ${kind}`}, fill);
}

function markPicks() {
  for (const slot of $("evidence").querySelectorAll(".slot:enabled")) {
    const picked = state.picks.get(Number(slot.dataset.place));
    slot.setAttribute("aria-pressed", picked?.value === Number(slot.dataset.value));
  }
}
