// One native control with its label, hint and error, tied together for screen readers.
export default {
  template: `
    <div :class="['field', kind, { wrong: error }]">
      <label v-if="kind === 'check'"><input type="checkbox" v-model="held" v-bind="aria" @change="tell" />{{ label }}</label>
      <fieldset v-else-if="kind === 'radio'">
        <legend>{{ label }}</legend>
        <div class="segments">
          <label v-for="[key, words] in options" :key="key">
            <input type="radio" :name="own" :value="key" v-model="held" :disabled="locked" @change="tell" />{{ words }}
          </label>
        </div>
      </fieldset>
      <template v-else-if="kind !== 'note'">
        <label :for="own" :class="{ unseen: quiet, required }">{{ label }}</label>
        <select v-if="kind === 'select'" v-model="held" v-bind="aria" @change="tell">
          <option v-for="[key, words] in options" :key="key" :value="key">{{ words }}</option>
        </select>
        <textarea v-else-if="kind === 'lines'" v-model="held" v-bind="typed" :rows="rows" @input="tell"></textarea>
        <input v-else :type="kind" v-model="held" v-bind="typed" :list="options.length ? own + '-list' : null" @input="tell" />
        <datalist v-if="kind === 'text' && options.length" :id="own + '-list'">
          <option v-for="[key, words] in options" :key="key" :value="key">{{ words === key ? "" : words }}</option>
        </datalist>
      </template>
      <p :id="own + '-said'" :class="error ? 'error' : 'hint'" aria-live="polite">{{ error || hint }}</p>
    </div>`,
  props: {
    ...Object.fromEntries(["kind", "label", "hint", "error", "example"].map((name) => [name, String])),
    ...Object.fromEntries(["required", "quiet", "locked"].map((name) => [name, Boolean])),
    start: null,
    options: Array,
    rows: Number,
  },
  data() {
    return { held: this.start, own: `field-${this.$.uid}` };
  },
  computed: {
    aria() {
      const said = { "aria-describedby": `${this.own}-said`, "aria-invalid": !!this.error };
      return { id: this.own, required: this.required, disabled: this.locked, ...said };
    },
    typed() {
      return { ...this.aria, placeholder: this.example, spellcheck: false, autocomplete: "off" };
    },
  },
  methods: {
    tell() {
      this.$emit("edit", this.held);
    },
  },
};
