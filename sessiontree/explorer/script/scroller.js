// A long list of rows of any height, of which only a stretch near the view is in the document.

const BATCH = 30;
const MOST_ROWS = 400;
const REACH = 1200; // pixels beyond the view that are kept filled

class Scroller {
  constructor(length, build) {
    Object.assign(this, { length, build, first: 0, end: 0 });
    this.list = el("div.rows");
    this.element = el("div.scroller", { onscroll: () => this.fill(), tabindex: -1 }, this.list);
  }

  row(index) {
    return this.list.children[index - this.first];
  }

  // Returns a row. Unless it is in view, or with an `offset` from the top, it is scrolled to.
  reveal(index, offset) {
    if (index < 0 || index >= this.length) return this.fill();
    if (index < this.first || index >= this.end) {
      this.first = this.end = index;
      this.list.replaceChildren(...this.built(index, ++this.end));
      offset ??= this.element.clientHeight / 4;
    }
    const row = this.row(index);
    const room = this.element.clientHeight;
    const top = this.offsetOf(row);
    const lowest = Math.max(24, room - row.offsetHeight - 24);
    if (top < 0 || top > lowest) offset ??= top < 0 ? 24 : lowest;
    if (offset == null) return row;
    // Near an end there is no room to scroll until the rows around it are there.
    for (let pass = 0; pass < 2; pass++) {
      this.element.scrollTop += this.offsetOf(row) - offset;
      this.fill();
    }
    return row;
  }

  offsetOf(row) {
    return row.getBoundingClientRect().top - this.element.getBoundingClientRect().top;
  }

  fill() {
    const { element, list } = this;
    if (!element.clientHeight) return;
    const below = () => element.scrollHeight - element.scrollTop - element.clientHeight;
    const before = `${this.first} ${this.end}`;
    while (this.end < this.length && below() < REACH) {
      const from = this.end;
      this.end = Math.min(this.length, from + BATCH);
      list.append(...this.built(from, this.end));
      this.steady(list.lastChild, () => {
        for (; this.end - this.first > MOST_ROWS; this.first++) list.firstChild.remove();
      });
    }
    while (this.first > 0 && element.scrollTop < REACH) {
      const to = this.first;
      this.first = Math.max(0, to - BATCH);
      this.steady(list.firstChild, () => list.prepend(...this.built(this.first, to)));
      for (; this.end - this.first > MOST_ROWS; this.end--) list.lastChild.remove();
    }
    if (before !== `${this.first} ${this.end}`) markRows();
  }

  // Changes what is above `anchor` without moving it.
  steady(anchor, change) {
    const offset = this.offsetOf(anchor);
    change();
    this.element.scrollTop += this.offsetOf(anchor) - offset;
  }

  built(from, to) {
    return Array.from({ length: to - from }, (_, step) => this.build(from + step));
  }
}
