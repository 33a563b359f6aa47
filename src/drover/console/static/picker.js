// Sends files or a folder in one request. Each file's path travels, percent-encoded, as its name.
export default {
  template: `
    <div class="drop" @dragover.prevent @drop.prevent="send($event.dataTransfer.files)">
      <label class="button">Choose files<input class="unseen" type="file" multiple @change="pick" /></label>
      <label class="button">Choose a folder<input class="unseen" type="file" webkitdirectory @change="pick" /></label>
      <span class="muted" role="status">{{ busy ? "Sending…" : label }}</span>
    </div>`,
  props: { url: String, label: String, maxTotalSize: Number, maxFiles: Number },
  data: () => ({ busy: false }),
  methods: {
    async pick(event) {
      await this.send(event.target.files);
      event.target.value = "";
    },
    async send(chosen) {
      const path = (file) => file.webkitRelativePath.replace(/^[^/]*\//, "") || file.name;
      const files = [...chosen].filter((file) => !path(file).split("/").includes(".git"));
      const size = files.reduce((sum, file) => sum + file.size, 0);
      if (!files.length) return;
      if (size > this.maxTotalSize || files.length > this.maxFiles) return this.$emit("refused", "limit");
      const body = new FormData();
      for (const file of files) body.append("file", file, encodeURIComponent(path(file)));
      this.busy = true;
      const answer = await fetch(this.url, { method: "POST", body }).catch(() => null);
      this.busy = false;
      if (!answer?.ok) this.$emit("refused", answer?.status === 413 ? "limit" : "lost");
    },
  },
};
