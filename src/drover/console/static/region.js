// Makes the children of `have` like those of `want`, and keeps every node that can stay.
function reshape(have, want) {
  const wanted = [...want.childNodes];
  wanted.forEach((next, index) => {
    const old = have.childNodes[index];
    if (!old) return have.append(next);
    if (old.isEqualNode(next)) return;
    if (old.nodeName !== next.nodeName) return old.replaceWith(next);
    if (old.nodeType !== Node.ELEMENT_NODE) return (old.nodeValue = next.nodeValue);
    // A button that now means something else must not keep the focus.
    if (old.dataset.value !== next.dataset.value) return old.replaceWith(next);
    for (const name of old.getAttributeNames()) if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
    for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    reshape(old, next);
  });
  while (have.childNodes.length > wanted.length) have.lastChild.remove();
}

export default {
  template: `<div @click="act"></div>`,
  props: { html: String },
  mounted() {
    this.draw();
  },
  watch: { html: "draw" },
  methods: {
    draw() {
      const parsed = document.createElement("template");
      parsed.innerHTML = this.html;
      reshape(this.$el, parsed.content);
    },
    act(event) {
      const button = event.target.closest("[data-action]");
      if (button) this.$emit(`act${button.dataset.action}`, button.dataset.value);
    },
  },
};
