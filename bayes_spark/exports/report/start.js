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
  for (const source of measured ? ["threshold", "share", "slider"] : []) {
    $(source).oninput = () => {
      Object.assign(flagging, {source, byShare: source !== "threshold", value: $(source).valueAsNumber / 100});
      showRanking();
    };
  }
}

// On a phone each row of a table is a block, in which every figure has its heading beside it.
function labelCells() {
  for (const table of document.querySelectorAll(".scroll:not([data-matrix]) table")) {
    const headings = [...table.tHead.rows[0].cells].map(cell => cell.textContent);
    for (const cell of table.querySelectorAll("td")) cell.dataset.label = headings[cell.cellIndex];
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
    link.onclick = () => {
      const section = $(link.dataset.to);
      Object.assign(section.querySelector("h2"), {tabIndex: -1}).focus({preventScroll: true});
      section.scrollIntoView();
    };
  }
  // A browser takes what lies under a sticky bar to be in view.
  $("evidence")?.firstElementChild.addEventListener("focusin", ({target}) => {
    if (target.matches(":focus-visible:not(h2)")) target.scrollIntoView({block: "nearest"});
  });
  labelCells();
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
