// The network: the columns on a ring around the class or, on a narrow screen, in a list below it.

function showDiagram() {
  const {nodes, arcs} = data.diagram;
  const width = Math.min($("diagram").clientWidth, 940), isList = width < 660;
  const height = isList ? 50 + 24 * nodes.length : Math.min(760, 360 + 11 * nodes.length);
  const radius = {y: height / 2 - 34, x: Math.min(width / 2 - 200, 0.75 * height)};
  const inList = i => [width / 2 - 175, height / 2 - 40 - 24 * i];
  const onRing = i => {
    // Even steps in height keep the labels from meeting at the top and the bottom.
    const turn = (i + 0.5) / nodes.length, rise = Math.abs(4 * turn - 2) - 1;
    const y = 0.75 * rise + 0.25 * Math.cos(2 * Math.PI * turn);
    return [(turn <= 0.5 ? 1 : -1) * radius.x * Math.sqrt(1 - y * y), radius.y * y];
  };
  const places = nodes.map((_, i) => isList ? inList(i) : onRing(i));
  const centre = isList ? [inList(0)[0], height / 2 - 14] : [0, 0];
  const at = node => node < 0 ? centre : places[node];
  const ofClass = arc => arc.includes(-1);
  const path = arc => {
    const [from, to] = arc.map(at), reach = 2 * (width - 185) * (Math.abs(from[1] - to[1]) / height) ** 0.7;
    if (isList) return curve(from, [from[0] - reach, (from[1] + to[1]) / 2], to, 8);
    return curve(from, bent(from, to, !ofClass(arc)), to, arc[1] < 0 ? 44 : 8);
  };
  const curves = (some, ...look) => arrows(some.map(path), ...look);
  const learned = arcs.filter(arc => !ofClass(arc));
  const side = x => isList || x > 0 ? "middle right" : "middle left";

  const traces = [
    ...curves(arcs.filter(ofClass), {color: "#97a1ad", width: 1, dash: "4px,4px"}),
    ...curves(learned, {color: colour("for"), width: 1.4}, learned.length > 60 ? 0.35 : 0.8),
    ...curves([], {color: colour("against"), width: 2.5}),
    {
      mode: "markers+text",
      x: places.map(([x]) => x),
      y: places.map(([, y]) => y),
      text: nodes.map(name => literally(` ${shorten(name, 24)} `)),
      textposition: places.map(([x]) => side(x)),
      textfont: {size: 12.5, color: colour("ink")},
      marker: {size: 11, color: "#fff", line: {color: colour("ink"), width: 1.5}},
      hoverinfo: "none",
    },
  ];
  const label = {x: centre[0], y: centre[1], showarrow: false, bgcolor: colour("ink"), borderpad: 6, font: {color: "#fff", size: 13}};
  draw("diagram", traces, {
    width,
    height,
    margin: {l: 0, r: 0, t: 0, b: 0},
    xaxis: {visible: false, range: [-width / 2, width / 2]},
    yaxis: {visible: false, range: [-height / 2, height / 2]},
    annotations: data.label === null ? [] : [{...label, text: literally(shorten(data.label, 24))}],
    hovermode: "closest",
    hoverdistance: 70,
  }).then(plot => {
    const stress = node => {
      const [lines, heads] = curves(learned.filter(arc => arc.includes(node)), {});
      Plotly.restyle(plot, {x: [lines.x, heads.x], y: [lines.y, heads.y], "marker.size": [0, heads.marker.size]}, [4, 5]);
    };
    plot.removeAllListeners("plotly_hover").on("plotly_hover", ({points}) => stress(points[0].pointIndex));
    plot.removeAllListeners("plotly_unhover").on("plotly_unhover", () => stress(null));
  });
}

// The control point of an arc on the ring. A learned arc bends inward, but clears the class.
function bent(from, to, bends) {
  const [dx, dy] = [to[0] - from[0], to[1] - from[1]], length = Math.hypot(dx, dy);
  const middle = [from[0] + dx / 2, from[1] + dy / 2];
  const inset = (middle[1] * dx - middle[0] * dy) / length;
  const room = Math.abs(inset) - 46;
  const bend = bends ? Math.min(0.3, (room < 0 ? 2 : 1) * room / length) * (inset < 0 ? 1 : -1) : 0;
  return [middle[0] - bend * dy, middle[1] + bend * dx];
}

// Points from one node to `gap` pixels short of another.
function curve(from, control, to, gap) {
  const end = Math.max(0.5, 1 - gap / (2 * Math.hypot(to[0] - control[0], to[1] - control[1])));
  return Array.from({length: 17}, (_, i) => {
    const t = end * i / 16;
    return [0, 1].map(k => (1 - t) ** 2 * from[k] + 2 * t * (1 - t) * control[k] + t * t * to[k]);
  });
}

// Two traces: the lines, and their heads.
function arrows(curves, line, opacity = 1) {
  const along = (axis, last) => curves.flatMap(points => [...points.slice(-last).map(point => point[axis]), null]);
  const size = curves.flatMap(() => [0, 10, 0]);
  const marker = {symbol: "arrow", angleref: "previous", size, color: line.color, opacity: 1, line: {width: 0}};
  return [
    {mode: "lines", x: along(0, Infinity), y: along(1, Infinity), line, opacity, hoverinfo: "skip"},
    {mode: "markers", x: along(0, 2), y: along(1, 2), marker, opacity, hoverinfo: "skip"},
  ];
}
