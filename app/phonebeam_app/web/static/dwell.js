// Resting the pointer on a large target presses it, as an eye tracker's user needs.
const SLOW_DWELL_SECONDS = 2; // for the targets that lead to the setting while it is off
const STRAY_MS = 150; // a gaze trembles, so leaving a target for this long does not start its time again

const dwell = {
  point: null,
  target: null,
  began: 0,
  lastInside: 0,
  spent: null, // the box of the last press, which the pointer must leave first, since a new target may appear there

  seconds(target) {
    return Number(setting("dwell")) || ("alwaysDwells" in target.dataset ? SLOW_DWELL_SECONDS : 0);
  },

  rest(target) {
    this.target?.classList.remove("pb-resting");
    this.target = target;
    this.began = performance.now();
    target?.style.setProperty("--dwell", `${this.seconds(target)}s`);
    target?.classList.add("pb-resting");
  },

  spend(target) {
    this.spent = target?.getBoundingClientRect();
    this.lastInside = performance.now();
    this.rest(null);
  },

  tick() {
    if (!this.point) return this.rest(null);
    const { x, y } = this.point;
    const now = performance.now();
    const box = this.spent;
    let under = document.elementFromPoint(x, y)?.closest(":is(.pb-target, dialog button):enabled") ?? null;
    if (under && !this.seconds(under)) under = null;
    if (box ? box.left <= x && x <= box.right && box.top <= y && y <= box.bottom : under && under === this.target) {
      this.lastInside = now;
      if (box || now - this.began < 1000 * this.seconds(under)) return;
      this.spend(under);
      under.click();
    } else if (now - this.lastInside > STRAY_MS) {
      this.spent = null;
      this.rest(under);
    }
  },
};

setInterval(() => dwell.tick(), 40);
addEventListener("pointermove", ({ x, y, pointerType }) => (dwell.point = pointerType === "touch" ? null : { x, y }));
addEventListener("pointerdown", ({ target }) => dwell.spend(target.closest?.("button")));
addEventListener("keydown", () => (dwell.point = null));
document.documentElement.addEventListener("pointerleave", () => (dwell.point = null));
