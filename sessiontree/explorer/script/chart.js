// Context tokens after each entry of a branch. Choosing a point selects its entry.

const CHART = { width: 1000, height: 100 };

function chartView(path) {
  const counts = path.map((node) => node.sent.tokens);
  const peak = counts.reduce((a, b) => Math.max(a, b), 1);
  // A limit far above the line would flatten it.
  const limit = path.at(-1).sent.limit <= 2 * peak ? path.at(-1).sent.limit : undefined;
  const top = roundUp(Math.max(peak, limit ?? 0));
  const across = (depth) => depth / Math.max(1, path.length - 1);
  const placed = (element, x, y) => {
    if (x != null) element.style.left = `${100 * x}%`;
    if (y != null) element.style.bottom = `${(100 * y) / top}%`;
    return element;
  };

  const point = (depth, tokens) =>
    `${(CHART.width * across(depth)).toFixed(2)},${(CHART.height * (1 - tokens / top)).toFixed(2)}`;
  const line = counts
    .map((tokens, depth) => {
      const isDrop = depth > 0 && !isMessage(path[depth]) && tokens < counts[depth - 1];
      return (isDrop ? `${point(depth, counts[depth - 1])} ` : "") + point(depth, tokens);
    })
    .join(" ");
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${CHART.width} ${CHART.height}`, preserveAspectRatio: "none" },
    svg("polygon", { points: `${line} ${point(path.length - 1, 0)}` }),
    svg("polyline", { points: line }),
  );

  let labelled = -1;
  const windows = path.filter((node) => node.kind === "compaction").map((node) => {
    const x = across(node.depth);
    const hasRoom = x - labelled > 0.05;
    if (hasRoom) labelled = x;
    return placed(el("div.drop", hasRoom && el("span", `W${node.generation}`)), x);
  });
  const grid = [0, top / 2, top].map((y) => placed(el("div.level", el("span", short(y))), null, y));
  const ceiling = limit && placed(el("div.level.limit", el("span", "limit")), null, limit);
  const [cursor, tip] = [el("div.cursor"), el("div.tip", { hidden: true })];

  const nodeAt = (event) => {
    const box = plot.getBoundingClientRect();
    const x = Math.min(1, Math.max(0, (event.clientX - box.left) / box.width));
    return path[Math.round(x * (path.length - 1))];
  };
  const onpointermove = (event) => {
    const node = nodeAt(event);
    tip.replaceChildren(el("b", count(node.sent.tokens, "token")), " ", oneLine(preview(node), 40));
    placed(tip, across(node.depth)).style.translate = `${-100 * across(node.depth)}%`;
    tip.hidden = false;
  };
  const plot = el(
    "div.plot",
    {
      role: "img",
      "aria-label": `Context tokens along the branch, at most ${number(peak)}`,
      onclick: (event) => select(nodeAt(event)),
      onpointermove,
      onpointerleave: () => (tip.hidden = true),
    },
    [grid, ceiling, drawing, windows, cursor, tip],
  );
  return {
    element: el("figure.chart", plot),
    point: (node) => placed(cursor, across(node.depth), node.sent.tokens),
  };
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return Math.max(2, unit * [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((n) => n * unit >= value));
}
