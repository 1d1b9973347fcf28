// The page's own copy of the transcript and the panels. Session storage lasts for as long as the tab does.
const PREFIX = "phonebeam.1.";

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

const stored = {
  isFirstVisit: load("lines", null) === null,
  lines: load("lines", []),
  panels: load("panels", null),
  actions: load("actions", []), // those that the server has not confirmed
  lastAction: load("lastAction", 0),
  unfinished: load("unfinished", []), // words on the screen that are not yet a line
  linesWithNbest: Infinity,
  isWhole: true,

  // Where the browser has too little room, the oldest sentences give up their n-best lists.
  save(...names) {
    for (;;) {
      const first = this.lines.length - this.linesWithNbest;
      const lines = () => this.lines.map((line, index) => (index < first ? { ...line, nbest: [] } : line));
      const isSaved = names.every((name) => write(name, name === "lines" ? lines() : this[name]));
      if (isSaved || this.linesWithNbest === 0) {
        if (!isSaved || names.includes("lines")) this.isWhole = isSaved;
        return;
      }
      this.linesWithNbest = Math.min(this.linesWithNbest, this.lines.length) >> 1;
      names = ["lines", ...names.filter((name) => name !== "lines")];
    }
  },
};
