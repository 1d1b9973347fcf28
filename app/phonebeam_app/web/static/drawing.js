// Puts what the server sends on the page, without disturbing what the user is typing or reading.
const views = {}; // by name: a mark and the HTML
const lineHtml = new Map();
const drawn = new WeakMap();

const isBeingEdited = (container) => container.querySelector(".pb-edit") !== null;

function fill(container, html) {
  if (drawn.get(container) === html || isBeingEdited(container)) return;
  const subject = () => container.firstElementChild?.dataset.of;
  const scrollers = () => [...container.querySelectorAll(".pb-table, .pb-heat")];
  const before = subject();
  const scrolls = scrollers().map((scroller) => [scroller.scrollLeft, scroller.scrollTop]);
  const buttons = () => [...container.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  const wasDrawn = drawn.has(container);
  container.innerHTML = html;
  drawn.set(container, html);
  if (subject() === before) {
    scrollers().forEach((scroller, index) => scroller.scrollTo(...(scrolls[index] ?? [0, 0])));
    buttons()[focused]?.focus({ preventScroll: true });
  } else if (wasDrawn && container.dataset.view.endsWith("-table")) {
    container.querySelector(".pb-table")?.scrollIntoView({ block: "nearest" });
  }
}

function drawViews() {
  for (const container of document.querySelectorAll("[data-view]")) {
    if (views[container.dataset.view]) fill(container, views[container.dataset.view][1]);
  }
}

function drawLines() {
  const list = inTranscript("lines");
  const lines = shownLines().filter(({ id, isWaiting }) => isWaiting || lineHtml.has(id));
  const present = new Set(lines.map(({ id }) => id));
  const items = new Map([...list.children].map((item) => [item.dataset.id, item]));
  for (const [id, item] of items) if (!present.has(id)) item.remove();
  let next = list.firstElementChild;
  for (const { id, text, isWaiting } of lines) {
    const item = items.get(id) ?? document.createElement("li");
    if (item === next) next = next.nextElementSibling;
    else list.insertBefore(item, next);
    item.dataset.id = id;
    item.ariaCurrent = id === latest.inspected;
    fill(item, isWaiting ? waitingLine(id, text) : lineHtml.get(id));
  }
}

function waitingLine(entry, text) {
  const line = document.createElement("li");
  line.innerHTML = `<time></time><p><span class="pb-said"></span> <small>(waiting for the server)</small></p>
    <span class="pb-pair"><button class="pb-button">Speak</button><button class="pb-button">Edit</button></span>`;
  line.querySelector(".pb-said").textContent = text;
  for (const button of line.querySelectorAll("button")) {
    button.dataset.do = JSON.stringify({ action: button.textContent.toLowerCase(), entry, text });
    button.ariaLabel = `${button.textContent}: ${text}`;
  }
  return line.innerHTML;
}

const canUndo = () => Boolean(latest.undo) || stored.actions.some(({ action }) => action !== "set");

function keptCaption() {
  if (!stored.isKept) return "Not kept";
  return trouble ? "Changes are not kept until the server is back" : "Kept on this computer";
}

function draw() {
  drawViews();
  drawLines();
  Object.assign(inTranscript("undo"), { disabled: !canUndo(), ariaLabel: `Undo ${latest.undo ?? ""}`.trim() });
  inTranscript("undo").title = inTranscript("undo").ariaLabel;
  setText(inTranscript("kept"), keptCaption());
  inTranscript("kept").dataset.isKept = stored.isKept && !trouble;
  const until = stored.isKept ? "" : ", if this tab stays open";
  notify("link", trouble && stored.actions.length ? `${trouble} Your changes will be made then${until}.` : trouble);
  const isAtRisk = !stored.isWhole && !stored.isKept;
  notify("room", isAtRisk ? "The browser cannot store the transcript. Download it before you reload." : "");
  drawTalk();
}

// Whether the user may be choosing among the inspector's words or sentences.
function isReading() {
  const inspector = document.getElementById("inspector");
  const list = inspector.querySelector("tbody")?.getBoundingClientRect();
  const isListInView = list && list.top < innerHeight && list.bottom > 0;
  const isUsed = inspector.matches(":hover, :focus-within") || isListInView;
  return isUsed && !talk.open ? (inspector.querySelector("[data-of]")?.dataset.of ?? "") : "";
}

// Notices that stay in view, by their cause.
const notices = Object.assign(document.createElement("div"), { id: "notices" });
element.append(notices);

function notify(cause, message) {
  const old = notices.querySelector(`[data-cause=${cause}]`);
  if ((old?.textContent ?? "") === message) return;
  old?.remove();
  if (!message) return;
  const notice = Object.assign(document.createElement("p"), { className: "pb-problem", role: "alert" });
  notice.dataset.cause = cause;
  notice.textContent = message;
  notice.onclick = () => notice.remove();
  notices.append(notice);
}

// A new problem, or a replay, must not appear out of sight.
const revealed = new WeakMap();
new MutationObserver(() => {
  for (const node of document.querySelectorAll(".pb-problem:not(#live *, #notices *), #upload-text .pb-partial")) {
    const text = node.matches(".pb-problem") ? node.textContent : "";
    if (revealed.get(node) !== text) node.scrollIntoView({ block: "nearest" });
    revealed.set(node, text);
  }
}).observe(document.body, { subtree: true, childList: true, characterData: true });
