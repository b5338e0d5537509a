// Draws the page, and joins its controls to it.

function showClass() {
  for (const name of document.querySelectorAll(".chosen")) {
    name.textContent = `${data.label} = ${data.classes[state.chosen]}`;
  }
  showEvidence();
  showPosterior();
  if (measured) showPerformance();
}

function listen() {
  $("class").append(...data.classes.map((name, c) => element("option", {value: c}, name)));
  $("class").value = state.chosen;
  $("class").onchange = () => { state.chosen = Number($("class").value); showClass(); };
  $("search").oninput = () => { view.rows = FIRST_ROWS; view.pages.clear(); showEvidence(); };
  $("more").onclick = () => { view.rows += MORE_ROWS; showEvidence(); };
  $("clear").onclick = () => { state.picks.clear(); showPosterior(); };
  if ($("miss")) $("miss").oninput = showCost;
}

function showAll() {
  if (data.label !== null) showClass();
  later($("diagram"), showDiagram);
}

unpackTables().then(() => {
  // Links to fragments would leave the page when it is inside a notebook's frame.
  for (const link of document.querySelectorAll("nav button")) {
    link.onclick = () => $(link.dataset.to).scrollIntoView({behavior: "smooth"});
  }
  if (data.label !== null) listen();
  showAll();
  let width = innerWidth, timer;
  onresize = () => {
    clearTimeout(timer);
    timer = setTimeout(() => { if (width !== (width = innerWidth)) showAll(); }, 150);
  };
});
