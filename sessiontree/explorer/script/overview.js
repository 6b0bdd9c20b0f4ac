// The shape of the whole tree at a glance: a line for each branch, running from left to right.

const FEWEST_BRANCHES = 7; // With fewer, the rows below show the shape well enough.

function startOverview() {
  if (tips.length < FEWEST_BRANCHES) return;
  const [width, height] = placeBranches();
  const box = byId("overview");
  const strokes = nodes.slice(1).map(({ x, y, parent }) => `M${parent.x} ${parent.y}V${y}H${x}`);
  const dots = (kind, chosen) => svg(`path.dot.${kind}`, { d: chosen.map(dotAt).join("") });
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" },
    svg("path.off", { d: strokes.join("") }),
    svg("path.route.b"),
    svg("path.route.a"),
    dots("window", nodes.filter((node) => node.kind === "compaction")),
    dots("fork", nodes.filter((node) => node.kind === "fork")),
    dots("label", nodes.filter((node) => node.label)),
    svg("path.dot.here"),
  );
  drawing.style.height = `${Math.min(170, 7 * height)}px`;
  box.onclick = (event) => {
    const area = drawing.getBoundingClientRect();
    const distance = ({ x, y }) =>
      Math.hypot(
        (area.left + (x / width) * area.width - event.clientX) / 4, // The line matters most.
        area.top + (y / height) * area.height - event.clientY,
      );
    choose(nodes.reduce((best, node) => (distance(node) < distance(best) ? node : best)));
  };
  box.append(drawing);
  box.hidden = false;
}

// Branches that part later lie nearer to their parent's line, so that no two lines cross.
function placeBranches() {
  let [width, line] = [1, 0];
  for (const stack = [root]; stack.length; line++) {
    for (let node = stack.pop(); node; node = node.main) {
      node.x = node.parent ? node.parent.x + (isLandmark(node) ? 1 : 0.25) : 0;
      node.y = line;
      width = Math.max(width, node.x);
      for (const child of node.children.toReversed()) if (child !== node.main) stack.push(child);
    }
  }
  return [width, Math.max(1, line - 1)];
}

const dotAt = ({ x, y }) => `M${x} ${y}h0`;

function updateOverview() {
  const box = byId("overview");
  if (box.hidden) return;
  const route = (path) => (path ? `M0 0${path.map(({ x, y }) => `V${y}H${x}`).join("")}` : "");
  box.querySelector(".a").setAttribute("d", route(state.path));
  box.querySelector(".b").setAttribute("d", route(state.otherPath));
  box.querySelector(".here").setAttribute("d", dotAt(state.selected));
}
