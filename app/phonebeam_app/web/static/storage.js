// What the page stores. Session storage lasts for as long as the tab does.
const PREFIX = "phonebeam.1.";
const OUTBOX = `${PREFIX}outbox.`;

function load(name, otherwise) {
  try {
    return JSON.parse(sessionStorage.getItem(PREFIX + name)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

function write(name, value) {
  try {
    sessionStorage.setItem(PREFIX + name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

const newId = () => [...crypto.getRandomValues(new Uint32Array(3))].map((part) => part.toString(36)).join("");

// Only a page that was left has its name stored, so a copy of an open tab gets another.
const page = load("page", "") || newId();
write("page", "");
navigator.locks?.request(OUTBOX + page, () => new Promise(() => {})); // held for as long as the page is open
addEventListener("pagehide", () => write("page", page));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

const stored = {
  isKept: load("isKept", load("lines", null) && false), // null on a first visit
  lines: load("lines", []), // with `panels`, a copy of the profile
  panels: load("panels", {}),
  notes: load("notes", {}),
  tabControls: load("tabControls", {}),
  actions: load("actions", []), // those that the server has not confirmed
  lastAction: load("lastAction", 0),
  linesWithNbest: Infinity,
  isWhole: true,

  // Where the browser has too little room, the oldest sentences give up their n-best lists.
  save(...names) {
    for (;;) {
      const first = this.lines.length - this.linesWithNbest;
      const brief = (line, index) => (index < first ? { ...line, nbest: [], heard: [] } : line);
      const isSaved = names.every((name) => write(name, name === "lines" ? this.lines.map(brief) : this[name]));
      if (isSaved || this.linesWithNbest === 0) {
        if (!isSaved || names.includes("lines")) this.isWhole = isSaved;
        return;
      }
      this.linesWithNbest = Math.min(this.linesWithNbest, this.lines.length) >> 1;
      names = ["lines", ...names.filter((name) => name !== "lines")];
    }
  },

  // The changes of a page that is kept outlive its tab, so that the next page can deliver them.
  saveActions() {
    this.save("actions", "lastAction");
    const isAtRisk = this.isKept && this.actions.length && (trouble || isLeaving);
    if (isAtRisk) localStorage.setItem(OUTBOX + page, JSON.stringify(this.actions));
    else localStorage.removeItem(OUTBOX + page);
  },

  async adoptActions() {
    const open = (await navigator.locks.query()).held.map(({ name }) => name);
    for (const name of Object.keys(localStorage)) {
      if (!name.startsWith(OUTBOX) || name === OUTBOX + page || open.includes(name)) continue;
      this.actions.push(...JSON.parse(localStorage.getItem(name)));
      localStorage.removeItem(name);
    }
  },
};
