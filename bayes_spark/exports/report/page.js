// The page's data and state, and what its parts share.

const $ = id => document.getElementById(id);
const data = JSON.parse($("data").textContent);
// `picks` maps a column's position to its clicked {value, number, step}, in the order of the clicks.
const state = {chosen: data.chosen, picks: new Map()};

const styles = getComputedStyle(document.body);
const colour = name => styles.getPropertyValue(`--${name}`).trim();
const sum = numbers => numbers.reduce((a, b) => a + b, 0);
const whole = number => number.toLocaleString("en", {maximumFractionDigits: number < 10 ? 2 : 0});
const compact = new Intl.NumberFormat("en", {notation: "compact"}).format;
const shorten = (text, most) => text.length > most ? text.slice(0, most - 1) + "…" : text;

// Plotly reads some HTML in its labels.
const literally = text => text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

function percent(chance) {
  if (chance > 0 && chance < 0.0005) return "<0.1%";
  return chance < 1 && chance > 0.9995 ? ">99.9%" : `${(100 * chance).toFixed(1)}%`;
}

function signed(weight, digits) {
  if (Number.isNaN(weight)) return "";
  const size = Math.abs(weight) === Infinity ? "∞" : Math.abs(weight).toFixed(digits);
  return (Number(size) === 0 ? "" : weight < 0 ? "−" : "+") + size;
}

// Text from the data only ever enters the page as text nodes.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(child => child !== null));
  return made;
}

// Charts are drawn one at a time between events, so that the page never stops answering.
const waiting = new Map();

function later(target, work) {
  if (!waiting.size) setTimeout(drawNext);
  waiting.set(target, work);
  document.body.ariaBusy = true;
}

function drawNext() {
  const [[target, work]] = waiting;
  waiting.delete(target);
  if (waiting.size) setTimeout(drawNext);
  if (target.isConnected) work();
  document.body.ariaBusy = waiting.size > 0;
}

function draw(target, traces, layout) {
  const base = {
    font: {family: styles.fontFamily, size: 11, color: colour("quiet")},
    hoverlabel: {bgcolor: colour("ink"), bordercolor: colour("ink"), font: {color: "#fff"}},
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    dragmode: false,
  };
  return Plotly.react(target, traces, {...base, ...layout}, {displayModeBar: false}).then(plot => {
    // With these the style sheet can scale a chart to a printed page.
    for (const layer of plot.querySelectorAll(".main-svg")) layer.setAttribute("viewBox", `0 0 ${layout.width} ${layout.height}`);
    plot.style.setProperty("--shape", layout.width / layout.height);
    return plot;
  });
}
