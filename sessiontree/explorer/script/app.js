// What is chosen, how it changes, and the keys and links that change it.

const VIEWS = page.shared
  ? { transcript: transcriptView }
  : { transcript: transcriptView, compare: compareView, model: modelView };
const currentPath = pathTo(currentLeaf);
const state = { view: null, path: currentPath, otherPath: null, selected: currentLeaf };
let shownView;

// Every change goes through here. It returns the selected entry's row, if the view has one.
function show({ view = state.view, selected = state.selected, tip, other, scroll = true }) {
  const before = { ...state };
  const isOnOtherSide = view === "compare" && state.otherPath && isOn(state.otherPath, selected);
  if (!tip && !isOn(state.path, selected) && !isOnOtherSide) tip = tipBelow(selected);
  if (tip && tip !== state.path.at(-1)) state.path = pathTo(tip);
  Object.assign(state, { view, selected });
  if (view !== "compare") state.otherPath = null;
  else if (other || !state.otherPath) {
    other ??= nearestOther();
    state.otherPath = other ? pathTo(other) : null;
  }

  // A sibling appears just where the entry that it replaces was.
  const replaced = selected.parent && before.path[selected.depth];
  const offset = state.path !== before.path && replaced?.parent === selected.parent && offsetInView(replaced);
  if (["view", "path", "otherPath"].some((key) => state[key] !== before[key])) {
    shownView = VIEWS[view]();
    byId("main").replaceChildren(shownView.element);
    if (document.activeElement === document.body) shownView.element.focus(); // for Page Down
  }
  // From a tip, a comparison would open on one branch's end beside the other's start.
  const startsAtParting = view === "compare" && before.view !== view && selected === state.path.at(-1);
  const row = scroll && shownView.reveal(startsAtParting ? root : selected, offset || undefined);
  if (row) row.querySelector(`[data-holds="${selected.index}"]`)?.unfold();
  for (const tab of byId("views").children) {
    tab.setAttribute("aria-pressed", tab.dataset.view === view);
  }
  markRows();
  updateMap();
  updateOverview();
  updateFooter();
  if (before.view) history.replaceState(null, "", fragment());
  return row;
}

const select = (selected) => selected && show({ selected });
const elementOf = (node) => byId("main").querySelector(`[data-node="${node.index}"]`);

function compareWith(node) {
  const selected = isOn(state.path, state.selected) ? state.selected : state.path.at(-1);
  show({ view: "compare", selected, other: tipBelow(node) });
}

function offsetInView(node) {
  const box = byId("main").getBoundingClientRect();
  const offset = elementOf(node)?.getBoundingClientRect().top - box.top;
  return offset > 0 && offset < box.height - 40 && offset;
}

function markRows() {
  byId("main").querySelector(".selected")?.classList.remove("selected");
  elementOf(state.selected)?.classList.add("selected");
  markMatches();
}

function fragment() {
  const { view, selected, path, otherPath } = state;
  const link = new URLSearchParams({ entry: selected.id });
  if (view !== "transcript") link.set("view", view);
  if (path.at(-1) !== tipBelow(selected)) link.set("tip", path.at(-1).id);
  if (otherPath) link.set("other", otherPath.at(-1).id);
  return `#${link}`;
}

function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  const [linked, tip, other] = ["entry", "tip", "other"].map((key) => nodeById.get(link.get(key)));
  if (link.has("entry") && !linked) toast("The linked entry is not in this page");
  const view = Object.hasOwn(VIEWS, link.get("view")) ? link.get("view") : "transcript";
  // A reader starts at the top, and the owner where the session stands.
  const selected = linked ?? (page.shared ? (nodes[1] ?? root) : currentLeaf);
  const fits = tip && [tip, view === "compare" && other].some((end) => end && isOn(pathTo(end), selected));
  show({ view, selected, tip: fits ? tip : tipBelow(selected), other });
}

const stops = () => shownView.stopsFor?.(state.selected) ?? shownView.stops;

function switchSibling(step) {
  const hasSiblings = (node) => siblingsOf(node).length > 1;
  const node = pathTo(state.selected).findLast(hasSiblings);
  const sibling = node && siblingsOf(node)[node.rank + step];
  if (sibling) select(sibling);
}

function toggleFolds() {
  const row = elementOf(state.selected)?.closest(".entry");
  const folds = [...(row?.querySelectorAll("details") ?? [])];
  const open = folds.some((details) => !details.open);
  for (const details of folds) details.open = open;
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  dataset.theme = (dataset.theme ?? preferred) === "dark" ? "light" : "dark";
}

// In a narrow window the side panel covers the view.
function showSide(isShown) {
  document.body.classList.toggle("side-shown", isShown);
  byId("menu").setAttribute("aria-expanded", isShown);
}

function openView(view) {
  if (view in VIEWS) show({ view });
}

const KEYS = {
  "j ArrowDown": () => select(stops().find((node) => node.depth > state.selected.depth)),
  "k ArrowUp": () => select(stops().findLast((node) => node.depth < state.selected.depth)),
  "h ArrowLeft": () => switchSibling(-1),
  "l ArrowRight": () => switchSibling(1),
  Home: () => select(stops()[0]),
  End: () => select(stops().at(-1)),
  ".": () => show({ selected: currentLeaf, tip: currentLeaf }),
  "/": () => byId("query").select(),
  "?": () => byId("keys").showModal(),
  t: () => openView("transcript"),
  c: () => openView("compare"),
  m: () => openView("model"),
  o: toggleFolds,
  d: toggleTheme,
  f: copyForkCommand,
  y: copyLink,
};

document.onkeydown = (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || byId("keys").open) return;
  if (event.key === "Escape") return closeFind();
  const keys = Object.keys(KEYS).find((names) => names.split(" ").includes(event.key));
  if (!keys || event.target === byId("query")) return;
  event.preventDefault();
  KEYS[keys]();
};

byId("main").onclick = (event) => {
  const index = !event.target.closest("button, a") && event.target.closest("[data-node]")?.dataset.node;
  if (index) show({ selected: nodes[index], scroll: false });
};
for (const tab of byId("views").children) tab.onclick = () => openView(tab.dataset.view);
byId("menu").onclick = () => showSide(!document.body.classList.contains("side-shown"));
byId("theme").onclick = toggleTheme;
byId("show-keys").onclick = () => byId("keys").showModal();
byId("close-keys").onclick = () => byId("keys").close();
window.onhashchange = followLink;

const windowCount = nodes.filter((node) => node.kind === "compaction").length;
byId("totals").textContent = [
  count(nodes.filter(isMessage).length, "message"),
  tips.length > 1 && count(tips.length, "branch", "branches"),
  page.sessions.length > 1 && count(page.sessions.length - 1, "fork"),
  windowCount > 0 && count(windowCount, "compaction"),
].filter(Boolean).join(" · ");

startMap();
startOverview();
startFind();
followLink();
