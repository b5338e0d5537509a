"""The model's graph, and its DOT file."""

from dataclasses import dataclass

from bayes_spark.model.block import parts
from bayes_spark.model.blocks.network import NetworkBlock
from bayes_spark.model.model import Model
from bayes_spark.network.network import Network


@dataclass(frozen=True)
class Graph:
    """`nodes` are the columns and any hidden variables. `arcs` include those of the `label`."""

    label: str | None
    nodes: tuple[str, ...]
    arcs: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, model: Model) -> "Graph":
        label, arcs = model.options.label, model.arcs
        networks = [part for part in parts(model.blocks) if isinstance(part, NetworkBlock)]
        in_networks = [node.name for network in networks for node in network.nodes]
        # A network says for itself how the label is joined to it.
        for network in networks:
            arcs += [(network.nodes[p].name, n.name) for n in network.nodes for p in n.parents]
        if label is not None:
            arcs += [(label, name) for name in model.features if name not in in_networks]
        nodes = dict.fromkeys([*model.features, *in_networks, *(n for arc in arcs for n in arc)])
        return cls(label, tuple(n for n in nodes if n != label), tuple(dict.fromkeys(arcs)))


def to_dot(source: Model | Network) -> str:
    """The class's arcs are dashed, and those between columns solid."""
    if isinstance(source, Network):
        title, graph = "network", Graph(None, tuple(source.variables), tuple(source.arcs))
    else:
        title, graph = source.version, Graph.of(source)
    lines = ['node [shape=box, style=rounded, fontname="Helvetica"]']
    if graph.label is not None:
        lines.append(f'{_quoted(graph.label)} [shape=ellipse, style=filled, fillcolor="#cfe3f3"]')
    lines += map(_quoted, graph.nodes)
    for arc in graph.arcs:
        style = ' [style=dashed, color="#8a94a0"]' if graph.label in arc else ""
        lines.append(" -> ".join(map(_quoted, arc)) + style)
    return f'digraph "{title}" {{\n' + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quoted(name: str) -> str:
    """Graphviz reads escapes and HTML entities in the name that it draws."""
    escapes = {"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n", "\r": "\\r", "\0": "\\\\0"}
    return '"' + "".join(escapes.get(c, c) for c in name) + '"'
