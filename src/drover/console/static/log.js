// The lines that job/logs.py sends, only ever as text.
const ERROR = /Traceback \(most recent|\b\w*(Error|Exception):|\b(ERROR|FATAL|panic)\b|Segmentation fault|out of memory/;

export default {
  template: `
    <div class="panel log">
      <div class="toolbar">
        <span v-if="!count && silence" class="muted" role="status">{{ silence }}</span>
        <span v-else class="muted" role="status">{{ search ? matches + " of " : "" }}{{ count }} line{{ count === 1 ? "" : "s" }}</span>
        <label class="follow"><input type="checkbox" v-model="following" @change="keepUp"> Follow</label>
        <button class="button small" :disabled="!errors" @click="firstError">First error</button>
        <button class="button small" @click="$emit('download')">Download</button>
      </div>
      <pre ref="lines" class="code" tabindex="0" aria-label="Log" role="group" @wheel.passive="wheel"></pre>
    </div>`,
  props: { search: String, silence: String },
  data: () => ({ following: true, count: 0, matches: 0, errors: false }),
  watch: {
    search() {
      for (const line of this.$refs.lines.children) this.sift(line);
      this.tally();
    },
  },
  methods: {
    clear() {
      this.$refs.lines.replaceChildren();
      this.tally();
    },
    add(lines, most) {
      const box = this.$refs.lines;
      for (const [replica, text] of lines) {
        const line = Object.assign(document.createElement("div"), { textContent: text || " " });
        line.dataset.replica = replica;
        if (ERROR.test(text)) line.className = "error";
        this.sift(line);
        box.append(line);
      }
      for (let extra = box.childElementCount - most; extra > 0; extra--) box.firstChild.remove();
      this.tally();
    },
    sift(line) {
      line.hidden = !line.textContent.toLowerCase().includes(this.search.toLowerCase());
    },
    tally() {
      const box = this.$refs.lines;
      this.count = box.childElementCount;
      this.matches = this.count - box.querySelectorAll("[hidden]").length;
      this.errors = Boolean(box.querySelector(".error:not([hidden])"));
      this.keepUp();
    },
    keepUp() {
      if (this.following) this.$refs.lines.scrollTop = this.$refs.lines.scrollHeight;
    },
    wheel({ deltaY }) {
      if (deltaY < 0) this.following = false;
    },
    firstError() {
      this.following = false;
      this.$refs.lines.querySelector(".error:not([hidden])").scrollIntoView({ block: "center" });
    },
  },
};
