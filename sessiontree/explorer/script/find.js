// Finding text in every branch. The matches take the tree's place.

const search = { pattern: null, hits: [], current: -1, scroller: null, timer: 0 };

function searchText(node) {
  const name = isMessage(node) || node.kind === "fork" ? node.name : null;
  return (node.text ??= [...node.parts.map(partText), node.label, name].filter(Boolean).join("\n"));
}

// Where the query first occurs in a text, or -1.
const firstMatch = (text) => (search.pattern ? text.search(search.pattern) : -1);

function startFind() {
  const input = byId("query");
  input.oninput = () => {
    clearTimeout(search.timer);
    search.timer = setTimeout(find, 120);
  };
  input.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    if (search.timer) find();
    const { hits, current } = search;
    const next = event.shiftKey ? Math.max(current, 0) - 1 + hits.length : current + 1;
    if (hits.length) goToHit(next % hits.length);
  };
  byId("close-find").onclick = closeFind;
}

function closeFind() {
  byId("query").value = "";
  byId("query").blur();
  find();
}

function find() {
  clearTimeout(search.timer);
  const query = byId("query").value.trim();
  const source = query.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  search.pattern = query ? new RegExp(source, "giu") : null;
  search.hits = query ? nodes.filter((n) => firstMatch(searchText(n)) >= 0 || n.id === query) : [];
  Object.assign(search, { current: -1, timer: 0 });
  search.scroller = new Scroller(search.hits.length, hitView);
  byId("tree").hidden = Boolean(query);
  byId("found").hidden = !query;
  byId("found-count").textContent = count(search.hits.length, "entry matches", "entries match");
  byId("hits").replaceChildren(search.scroller.element);
  showSide(Boolean(query));
  search.scroller.fill();
  markMatches();
}

function hitView(index) {
  const node = search.hits[index];
  const text = searchText(node);
  const at = Math.max(0, firstMatch(text));
  const snippet = (at > 30 ? "…" : "") + oneLine(text.slice(Math.max(0, at - 30), at + 200), 230);
  let place = node.session === page.sessions[0] ? "other branch" : "fork";
  if (isOn(currentPath, node)) place = null;
  return el(
    "button.hit",
    { onclick: () => goToHit(index), "aria-current": index === search.current && "true" },
    el("span.who", el("b", speaker(node)), place && badge(place, place === "fork" ? "fork" : "")),
    el("span.snippet", snippet),
  );
}

function goToHit(index) {
  search.scroller.row(search.current)?.removeAttribute("aria-current");
  search.current = index;
  search.scroller.reveal(index)?.setAttribute("aria-current", "true");
  showSide(false);
  const row = show({ view: "transcript", selected: search.hits[index] });
  for (const details of row.querySelectorAll("details")) {
    if (firstMatch(details.text()) < 0) continue;
    details.querySelector(".inside")?.remove(); // A long text may show another stretch now.
    details.unfold();
  }
  const [match] = matchesIn(row);
  if (match) scrollToRange(match);
  markMatches();
}

function scrollToRange(range) {
  for (let box = range.startContainer.parentElement; box; box = box.parentElement) {
    const [inner, outer] = [range.getBoundingClientRect(), box.getBoundingClientRect()];
    if (inner.top < outer.top || inner.bottom > outer.bottom) {
      box.scrollTop += inner.top - outer.top - box.clientHeight / 3;
    }
  }
}

// A match can span elements, as in highlighted code.
function* matchesIn(row) {
  const walker = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  let [index, passed] = [0, 0];
  const locate = (position) => {
    while (position >= passed + texts[index].length) passed += texts[index++].length;
    return [texts[index], position - passed];
  };
  for (const match of texts.map((text) => text.data).join("").matchAll(search.pattern)) {
    const range = new Range();
    range.setStart(...locate(match.index));
    const [last, offset] = locate(match.index + match[0].length - 1);
    range.setEnd(last, offset + 1);
    yield range;
  }
}

const MOST_MARKS = 50; // in one row

function markMatches() {
  if (!CSS.highlights) return;
  const highlight = new Highlight();
  for (const row of search.pattern ? document.querySelectorAll("main .rows > *, .snippet") : []) {
    let marked = 0;
    for (const range of matchesIn(row)) {
      highlight.add(range);
      if (++marked === MOST_MARKS) break;
    }
  }
  CSS.highlights.set("match", highlight);
}
