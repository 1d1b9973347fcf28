// Sends the user's changes and takes the server's, one request at a time. sync.py is the other end.
const IDLE_MS = 2000;
const BUSY_MS = 500;
const TIMEOUT_MS = 15000;
const RESTORED_CHARACTERS = 1_000_000; // in one request
const ACTIONS_AT_ONCE = 20;
const NO_CONNECTION = "No connection to the server. This page goes on when it is back.";

let key = "";
let latest = { profile: "", revision: 0 }; // the server's last reply
let trouble = "";
let isLeaving = false;
let isAwaited = false; // something has happened since the last request began
let wake = () => {};
const waitingForStep = [];
let lastSent = stored.lastAction;
let mayLeave = false;
let downloaded = new Set();

window.phonebeam = {
  controls,
  drawViews,
  load,
  write,
  isSpeaking: () => voice.isSpeaking || Date.now() < voice.heardUntil,
  key: () => key,
  alert: (message) => notify("recording", message),

  begin(controlValues) {
    key = window.__gradio_session_hash__;
    controls.shown = controlValues;
    controls.show(stored.tabControls);
    if (load("isTalking", false)) openTalk();
    voice.resume();
    keepInStep();
  },

  refresh() {
    isAwaited = true;
    wake();
  },

  // Resolves once the server has all changes that were made before the call, and the page has its answer.
  inStep() {
    phonebeam.refresh();
    return new Promise((resolve) => waitingForStep.push(resolve));
  },

  // Resolves to undefined if the server did not answer.
  ask(request) {
    const late = new Promise((resolve) => setTimeout(resolve, TIMEOUT_MS));
    return Promise.race([request.catch(() => undefined), late]);
  },

  act(action) {
    const last = stored.actions.at(-1);
    const isUnsent = last?.page === page && last.number > lastSent;
    const problem = document.querySelector("[data-view=transcript-status] p");
    if (problem && action.action !== "rescue") action.has_seen_problems = true;
    if (isUnsent && action.action === "set" && last.name === action.name) last.value = action.value;
    else stored.actions.push({ ...action, page, number: ++stored.lastAction, time: Date.now() / 1000 });
    stored.saveActions();
    draw();
    phonebeam.refresh();
  },

  applyHotwords(text) {
    controls.changed("hotwords", text);
    phonebeam.act({ action: "hotwords" });
  },

  save(name, text) {
    const address = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href: address, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  },
};

async function keepInStep() {
  for (;;) {
    isAwaited = false;
    trouble = await exchange().catch((error) => `The page could not be drawn (${error.message}). Reload it.`);
    stored.saveActions();
    draw();
    if (!trouble && (isAwaited || stored.actions.length)) continue;
    if (!trouble) waitingForStep.splice(0).forEach((resolve) => resolve());
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, trouble || latest.rig || document.querySelector("[data-view] .pb-busy") ? BUSY_MS : IDLE_MS);
    });
  }
}

// Resolves to what went wrong, if anything.
async function exchange() {
  const request = {
    key,
    page,
    was_kept: stored.isKept,
    notes: stored.notes,
    profile: latest.profile,
    since: latest.revision,
    marks: Object.fromEntries(Object.entries(views).map(([name, [mark]]) => [name, mark])),
    actions: stored.actions.slice(0, trouble ? 1 : ACTIONS_AT_ONCE),
    reading: isReading(),
  };
  for (const action of request.actions) if (action.page === page) lastSent = Math.max(lastSent, action.number);
  let reply = await phonebeam.ask(server.exchange(request));
  if (reply?.state === "empty") reply = await giveBack(request);
  if (reply?.state !== "ok") return reply?.message ?? NO_CONNECTION;
  stored.actions.splice(0, request.actions.length);
  take(reply);
  if (reply.is_kept) await stored.adoptActions();
  return "";
}

async function giveBack(request) {
  const parts = [[]];
  let size = 0;
  for (const line of stored.lines) {
    size += JSON.stringify(line).length;
    if (size > parts.length * RESTORED_CHARACTERS || parts.at(-1).length === 1000) parts.push([]);
    parts.at(-1).push(line);
  }
  parts.push([]);
  for (const lines of parts) {
    const part = lines === parts.at(-1) ? { settings: stored.panels, is_last: true } : { lines };
    const reply = await phonebeam.ask(server.exchange({ ...request, stored: part }));
    if (reply?.state !== "empty") return reply;
  }
}

function take(reply) {
  latest = { ...reply, time: Date.now() };
  if (reply.settings) {
    stored.panels = reply.settings;
    stored.save("panels");
    voice.listVoices();
  }
  controls.show({ ...reply.controls, ...waitingSettings() });
  if (reply.order) {
    const records = new Map(stored.lines.map((line) => [line.id, line]));
    for (const { record, html, is_mine: isMine } of reply.lines) {
      records.set(record.id, record);
      lineHtml.set(record.id, html);
      if (isMine) voice.sayIfNew(record);
    }
    stored.lines = reply.order.map((id) => records.get(id));
    stored.save("lines");
  }
  stored.isKept = reply.is_kept;
  stored.notes = reply.notes;
  stored.save("isKept", "notes");
  Object.assign(views, reply.views);
  for (const container of document.querySelectorAll("[data-text-of]")) {
    container.innerHTML = reply.texts[container.dataset.textOf] ?? container.innerHTML;
  }
  notices.dataset.key = key;
}

// The transcript, with this page's changes that are still on their way.
function shownLines() {
  const lines = new Map(stored.lines.map((line) => [line.id, { ...line, text: line.correction ?? line.written }]));
  const undoable = [];
  for (const change of stored.actions) {
    if (change.action === "undo") undoable.pop();
    else if (["write", "turn", "delete", "clear"].includes(change.action)) undoable.push(change);
  }
  for (const { action, entry, entries = [entry], text } of trouble ? undoable : []) {
    if (action === "turn") lines.set(entry, { id: entry, text, is_other: true, isWaiting: true });
    else if (action !== "write") entries.forEach((id) => lines.delete(id));
    else if (lines.has(entry)) Object.assign(lines.get(entry), { text, isWaiting: true });
  }
  return [...lines.values()];
}

async function download({ scope, format, name = scope }) {
  if (!trouble) await phonebeam.ask(phonebeam.inStep());
  const lines = shownLines();
  const reply = await phonebeam.ask(server.download([key, scope, format]));
  notify("download", "");
  if (reply?.text !== undefined) {
    phonebeam.save(`${name}.${format}`, reply.text);
  } else if (scope === "transcript") {
    phonebeam.save("transcript.txt", lines.map(({ text }) => `${text}\n`).join(""));
    notify("download", "The server did not answer, so the transcript was saved from this page, as plain text.");
  } else {
    notify("download", reply?.error ?? "The server did not answer.");
  }
  setTimeout(() => notify("download", ""), TIMEOUT_MS);
  if (scope === "transcript" && format !== "srt") downloaded = new Set(lines.map(({ id }) => id));
}

const isRecording = () => Boolean(window.phonebeamLive?.recording());

addEventListener("pagehide", () => {
  isLeaving = true;
  stored.saveActions();
});
addEventListener("focus", phonebeam.refresh);
addEventListener("beforeunload", (event) => {
  const isUnsaved = !stored.isKept && stored.lines.some((line) => !line.typed && !downloaded.has(line.id));
  const isUnsent = trouble && stored.actions.length > 0;
  if (!mayLeave && (isUnsaved || isUnsent || isRecording())) event.preventDefault();
});

// Once one of its events has failed, Gradio asks for the app's id until it gets it, and then reloads the page.
// That would end a recording, so it gets no answer for as long as anything could be lost.
const plainFetch = window.fetch;
window.fetch = async (address, details) => {
  if (!String(address).endsWith("/app_id")) return plainFetch(address, details);
  const mustWait = () => isRecording() || talk.open || !stored.isWhole || isBeingEdited(document);
  const response = await plainFetch(address, details);
  notify("reload", mustWait() ? "The connection was cut. Speech and corrections go on; the rest needs a reload." : "");
  if (mustWait()) throw new Error("Not yet.");
  mayLeave = response.ok;
  return response;
};
