// Draws the page, and joins its controls to it.

function showClass() {
  for (const name of document.querySelectorAll(".chosen")) {
    name.textContent = `${data.label} = ${data.classes[state.chosen]}`;
  }
  $("base").textContent = percent(data.shares[state.chosen]);
  data.columns.forEach(observe);
  showEvidence();
  showPosterior();
  if (measured) showPerformance();
}

function listen() {
  $("class").append(...data.classes.map((name, c) => element("option", {value: c}, name)));
  $("class").value = state.chosen;
  $("class").onchange = () => { state.chosen = Number($("class").value); showClass(); };
  $("search").oninput = showEvidence;
  $("clear").onclick = () => {
    [...state.picks.keys()].forEach(forget);
    $("search").focus({preventScroll: true});
    showPosterior();
  };
  if ($("miss")) $("miss").oninput = showCost;
  for (const [one, other] of measured ? [["threshold", "slider"], ["slider", "threshold"]] : []) {
    $(one).oninput = () => { $(other).value = $(one).value; showRanking(); };
  }
}

function showCharts() {
  if (measured) showPerformance();
  later($("diagram"), showDiagram);
  for (const figure of document.querySelectorAll("[data-chart]")) later(figure, () => showMonitoring(figure));
}

unpackTables().then(() => {
  // Links to fragments would leave the page when it is inside a notebook's frame.
  for (const link of document.querySelectorAll("nav button")) {
    link.onclick = () => $(link.dataset.to).scrollIntoView({behavior: "smooth"});
  }
  if (data.label !== null) {
    listen();
    showClass();
  }
  showCharts();
  let width = innerWidth, timer;
  onresize = () => {
    clearTimeout(timer);
    timer = setTimeout(() => { if (width !== (width = innerWidth)) showCharts(); }, 150);
  };
});
