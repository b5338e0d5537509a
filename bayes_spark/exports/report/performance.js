// The curves of an evaluation, and its figures at the reader's threshold.

const measured = data.performance;
// What the reader has set: a threshold, or else a share of the rows.
const flagging = {byShare: Boolean(measured?.byShare), value: measured?.flagged?.[measured.byShare ? "selection_rate" : "threshold"] ?? 0.5};
const typed = chance => Number.isNaN(chance) ? "" : Number((100 * chance).toPrecision(4));
const guide = (x, y) => ({x, y, mode: "lines", line: {color: "#a9b2bd", width: 1, dash: "4px,4px"}, hoverinfo: "skip"});
const stroke = () => ({mode: "lines", line: {color: colour("for"), width: 2.2}});
const axis = (text, more) => ({
  title: {text, standoff: 8}, gridcolor: "#eef0f3", zerolinecolor: colour("line"), fixedrange: true, ...more,
});
const share = text => axis(text, {range: [-0.01, 1.02], tickformat: ".0%"});

function chart(id, traces, xaxis, yaxis, remark, corner = [0.98, 0.04]) {
  const note = {xref: "paper", yref: "paper", x: corner[0], y: corner[1], showarrow: false, text: remark};
  draw(id, traces, {
    width: $(id).clientWidth,
    height: 290,
    margin: {l: 56, r: 14, t: 10, b: 44},
    xaxis,
    yaxis,
    annotations: remark ? [{...note, bgcolor: "rgba(255,255,255,.8)", font: {size: 12, color: colour("ink")}}] : [],
  });
}

function showPerformance() {
  later($("roc"), showRanking);
  later($("calibration"), showCalibration);
  later($("cost"), showCost);
}

const NO_CURVE = "The input needs rows with and without this class";

function showRanking() {
  const {curve, auc, average_precision: precision, share: rate} = measured.classes[state.chosen];
  const trace = (x, y, thresholds, hovertemplate) => ({...stroke(), x, y, customdata: thresholds, hovertemplate});
  const from = "From a chance of %{customdata:.1%}<br>";
  const roc = curve && trace([0, ...curve.false_positive_rate], [0, ...curve.recall], [1, ...curve.thresholds],
    from + "recall %{y:.1%}, false alarms %{x:.1%}<extra></extra>");
  const recalled = curve && trace(curve.recall, curve.precision, curve.thresholds,
    from + "recall %{x:.1%}, precision %{y:.1%}<extra></extra>");
  const {threshold, ...at} = atCut(curve, rate);
  for (const [id, figure] of Object.entries({threshold, share: at.flagged, slider: at.flagged})) {
    if (id !== flagging.source) $(id).value = typed(figure);
  }
  const dot = (x, y) => ({x: [x], y: [y], mode: "markers", marker: {size: 10, color: colour("against")}, hoverinfo: "skip"});
  for (const [name, figure] of Object.entries(at)) $(`at-${name}`).textContent = Number.isNaN(figure) ? "–" : percent(figure);
  chart("roc", [guide([0, 1], [0, 1]), roc ?? {}, dot(at.alarms, at.recall)], share("False positive rate"), share("Recall"),
    curve ? `Area ${auc.toFixed(3)}` : NO_CURVE);
  chart("precision", [guide([0, 1], [rate, rate]), recalled ?? {}, dot(at.recall, at.precision)], share("Recall"), share("Precision"),
    curve ? `Average precision ${precision.toFixed(3)}` : NO_CURVE, [0.04, 0.08]);
  const flagged = roc?.y.map((recall, i) => rate * recall + (1 - rate) * roc.x[i]);
  const gains = roc && trace(flagged, roc.y, roc.customdata, from + "%{x:.1%} of rows hold %{y:.1%}<extra></extra>");
  chart("gains", [guide([0, 1], [0, 1]), gains ?? {}, dot(at.flagged, at.recall)],
    share("Share of rows, likeliest first"), share("Recall"));
}

// The curve has a point at each threshold of two digits. Under a share, tied rows count in part.
function atCut(curve, rate) {
  const {byShare, value} = flagging;
  if (!curve || !(value >= 0 && value <= 1)) return {threshold: NaN, flagged: NaN, precision: NaN, recall: NaN, alarms: NaN};
  const point = i => [curve.recall[i] ?? 0, curve.false_positive_rate[i] ?? 0];
  const shareOf = ([recall, alarms]) => rate * recall + (1 - rate) * alarms;
  const i = byShare
    ? curve.recall.findIndex((_, k) => shareOf(point(k)) >= value * (1 - 1e-6))
    : curve.thresholds.findLastIndex(own => own >= value * (1 - 1e-7));
  const before = point(i - 1), after = point(i);
  const part = byShare ? (value - shareOf(before)) / (shareOf(after) - shareOf(before)) : 1;
  const [recall, alarms] = after.map((own, k) => before[k] + part * (own - before[k]));
  const flagged = shareOf([recall, alarms]);
  return {threshold: byShare ? curve.thresholds[i] : value, flagged, precision: rate * recall / flagged, recall, alarms};
}

// The bands are those of the positive class or, without one, of each row's prediction.
function showCalibration() {
  const bands = measured.calibration, most = Math.max(...bands.map(band => band.weight));
  const isOther = data.classes.length === 2 && measured.positive !== state.chosen;
  const own = chance => isOther ? 1 - chance : chance;
  const subject = measured.positive === null ? "being right"
    : literally(shorten(data.classes[isOther ? state.chosen : measured.positive], 24));
  const points = {
    ...stroke(),
    mode: "lines+markers",
    x: bands.map(band => own(band.predicted)),
    y: bands.map(band => own(band.observed)),
    customdata: bands.map(band => band.weight),
    marker: {size: bands.map(band => 5 + 12 * Math.sqrt(band.weight / most)), opacity: 1},
    cliponaxis: false,
    hovertemplate: "%{customdata:,.0f} rows: %{x:.1%} predicted, %{y:.1%} observed<extra></extra>",
  };
  chart("calibration", [guide([0, 1], [0, 1]), points], share(`Predicted chance of ${subject}`), share("Observed"));
}

function showCost() {
  const {thresholds, costs} = measured.cost ?? costsOfMisses();
  const least = Math.min(...costs), best = thresholds[costs.indexOf(least)];
  const hovertemplate = "From a chance of %{x:.1%}: %{y:.4g} for each row<extra></extra>";
  const lowest = {x: [best], y: [least], mode: "markers", marker: {size: 10, color: colour("against")}, hovertemplate};
  const action = measured.cost
    ? `Chance from which to decide “${measured.cost.above}”`
    : "Chance from which to raise an alarm";
  chart("cost", [{...stroke(), x: thresholds, y: costs, hovertemplate}, lowest],
    share(literally(shorten(action, 48))), axis("Cost for each row", {rangemode: "tozero"}),
    costs.length ? `Least at ${percent(best)}: ${Number(least.toPrecision(3))}` : NO_CURVE, [0.5, 1]);
}

function costsOfMisses() {
  const {curve, share: rate} = measured.classes[state.chosen];
  if (!curve) return {thresholds: [], costs: []};
  const miss = Math.max($("miss").valueAsNumber || 0, 0);
  const costs = curve.recall.map((recall, i) => miss * rate * (1 - recall) + (1 - rate) * curve.false_positive_rate[i]);
  return {thresholds: [1, ...curve.thresholds], costs: [miss * rate, ...costs]};
}
