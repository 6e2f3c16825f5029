// Pans, zooms and folds the drawings of tree_view.py. The frame scrolls natively, and folding moves rows only.
"use strict";

(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const OVERVIEW_ROWS = 10;
  const BEND = 7;
  const ZOOM = { least: 0.05, legible: 0.6, readable: 0.72, roomy: 1.3, most: 2.5, step: 1.25 };

  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

  function set(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  }

  const add = (parent, tag, attributes) => parent.appendChild(set(document.createElementNS(SVG, tag), attributes));

  // A node, or the note that stands for what the server did not draw.
  class Item {
    constructor(group) {
      this.group = group;
      this.edge = group.querySelector(":scope > path");
      this.card = group.lastElementChild;
      this.box = this.card.querySelector("rect");
      // Every item is measured before any is changed, or the browser would lay out the drawing for each.
      const whole = this.card.getBBox();
      this.right = whole.x + whole.width;
      this.drawnY = this.y = Number(group.dataset.y);
      this.rows = Number(group.dataset.rows);
      this.children = [];
      this.open = true;
    }

    addFold() {
      if (!this.children.length) return;
      this.fold = add(this.group, "g", { class: "tree-fold", "aria-hidden": "true" });
      this.side = this.box.x.baseVal.value + this.box.width.baseVal.value;
      this.marked = this.right > this.side + BEND;
      add(this.fold, "rect", { class: "reach", x: this.side - 10, y: this.drawnY - 20, width: 30, height: 40 });
      this.knob = add(this.fold, "rect", { class: "knob", y: this.drawnY - 8, height: 16, rx: 8 });
      this.sign = add(this.fold, "text", { y: this.drawnY + 4 });
    }

    // Returns the right edge of what is drawn.
    draw() {
      this.group.setAttribute("transform", `translate(0 ${this.y - this.drawnY})`);
      if (this.parent) this.edge.setAttribute("d", this.course());
      if (!this.fold) return this.right;
      const words = this.open ? "−" : `+ ${Number(this.group.dataset.leaves).toLocaleString("en")} leaves`;
      const width = this.open ? 16 : 6 * words.length + 6;
      const x = this.marked && !this.open ? this.right + 4 : this.side - (this.open ? 7 : 4);
      set(this.knob, { x, width });
      set(this.sign, { x: x + width / 2 }).textContent = words;
      this.fold.classList.toggle("shut", !this.open);
      this.card.setAttribute("aria-expanded", this.open);
      return Math.max(this.right, x + width);
    }

    // As the server draws an edge, in this group's own coordinates.
    course() {
      const { parent, drawnY: level } = this;
      const trunk = Number(this.group.dataset.trunk);
      const start = level + parent.y - this.y;
      const down = level > start ? 1 : -1;
      const bend = Math.min(BEND, Math.abs(level - start));
      const half = parent.box.height.baseVal.value / 2;
      const from = trunk < parent.side ? `M${trunk} ${start + down * half}` : `M${parent.right + 9} ${start}H${trunk}`;
      return `${from}V${level - down * bend}Q${trunk} ${level} ${trunk + bend} ${level}H${this.group.dataset.left}`;
    }
  }

  class Viewer {
    constructor(view) {
      this.view = view;
      this.frame = view.querySelector(".tree-frame");
      this.svg = this.frame.querySelector("svg");
      this.rowHeight = Number(this.svg.dataset.row);
      this.zoom = 1;
      this.read();
      view.classList.add("live");
      view.querySelectorAll("[hidden]").forEach((part) => (part.hidden = false));
      this.listenToButtons();
      this.frame.addEventListener("focusin", (event) => this.arrive(event));
      this.listenToKeys();
      this.listenToMouse();
      this.listenToTouch();
      this.summary();
      this.keepForBack();
    }

    // The folds, zoom and place are kept in the page's history entry, since the page itself may not be cached.
    keepForBack() {
      const { frame, items } = this;
      const kept = history.state?.tree;
      if (kept?.open.length === items.length) {
        items.forEach((item, at) => (item.open = kept.open[at]));
        this.zoom = kept.zoom;
        this.activate(items[kept.active]);
        this.layOut();
        frame.scrollTo(kept.left, kept.top);
      }
      const keep = () => {
        const place = { active: items.indexOf(this.active), left: frame.scrollLeft, top: frame.scrollTop };
        const tree = { open: items.map((item) => item.open), zoom: this.zoom, ...place };
        history.replaceState({ ...history.state, tree }, "");
      };
      document.addEventListener("click", keep);
      for (const type of ["keyup", "scrollend", "touchend"]) frame.addEventListener(type, keep);
    }

    read() {
      const items = [...this.svg.querySelectorAll(":scope > g")].map((group) => new Item(group));
      const nodes = new Map(items.filter((item) => item.box).map((item) => [item.group.dataset.node, item]));
      for (const item of items.sort((one, other) => one.y - other.y)) {
        item.parent = nodes.get(item.group.dataset.parent);
        item.parent?.children.push(item);
      }
      this.root = items.find((item) => !item.parent);
      this.items = this.walk();
      this.byGroup = new Map(items.map((item) => [item.group, item]));
      this.path = this.items.filter((item) => item.group.dataset.onPath);
      this.current = nodes.get(this.view.dataset.current);
      this.current?.card.setAttribute("aria-current", "true");
      set(this.svg, { role: "tree" }).querySelector(":scope > rect").remove();
      for (const item of this.items) {
        item.level = (item.parent?.level ?? 0) + 1;
        set(item.card, { role: "treeitem", tabindex: -1, "aria-level": item.level });
        item.addFold();
      }
    }

    // The items on show, parents first. A tree can be thousands of levels deep, so nothing recurses.
    walk() {
      const order = [];
      for (const stack = [this.root]; stack.length; ) {
        const item = stack.pop();
        order.push(item);
        if (item.open) stack.push(...[...item.children].reverse());
      }
      return order;
    }

    layOut() {
      this.shown = this.walk();
      const ends = this.shown.filter((item) => !item.open || !item.children.length);
      ends.forEach((item, row) => (item.y = 12 + (row + 0.5) * this.rowHeight));
      for (const item of [...this.shown].reverse()) {
        if (item.open && item.children.length) item.y = (item.children[0].y + item.children.at(-1).y) / 2;
      }
      const shown = new Set(this.shown);
      this.items.forEach((item) => item.group.classList.toggle("away", !shown.has(item)));
      this.width = Math.max(...this.shown.map((item) => item.draw())) + 16;
      this.height = ends.length * this.rowHeight + 24;
      this.svg.setAttribute("viewBox", `0 0 ${this.width} ${this.height}`);
      this.svg.style.setProperty("--natural-width", `${this.width}px`);
      this.scale(this.zoom);
      if (!shown.has(this.active)) this.activate(this.root);
    }

    // The path, the marks and the current node; and unless there is a path, the largest splits that fit.
    summary() {
      const marked = this.items.filter((item) => item.group.dataset.marked);
      this.items.forEach((item) => (item.open = false));
      for (const item of [...this.path, ...marked, this.current].filter(Boolean)) {
        for (let above = item.parent; above && !above.open; above = above.parent) above.open = true;
      }
      (this.current ?? this.root).open = true;
      while (!this.path.length) {
        const ends = this.walk().filter((item) => !item.open);
        const next = ends.filter((item) => item.children.length > 1).sort((one, other) => other.rows - one.rows)[0];
        if (!next || ends.length + next.children.length - 1 > OVERVIEW_ROWS) break;
        next.open = true;
      }
      this.layOut();
      const across = (this.frame.offsetWidth - 2) / this.width;
      // Smaller text is better than a path with its start cut off.
      const least = this.path.length && across >= ZOOM.legible ? ZOOM.legible : ZOOM.readable;
      this.scale(Math.max(least, Math.min(across, 1), this.fitting()));
      const first = this.current ?? this.path.at(-1) ?? this.root;
      this.activate(first);
      this.centre(first);
    }

    unfold() {
      this.around(this.active, () => {
        this.items.forEach((item) => (item.open = true));
        this.layOut();
      });
    }

    toggle(item) {
      if (!item.children.length) return;
      this.around(item, () => {
        item.open = !item.open;
        this.layOut();
      });
      if (item.open) this.reveal(item.children[0], item);
    }

    // Keeps `item` where it is on the screen while `change` moves rows.
    around(item, change) {
      const before = item.card.getBoundingClientRect();
      change();
      const after = item.card.getBoundingClientRect();
      this.frame.scrollBy(after.left - before.left, after.top - before.top);
    }

    // Scrolls sideways to show `item`, but never so far as to lose `kept`.
    reveal(item, kept) {
      const frame = this.frame.getBoundingClientRect();
      const needed = item.group.getBoundingClientRect().right + 24 - frame.right;
      this.frame.scrollBy(Math.max(0, Math.min(needed, kept.card.getBoundingClientRect().left - frame.left)), 0);
    }

    centre(item) {
      const [card, frame] = [item.card, this.frame].map((element) => element.getBoundingClientRect());
      this.frame.scrollBy(
        (card.left + card.right - frame.left - frame.right) / 2,
        (card.top + card.bottom - frame.top - frame.bottom) / 2,
      );
    }

    scale(zoom) {
      this.zoom = zoom;
      set(this.svg, { width: Math.floor(this.width * zoom), height: Math.floor(this.height * zoom) });
    }

    // Zooms about a point of the screen, by default the frame's middle.
    zoomBy(factor, x, y) {
      const [before, frame] = [this.svg, this.frame].map((element) => element.getBoundingClientRect());
      x ??= (frame.left + frame.right) / 2;
      y ??= (frame.top + frame.bottom) / 2;
      this.scale(clamp(this.zoom * factor, Math.min(ZOOM.least, this.zoom), ZOOM.most));
      const after = this.svg.getBoundingClientRect();
      const grown = after.width / before.width;
      this.frame.scrollBy(after.left + (x - before.left) * grown - x, after.top + (y - before.top) * grown - y);
    }

    // Whoever uses the keyboard keeps their node in sight.
    zoomAtNode(factor) {
      const card = this.active.card.getBoundingClientRect();
      this.zoomBy(factor, (card.left + card.right) / 2, (card.top + card.bottom) / 2);
      this.active.card.scrollIntoView({ block: "nearest", inline: "nearest" });
    }

    // The zoom at which everything on show fits the frame.
    fitting() {
      this.scale(ZOOM.roomy); // the frame is only as high as its drawing, up to its limit
      return Math.min(ZOOM.roomy, (this.frame.offsetWidth - 2) / this.width, this.frame.offsetHeight / this.height);
    }

    fit() {
      this.scale(this.fitting());
    }

    expand(expanded = !this.view.classList.contains("expanded")) {
      this.view.classList.toggle("expanded", expanded);
      this.view.querySelector('[data-do="expand"]').setAttribute("aria-pressed", expanded);
      // Tab must not wander into the page that is covered.
      for (let part = this.view; part !== document.body; part = part.parentElement) {
        for (const other of part.parentElement.children) other.inert = expanded && other !== part;
      }
      this.centre(this.active);
      if (!expanded) document.activeElement.scrollIntoView({ block: "nearest", inline: "nearest" });
    }

    // One item at a time is in the page's tab order.
    activate(item) {
      this.active?.card.setAttribute("tabindex", -1);
      this.active = item;
      item.card.setAttribute("tabindex", 0);
    }

    focus(item) {
      if (!item) return;
      this.activate(item);
      item.card.focus({ preventScroll: true });
      item.card.scrollIntoView({ block: "nearest", inline: "nearest" });
    }

    // Browsers do not scroll a frame to a part of a drawing that Tab reaches.
    arrive(event) {
      if (event.target.matches(":focus-visible")) event.target.scrollIntoView({ block: "nearest", inline: "nearest" });
    }

    // The nearest item above or below at the same depth, or failing that an end of a shallower branch.
    beside(item, step) {
      const peers = this.shown.filter(
        (each) => each.level === item.level || (each.level < item.level && !(each.open && each.children.length)),
      );
      return peers[peers.indexOf(item) + step];
    }

    itemOf(event) {
      return this.byGroup.get(event.target.closest("[data-y]"));
    }

    listenToButtons() {
      const actions = {
        summary: () => this.summary(),
        unfold: () => this.unfold(),
        in: () => this.zoomBy(ZOOM.step),
        out: () => this.zoomBy(1 / ZOOM.step),
        fit: () => this.fit(),
        expand: () => this.expand(),
      };
      for (const button of this.view.querySelectorAll("[data-do]")) {
        button.addEventListener("click", actions[button.dataset.do]);
      }
    }

    listenToKeys() {
      const keys = {
        ArrowUp: (item) => this.focus(this.beside(item, -1)),
        ArrowDown: (item) => this.focus(this.beside(item, 1)),
        ArrowLeft: (item) => this.focus(item.parent),
        ArrowRight: (item) => {
          if (!item.open) this.toggle(item);
          this.focus(item.children.find((child) => child.group.dataset.onPath) ?? item.children[0]);
        },
        Home: () => this.focus(this.root),
        " ": (item) => this.toggle(item),
        "+": () => this.zoomAtNode(ZOOM.step),
        "=": () => this.zoomAtNode(ZOOM.step),
        "-": () => this.zoomAtNode(1 / ZOOM.step),
        0: () => this.fit(),
      };
      this.frame.addEventListener("keydown", (event) => {
        if (!Object.hasOwn(keys, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
        event.preventDefault();
        keys[event.key](this.itemOf(event) ?? this.active);
      });
      document.addEventListener("keydown", (event) => {
        if (event.key === "Escape" && this.view.classList.contains("expanded")) this.expand(false);
      });
    }

    listenToMouse() {
      const { frame } = this;
      let last = null;
      let dragged = false;
      frame.addEventListener("dragstart", (event) => event.preventDefault());
      frame.addEventListener("pointerdown", (event) => {
        dragged = false;
        const outside = event.offsetX > frame.clientWidth || event.offsetY > frame.clientHeight;
        const onScrollBar = event.target === frame && outside;
        last = event.pointerType === "mouse" && event.button === 0 && !onScrollBar ? event : null;
      });
      frame.addEventListener("pointermove", (event) => {
        if (!last || !event.buttons) return;
        const [across, down] = [last.clientX - event.clientX, last.clientY - event.clientY];
        if (!dragged && Math.hypot(across, down) < 5) return;
        // The capture also keeps the end of a drag from counting as a click on a link.
        if (!dragged) frame.setPointerCapture(event.pointerId);
        dragged = true;
        frame.classList.add("dragging");
        frame.scrollBy(across, down);
        last = event;
      });
      frame.addEventListener("lostpointercapture", () => frame.classList.remove("dragging"));
      frame.addEventListener("click", (event) => {
        const item = this.itemOf(event);
        if (dragged || !item || !event.target.closest(".tree-fold, g[role=treeitem]")) return;
        this.activate(item);
        this.toggle(item);
      });
      const zoom = (event) => {
        if (!event.ctrlKey && !event.metaKey) return; // a trackpad's pinch arrives as Ctrl and the wheel
        event.preventDefault();
        this.zoomBy(Math.exp(-clamp(event.deltaY, -25, 25) / 110), event.clientX, event.clientY);
      };
      frame.addEventListener("wheel", zoom, { passive: false });
    }

    listenToTouch() {
      let apart = 0;
      const pinch = (event) => {
        if (event.touches.length !== 2) return;
        if (event.cancelable) event.preventDefault();
        const [one, other] = event.touches;
        const now = Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
        if (event.type === "touchmove" && apart) {
          this.zoomBy(now / apart, (one.clientX + other.clientX) / 2, (one.clientY + other.clientY) / 2);
        }
        apart = now;
      };
      for (const type of ["touchstart", "touchmove"]) this.frame.addEventListener(type, pinch, { passive: false });
    }
  }

  // A viewer in a closed <details> has no size until it is opened.
  const waiting = new ResizeObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.contentRect.width > 0)) {
      waiting.unobserve(target);
      new Viewer(target);
    }
  });
  const watch = () => document.querySelectorAll(".tree-view:not(.live)").forEach((view) => waiting.observe(view));
  document.addEventListener("shown", watch); // console.js has replaced the page's content
  watch();
})();
