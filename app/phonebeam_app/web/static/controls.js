// Gradio's controls show the profile's settings, and send each change that the user makes.
const MAX_CHARACTERS = 1_000_000;

const controls = {
  shown: {}, // by name, as far as this script knows
  wanted: {}, // for Gradio to show next

  changed(name, value) {
    const was = this.shown[name];
    if (value === null && typeof was === "string") value = "";
    const isBeingTyped = value === null && typeof was === "number";
    if (!key || isBeingTyped || JSON.stringify(value) === JSON.stringify(was)) return;
    const isTooLong = value?.length > MAX_CHARACTERS;
    notify("control", isTooLong ? "That text has more than a million characters, so it is not used." : "");
    if (isTooLong) return;
    this.shown[name] = value;
    if (name.startsWith("tab: ")) {
      stored.tabControls[name] = value;
      stored.save("tabControls");
    } else {
      phonebeam.act({ action: "set", name, value, was });
    }
  },

  show(values) {
    for (const [name, value] of Object.entries(values)) {
      if (JSON.stringify(value) === JSON.stringify(this.shown[name])) continue;
      this.shown[name] = value;
      this.wanted[name] = value;
    }
    if (Object.keys(this.wanted).length) trigger("submit");
  },

  // Gradio calls this after `show`.
  updates(names) {
    const wanted = this.wanted;
    this.wanted = {};
    return names.map((name) => (name in wanted ? wanted[name] : { __type__: "update" }));
  },
};

// The settings that this page has changed, and the server has not yet confirmed.
function waitingSettings() {
  const changes = stored.actions.filter(({ action }) => action === "set");
  return Object.fromEntries(changes.map(({ name, value }) => [name, value]));
}

const setting = (name) => waitingSettings()[name] ?? stored.panels[name];
