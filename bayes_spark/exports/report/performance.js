// The curves of an evaluation, and its figures at the reader's threshold.

const measured = data.performance;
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
  const at = atThreshold(curve, rate);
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

// The curve has a point for the last row at or above each whole percent.
function atThreshold(curve, rate) {
  const threshold = Math.round($("threshold").valueAsNumber) / 100;
  if (!curve || Number.isNaN(threshold)) return {flagged: NaN, precision: NaN, recall: NaN, alarms: NaN};
  const i = curve.thresholds.findLastIndex(own => own >= threshold);
  const recall = curve.recall[i] ?? 0, alarms = curve.false_positive_rate[i] ?? 0;
  return {flagged: rate * recall + (1 - rate) * alarms, precision: curve.precision[i] ?? NaN, recall, alarms};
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
