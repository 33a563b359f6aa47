// Draws the nodes that pages/cards.py sends. Names are only ever set as text.
const make = (tag, className, textContent = "") => Object.assign(document.createElement(tag), { className, textContent });
const hue = (name) => ([...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 7) * 137.5) % 360;
const tint = (job) => (job ? `oklch(var(--tint) ${hue(job)})` : "var(--edge)");
const jobsOf = (cards) => cards.flatMap((card) => card[3].map(([job]) => job));
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

function bands(holders, colourOf) {
  let top = 0;
  const stops = holders.map(([job, part]) => {
    const from = top;
    top += part * 100;
    return `${colourOf(job)} ${from}% calc(${top}% - ${part < 1 ? 1 : 0}px), transparent 0 ${top}%`;
  });
  return `linear-gradient(to top, ${stops}, transparent 0)`;
}

function drawCard([index, use, health, holders, links, idle], at, cards, view) {
  const sign = { Faulty: "✕", Degraded: "▲" }[health];
  const cell = make("span", `cell ${holders.length ? "held" : "free"} ${health}`, sign ?? (view.by === "use" ? (holders.length || use ? (use ?? "?") : "") : index));
  const jobs = holders.map(([job]) => job || "another namespace");
  const colourOf = { use: () => `color-mix(in srgb, var(--hot) ${15 + use * 0.85}%, var(--surface))`, health: () => "var(--line)" }[view.by];
  if (holders.length) cell.style.backgroundImage = bands(holders, colourOf ?? tint);
  cell.classList.toggle("resting", idle);
  cell.classList.toggle("linked", links.length > 0);
  cell.classList.toggle("onward", links.includes(cards[at + 1]?.[0]) && at % 8 < 7);
  cell.classList.toggle("dim", Boolean(view.job) && !jobs.includes(view.job));
  cell.title = `Card ${index}: ${jobs.join(", ") || "free"}, ${use === null ? "use not measured" : `${use}% in use`}${health && `, ${health}`}`;
  cell.role = "button";
  cell.ariaLabel = cell.title;
  cell.tabIndex = -1;
  cell.dataset.at = at;
  return cell;
}

export default {
  template: `<div class="map" role="group" aria-label="Cards by node" tabindex="0" @click="click" @keydown="key"></div>`,
  props: { view: Object },
  created() {
    this.nodes = new Map();
    this.tiles = new Map();
    // Only what is near the screen has its cards drawn.
    this.sight = new IntersectionObserver(
      (entries) => entries.forEach(({ target, isIntersecting }) => (target.near = isIntersecting) && this.fill(target)),
      { rootMargin: "600px" },
    );
  },
  watch: {
    view(now, before) {
      for (const tile of this.tiles.values()) this.renew(tile);
      if (now.q !== before.q) this.arrange();
    },
  },
  methods: {
    take(changes) {
      let moved = Boolean(this.view.q);
      for (const [name, node] of Object.entries(changes)) {
        moved ||= !node || node[0] !== this.nodes.get(name)?.[0];
        if (!node) {
          this.nodes.delete(name);
          this.tiles.delete(name);
          continue;
        }
        this.nodes.set(name, node);
        if (!this.tiles.has(name)) {
          this.tiles.set(name, Object.assign(make("div", "node"), { name }));
          this.sight.observe(this.tiles.get(name));
        }
        this.renew(this.tiles.get(name));
      }
      if (moved) this.arrange();
    },
    renew(tile) {
      tile.stale = true;
      if (tile.near) this.fill(tile);
    },
    arrange() {
      const words = (this.view.q ?? "").toLowerCase().split(/\s+/);
      const shown = [...this.nodes]
        .filter(([name, [rack, state, models, , cards]]) => {
          const text = `${name} ${rack} ${state} ${models} ${jobsOf(cards)}`.toLowerCase();
          return words.every((word) => text.includes(word));
        })
        .sort(([a, [rackA]], [b, [rackB]]) => inOrder(rackA, rackB) || inOrder(a, b));
      const children = shown.flatMap(([name, [rack]], at) =>
        rack && rack !== shown[at - 1]?.[1][0] ? [make("h2", "rack", rack), this.tiles.get(name)] : [this.tiles.get(name)],
      );
      if (!shown.length && this.nodes.size) children.push(make("p", "rack muted", "No node matches."));
      const focused = this.$el.contains(document.activeElement) && document.activeElement;
      this.$el.replaceChildren(...children);
      if (focused) focused.focus({ preventScroll: true });
    },
    fill(tile) {
      if (!tile.stale || !this.nodes.has(tile.name)) return;
      tile.stale = false;
      const [, state, models, free, cards] = this.nodes.get(tile.name);
      const focused = tile.contains(document.activeElement) && document.activeElement.dataset.at;
      const [head, row] = [make("div", "head"), make("div", "cells")];
      head.append(make("strong", "", tile.name), make("span", state ? "state warn" : "aside", state || `${free} free`));
      row.append(...cards.map((card, at) => drawCard(card, at, cards, this.view)));
      if (this.view.node === tile.name) row.children[this.view.card]?.classList.add("chosen");
      const jobs = new Set(jobsOf(cards).filter(Boolean).map((job) => job.split("/")[1]));
      tile.replaceChildren(head, make("div", "aside", models + (jobs.size ? ` · ${[...jobs].join(", ")}` : "")), row);
      if (focused) row.children[focused]?.focus({ preventScroll: true });
    },
    click({ target }) {
      const [cell, tile] = [target.closest(".cell"), target.closest(".node")];
      if (!cell) return this.$emit("choose", {});
      const holders = this.nodes.get(tile.name)[4][cell.dataset.at][3];
      this.$emit("choose", { node: tile.name, card: cell.dataset.at, job: holders.find(([job]) => job)?.[0] });
    },
    key(event) {
      if (event.key === "Escape") return this.$emit("choose", {});
      const cell = event.target.closest(".cell");
      const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
      if (cell && (event.key === "Enter" || event.key === " ")) cell.click();
      else if (!step) return;
      else {
        const sideways = /Right|Left/.test(event.key);
        const tiles = [...this.$el.querySelectorAll(".node")];
        const next = cell ? tiles[tiles.indexOf(cell.closest(".node")) + step] : tiles[0];
        if (next) this.fill(next);
        const beyond = next?.lastChild[sideways && step < 0 ? "lastChild" : "firstChild"];
        ((sideways && cell?.[step > 0 ? "nextSibling" : "previousSibling"]) || beyond)?.focus();
      }
      event.preventDefault();
    },
  },
};
