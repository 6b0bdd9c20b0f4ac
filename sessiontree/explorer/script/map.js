// The drawing of the tree. Only the rows in view are in the document.

const ROW = 28;
const LANE = 16;
const prompts = nodes.filter(isPrompt);
const map = { shown: new Set(), rows: [], routes: [], hasPrompts: false };

function startMap() {
  showPrompts(true);
  if (map.rows.length > ROOMY_ROWS && tips.length > 1) showPrompts(false);
  byId("map").onscroll = drawMap;
  new ResizeObserver(drawMap).observe(byId("map"));
  byId("unfold").onclick = () => (showPrompts(!map.hasPrompts), updateMap());
}

function showPrompts(hasPrompts) {
  map.hasPrompts = hasPrompts;
  map.shown = new Set(hasPrompts ? prompts : []);
  map.rows = layOut(map.shown);
  byId("unfold").textContent = hasPrompts ? "Hide prompts" : "Show prompts";
}

// A run opens to its prompts first, and then to all of its entries.
function unfoldRun(run) {
  for (const node of run.some(isPrompt) ? run.filter(isPrompt) : run) map.shown.add(node);
  map.rows = layOut(map.shown);
  updateMap(false);
}

function updateMap(follow = true) {
  const box = byId("map");
  const other = state.view === "compare" && state.otherPath;
  map.routes = Object.entries({ a: state.path, b: other })
    .filter(([, path]) => path)
    .map(([name, path]) => ({ name, path, lanes: lanesOf(path, map.rows) }));
  byId("tree-hint").textContent = other ? "Choose branch B" : "";
  byId("map-rows").style.height = `${map.rows.length * ROW}px`;
  const top = state.selected.row * ROW - box.scrollTop;
  if (follow && (top < 0 || top > box.clientHeight - ROW)) box.scrollTop += top - box.clientHeight / 2;
  drawMap();
}

function drawMap() {
  const box = byId("map");
  const first = Math.max(0, Math.floor(box.scrollTop / ROW) - 10);
  const rows = map.rows.slice(first, first + Math.ceil(box.clientHeight / ROW) + 20);
  const focused = box.contains(document.activeElement) && document.activeElement.dataset.row;
  byId("map-rows").replaceChildren(...rows.map((row, step) => mapRow(row, first + step)));
  if (focused) box.querySelector(`[data-row="${focused}"]`)?.focus({ preventScroll: true });
}

function choose(node) {
  if (state.view === "compare" && !isOn(state.path, node)) compareWith(node);
  else select(node);
}

function mapRow(row, index) {
  const node = row.node ?? row.run[0];
  const route = map.routes.find(({ path }) => isOn(path, node))?.name ?? "off";
  const onclick = () => {
    choose(node);
    if (row.run) unfoldRun(row.run);
    else showSide(false);
  };
  const element = el(
    `button.stop.${route}.${row.run ? "run" : node.kind}.${isPrompt(node) ? "prompt" : ""}`,
    { onclick, "data-row": index, "aria-current": state.selected.row === index && "true" },
    railsView(row, index),
    row.run ? runWords(row.run) : nodeWords(node),
  );
  element.style.top = `${index * ROW}px`;
  return element;
}

function runWords(run) {
  const messages = run.filter(isMessage).length;
  const size = messages ? count(messages, "message") : count(run.length, "entry", "entries");
  return [el("span.size", size), run.some(isPrompt) && gist(preview(run.find(isPrompt)))];
}

function nodeWords(node) {
  return [
    node.kind === "fork" && badge("fork", "fork"),
    el("span.gist", { title: `${speaker(node)}: ${preview(node)}` }, preview(node)),
    node.kind === "compaction" && el("span.size", tokenDrop(node)),
    node.label && badge(node.label, "label"),
    node === currentLeaf && !page.shared && badge("current", "current"),
  ];
}

function railsView(row, index) {
  const x = (lane) => 16 + lane * LANE;
  const [here, middle] = [x(row.lane), ROW / 2];
  const lines = [];
  const line = (d, isTaken) => {
    const route = map.routes.find(({ lanes }) => isTaken(lanes))?.name ?? "off";
    lines[route === "off" ? "unshift" : "push"](svg(`path.${route}`, { d }));
  };
  const enters = (span) => span?.from < index && index <= span.to;
  const leaves = (span) => span?.from <= index && index < span.to;
  for (let lane = 0; lane < row.lane; lane++) {
    line(`M${x(lane)} 0V${ROW}`, (lanes) => leaves(lanes[lane]));
  }
  if (row.starts) {
    const bend = `M${here - LANE} 0q0 ${middle} ${LANE - 4} ${middle}h4`;
    line(bend, (lanes) => lanes[row.lane]?.from === index);
  } else if (index > 0) {
    line(`M${here} 0V${middle}`, (lanes) => enters(lanes[row.lane]));
  }
  if (row.run || row.node.main) line(`M${here} ${middle}V${ROW}`, (lanes) => leaves(lanes[row.lane]));
  return svg("svg.rails", { width: here + 10, height: ROW }, lines, markerView(row, here, middle));
}

function markerView({ node, run }, x, y) {
  if (run) return svg("path.folded", { d: `M${x} ${y - 6}v12` });
  if (node.kind === "compaction") return svg("path.marker", { d: `M${x} ${y - 6}l6 6-6 6-6-6z` });
  const dot = svg("circle.marker", { cx: x, cy: y, r: 3.5 });
  return [node.isLeaf && svg("circle.halo", { cx: x, cy: y, r: 7 }), dot];
}
