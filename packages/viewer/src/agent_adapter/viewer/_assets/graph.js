const NODE = { width: 140, height: 36, across: 170, down: 76 };

function flowGraphs(graph, spans, onSelect) {
  const visits = Map.groupBy(spans.filter((span) => span.kind === "node" && span.flow === graph.name), (span) => span.name);
  const nodes = new Map(graph.nodes.map((node) => [node.name, node]));
  const columns = [...graph.nodes.map((node) => node.x), ...graph.edges.flatMap((edge) => edge.via)];
  const half = (columns.reduce((most, x) => Math.max(most, Math.abs(x)), 0) + 0.5) * NODE.across + 30;
  const height = graph.nodes.reduce((most, node) => Math.max(most, node.layer), 0) * NODE.down + NODE.height + 16;
  const at = (x, layer) => [half + x * NODE.across, 8 + layer * NODE.down];

  // An edge was taken if its target ran after its source, and no other of the route's came between.
  function wasTaken(edge) {
    const rivals = edge.label ? graph.edges.filter((other) => other.from === edge.from) : [edge];
    const later = rivals.flatMap((other) => visits.get(other.to) || []).sort((a, b) => a.id - b.id);
    return (visits.get(edge.from) || []).slice(0, 200).some((visit) => later.find((next) => next.id > visit.id)?.name === edge.to);
  }

  function line(edge) {
    const [from, to] = [nodes.get(edge.from), nodes.get(edge.to)];
    const [[x1, y1], [x2, y2]] = [at(from.x, from.layer), at(to.x, to.layer)];
    const stops = [[x1, y1 + NODE.height], ...edge.via.map((x, n) => at(x, from.layer + n + 1.25)), [x2, y2 - 7]];
    let path = `M${stops[0]}` + stops.slice(1).map(([x, y], n) => `C${stops[n][0]},${(stops[n][1] + y) / 2} ${x},${(stops[n][1] + y) / 2} ${x},${y}`);
    let tip = `M${x2 - 4},${y2 - 8} h8 l-4,7z`;
    if (edge.back) {
      const [a, b, out] = [x1 + NODE.width / 2, x2 + NODE.width / 2, Math.max(x1, x2) + NODE.width / 2 + 50];
      path = `M${a},${y1 + 26} C${out},${y1 + 36} ${out},${y2} ${b + 7},${y2 + 10}`;
      tip = `M${b + 8},${y2 + 6} v8 l-7,-4z`;
    }
    return svg("g", { class: `edge ${wasTaken(edge) ? "taken" : ""}` },
      svg("path", { d: path.replaceAll(",C", " C"), "stroke-dasharray": edge.label ? "5 4" : null }),
      svg("path", { d: tip, class: "tip" }),
      edge.label !== edge.to && !edge.back && svg("text", { x: (x1 + stops[1][0]) / 2 + 6, y: y1 + NODE.height + 16 }, String(edge.label)));
  }

  function box(node) {
    const [x, y] = at(node.x, node.layer), ran = visits.get(node.name) || [], last = ran.at(-1), name = String(node.name);
    const choose = (event) => last && (event.type === "click" || event.key === "Enter") && onSelect(last.id);
    const label = `${name}: ${last ? last.status : "not reached"}`;
    return svg("g", { class: `node ${last ? last.status : ""}`, tabindex: last && 0, role: "button", "aria-label": label, onclick: choose, onkeydown: choose },
      svg("title", {}, label),
      svg("rect", { x: x - NODE.width / 2, y, width: NODE.width, height: NODE.height, rx: 8 }),
      svg("text", { x, y: y + 23, "text-anchor": "middle" }, (name.length > 16 ? `${name.slice(0, 15)}…` : name) + (ran[1] ? ` ×${ran.length}` : "")));
  }

  const drawing = svg("svg", { viewBox: `0 0 ${half * 2} ${height}`, width: half * 2, role: "group" }, graph.edges.map(line), graph.nodes.map(box));
  return [
    h(".card.graph", {}, h("h2", {}, `Flow ${graph.name}`), drawing),
    graph.nodes.filter((node) => node.child).map((node) => flowGraphs(node.child, spans, onSelect)),
  ];
}
