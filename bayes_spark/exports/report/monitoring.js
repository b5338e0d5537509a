// The model's track record: how it did on each partition before it learned from it.

function showMonitoring(figure) {
  // A long history from training would leave the tested partitions no room.
  const all = data.monitoring.rows, untested = all.findIndex(row => row.log_loss !== null);
  const rows = all.slice(Math.max(0, untested - Math.max(all.length - untested, 10)));
  const names = rows.map(row => literally(row.partition));
  const {lines, format} = data.monitoring.charts[figure.dataset.chart];
  const series = (key, name, look) => ({
    name, y: rows.map(row => row[key]), text: names, mode: "lines+markers", marker: {size: rows.length < 12 ? 8 : 4}, cliponaxis: false,
    hovertemplate: `%{text}<br>${name} %{y:${format}}<extra></extra>`, ...look,
  });
  const traces = Object.entries(lines).map(([key, name], i) =>
    series(key, name, {line: i ? {color: colour("quiet"), width: 1.5, dash: "4px,3px"} : stroke().line}));
  if (rows.some(row => row.status === "refused")) {
    const y = traces[0].y.map((value, i) => rows[i].status === "refused" ? value : null);
    traces.push(series(null, "Refused", {y, mode: "markers", marker: {size: 9, symbol: "x", color: colour("against")}}));
  }
  const tickvals = [...new Set([0, (rows.length - 1) >> 1, rows.length - 1])];
  const ticktext = tickvals.map(i => literally(shorten(rows[i].partition.replace(/(^|[,/])[^=]+=/g, "$1"), 16)));
  draw(figure, traces, {
    width: figure.clientWidth,
    height: 230,
    margin: {l: 48, r: 40, t: 28, b: 30},
    showlegend: true,
    legend: {orientation: "h", x: 0, y: 1, yanchor: "bottom", itemclick: false, itemdoubleclick: false},
    xaxis: axis("", {tickvals, ticktext, tickangle: 0, zeroline: false, range: [-0.5, rows.length - 0.5]}),
    yaxis: axis("", {tickformat: format, autorangeoptions: {clipmin: 0, clipmax: "auc" in lines || "base_rate" in lines ? 1 : null}}),
  });
}
