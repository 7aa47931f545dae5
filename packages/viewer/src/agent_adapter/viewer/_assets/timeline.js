const ROW_PX = 32;
const MAX_LANES = 12;

/** Lanes on a canvas, over a list that holds only the rows in view, so any length is quick. */
function timeline(onSelect) {
  let spans = [], start = 0, length = 1, selected = -1;
  const canvas = h("canvas", { "aria-hidden": "true", onclick: pick });
  const scale = h(".scale.faint");
  const rows = h(".rows");
  const list = h(".calls", { role: "listbox", tabindex: 0, "aria-label": "Calls", onscroll: drawRows, onkeydown: move }, rows);
  const element = h(".card.timeline", {}, h(".lanes", {}, canvas, scale), list);
  new ResizeObserver(() => requestAnimationFrame(draw)).observe(element);

  const share = (time) => (time - start) / length;
  const colour = (span) => (["failed", "denied", "pending"].includes(span.status) ? span.status : span.kind);
  const lanePx = () => canvas.clientHeight / laneCount();
  const laneCount = () => Math.min(spans.reduce((most, span) => Math.max(most, span.lane + 1), 1), MAX_LANES);

  function drawLanes() {
    canvas.style.height = `${laneCount() * 14}px`;
    const [width, ratio, tall] = [canvas.clientWidth, devicePixelRatio, lanePx()];
    [canvas.width, canvas.height] = [width * ratio, canvas.clientHeight * ratio];
    const pen = canvas.getContext("2d"), colours = {};
    // A canvas cannot read a variable, so the element resolves each for it.
    const resolved = (name) => getComputedStyle(filled(canvas, { style: { color: `var(--${name})` } }, [])).color;
    pen.scale(ratio, ratio);
    for (const span of spans) {
      pen.fillStyle = colours[colour(span)] ??= resolved(colour(span));
      pen.globalAlpha = span.id === selected ? 1 : 0.6;
      const wide = Math.max((share(span.end) - share(span.start)) * width - 1, 2);
      pen.fillRect(Math.min(share(span.start) * width, width - 2), Math.min(span.lane, MAX_LANES - 1) * tall, wide, tall - 3);
    }
    put(scale, [0, 0.5, 1].map((part) => h("span", {}, part ? duration(length * part) : "0")));
  }

  function row(span) {
    const notes = [
      span.status !== "ok" && pill(span.status),
      span.cached && pill("plain", "cached"),
      span.replayed && pill("plain", "replayed"),
      span.flagged && pill("pending", "guard"),
      span.policy && span.policy.decision !== "allow" && pill("plain", span.policy.rule),
      span.shadow && pill("pending", "shadow"),
      span.retries && pill("plain", span.retries === 1 ? "1 retry" : `${span.retries} retries`),
      span.progress && pill("plain", span.progress.filter((part) => part !== null).join(" of ")),
    ];
    const bar = { left: `${Math.min(share(span.start), 0.99) * 100}%`, width: `${(share(span.end) - share(span.start)) * 100}%`, background: `var(--${colour(span)})` };
    const spent = [span.tokens && `${span.tokens.toLocaleString("en")} tok`, span.cost_usd && money(span.cost_usd)];
    return h(".row", {
      id: `call-${span.id}`, role: "option", "aria-selected": String(span.id === selected),
      style: { top: `${span.id * ROW_PX}px` }, onclick: () => select(span.id),
    },
    h(".what", { style: { paddingLeft: `${Math.min(span.depth, 8) * 14}px` } },
      h("span.kind", { style: { color: `var(--${span.kind})` } }, span.kind), h("span.clip", {}, span.name), notes),
    h(".track.wide", {}, h("i", { style: bar })),
    h(".faint.number.wide", {}, spent.filter(Boolean).join(" · ")),
    h(".number", {}, duration(span.end - span.start)));
  }

  function drawRows() {
    rows.style.height = `${spans.length * ROW_PX}px`;
    const first = Math.max(Math.floor(list.scrollTop / ROW_PX) - 5, 0);
    put(rows, spans.slice(first, first + Math.ceil(innerHeight / ROW_PX) + 10).map(row));
  }

  function draw() {
    if (!element.isConnected) return;
    drawLanes();
    drawRows();
  }

  function select(id) {
    if (!spans[id]) return;
    selected = id;
    list.setAttribute("aria-activedescendant", `call-${id}`);
    list.scrollTop = Math.max(Math.min(list.scrollTop, id * ROW_PX), (id + 1) * ROW_PX - list.clientHeight);
    draw();
    onSelect(spans[id]);
  }

  function move(event) {
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity };
    if (!(event.key in steps)) return;
    event.preventDefault();
    select(Math.min(Math.max(selected + steps[event.key], 0), spans.length - 1));
  }

  function pick(event) {
    const [time, slack] = [event.offsetX, 3].map((px) => (px / canvas.clientWidth) * length);
    const lane = Math.floor(event.offsetY / lanePx());
    const isThere = (span) => span.start - slack <= start + time && start + time <= span.end + slack;
    select(spans.findLastIndex((span) => Math.min(span.lane, MAX_LANES - 1) === lane && isThere(span)));
  }

  function show(latest, run) {
    [spans, start, length] = [latest, run.started, Math.max(run.updated - run.started, 1e-6)];
    list.classList.toggle("has-spend", run.tokens > 0 || run.cost_usd > 0);
    draw();
    if (spans[selected]) onSelect(spans[selected]);
    else select(["failed", "denied"].includes(run.status) ? Math.max(spans.findLastIndex((span) => span.status === run.status), 0) : 0);
  }

  return { element, show, select };
}
