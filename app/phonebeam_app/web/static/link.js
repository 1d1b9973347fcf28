// Keeps the page and the server in step, one request at a time. sync.py is the other end.
const IDLE_MS = 5000;
const BUSY_MS = 700;
const TIMEOUT_MS = 15000;
const RESTORED_CHARACTERS = 1_000_000; // in one request

let key = "";
let since = 0;
let changedControls = {};
let isAwaited = false; // something has happened since the last request began
let wake = () => {};
let isKept = false;
let mayLeave = false;
let downloaded = new Set();
const seenLines = new Set(); // a line that Undo brings back is not spoken again

window.phonebeam = {
  isRecording: false,
  untilMuted: async () => {},
  isSpeaking: () => voice.isSpeaking,
  key: () => key,
  drawViews,
  alert: (message) => notify("recording", message),

  refresh() {
    isAwaited = true;
    wake();
  },

  // Resolves to undefined if the server did not answer.
  ask(request) {
    const late = new Promise((resolve) => setTimeout(resolve, TIMEOUT_MS));
    return Promise.race([request.catch(() => undefined), late]);
  },

  act(action) {
    stored.actions.push({ ...action, number: ++stored.lastAction });
    stored.save("actions", "lastAction");
    phonebeam.refresh();
  },

  takeControls(names, values) {
    if (!key) return;
    names.forEach((name, index) => {
      if (JSON.stringify(values[index]) !== JSON.stringify(stored.panels[name])) changedControls[name] = values[index];
    });
    Object.assign(stored.panels, changedControls);
    stored.save("panels");
    phonebeam.refresh();
  },

  // The words of the sentence under way. They are kept until the server has been heard from after it ended.
  hold(record) {
    large.querySelector(".pb-large-text > p").textContent = record?.written ?? "";
    if (!record && !stored.unfinished.length) return;
    const others = stored.unfinished.filter(({ id }) => id !== record?.id).map((line) => ({ ...line, isOver: true }));
    stored.unfinished = record ? [...others, record] : others;
    stored.save("unfinished");
  },

  // Only a page that was left has its key stored, so a copy of an open tab never replaces that tab.
  arrival() {
    const earlierKey = load("key", "");
    write("key", "");
    return JSON.stringify({ earlier_key: earlierKey, panels: stored.panels });
  },

  begin(arrived) {
    key = arrived.key;
    stored.panels = arrived.panels;
    phonebeam.hold(null);
    voice.listVoices();
    keepInStep();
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
    const trouble = await exchange().catch((error) => `The page could not be drawn (${error.message}). Reload it.`);
    const waiting = stored.actions.length ? " Your changes will be made then." : "";
    notify("link", trouble && trouble + waiting);
    notify("room", stored.isWhole ? "" : "The browser cannot store the transcript. Download it before you reload.");
    if (isAwaited && !trouble) continue;
    await new Promise((resolve) => {
      wake = resolve;
      setTimeout(resolve, trouble || document.querySelector("[data-view] .pb-busy") ? BUSY_MS : IDLE_MS);
    });
  }
}

// Resolves to what went wrong, if anything.
async function exchange() {
  const marks = Object.fromEntries(Object.entries(views).map(([name, [mark]]) => [name, mark]));
  const request = { key, since, marks, controls: { ...changedControls }, actions: [...stored.actions] };
  const over = new Set(stored.unfinished.filter((line) => line.isOver).map(({ id }) => id));
  let reply = await phonebeam.ask(server.exchange({ ...request, reading: isReading() }));
  if (reply?.state === "empty") reply = await giveBack({ ...request, since: 0 });
  if (reply?.state === "refused") return reply.message;
  if (reply?.state !== "ok") return "No connection to the server. Keep this tab open: it has your text, and will resume.";

  stored.actions.splice(0, request.actions.length);
  for (const [name, value] of Object.entries(request.controls)) {
    if (changedControls[name] === value) delete changedControls[name];
  }
  take(reply);
  stored.unfinished = stored.unfinished.filter(({ id }) => !over.has(id) && !lineHtml.has(id));
  stored.save("actions", "panels", "unfinished");
  notices.dataset.key = key;
  return "";
}

async function giveBack(request) {
  const known = new Set(stored.lines.map(({ id }) => id));
  const parts = [[]];
  let size = 0;
  for (const line of [...stored.lines, ...stored.unfinished.filter(({ id }) => !known.has(id))]) {
    size += JSON.stringify(line).length;
    if (size > parts.length * RESTORED_CHARACTERS || parts.at(-1).length === 1000) parts.push([]);
    parts.at(-1).push(line);
  }
  for (const lines of parts) {
    const part = { panels: stored.panels, lines, is_last: lines === parts.at(-1), is_first_visit: stored.isFirstVisit };
    const reply = await phonebeam.ask(server.exchange({ ...request, stored: part }));
    if (reply?.state !== "empty") return reply;
  }
}

function take(reply) {
  const isFirst = since === 0;
  since = reply.revision;
  isKept = reply.is_kept;
  stored.panels.applied_hotwords = reply.hotwords;
  stored.panels.learned = reply.learned;
  if (reply.order) {
    const records = new Map(stored.lines.map((line) => [line.id, line]));
    const newest = Math.max(0, ...stored.lines.map((line) => line.created));
    for (const { record, html } of reply.lines) {
      const isNew = !isFirst && !seenLines.has(record.id) && record.created > newest;
      if (isNew && inTranscript("speaks").checked && !record.is_from_file && !record.is_cut) voice.say(record.written);
      seenLines.add(record.id);
      records.set(record.id, record);
      lineHtml.set(record.id, html);
    }
    stored.lines = reply.order.map((id) => records.get(id));
    const present = new Set(reply.order);
    for (const id of lineHtml.keys()) if (!present.has(id)) lineHtml.delete(id);
    stored.isFirstVisit = false;
    stored.save("lines");
    showLarge();
  }
  Object.assign(views, reply.views);
  drawViews();
  drawLines(reply.inspected);
  for (const container of document.querySelectorAll("[data-text-of]")) {
    container.innerHTML = reply.texts[container.dataset.textOf] ?? container.innerHTML;
  }
}

async function download({ scope, format, name = scope }) {
  const lines = stored.lines;
  const reply = await phonebeam.ask(server.download([key, scope, format]));
  notify("download", "");
  if (reply?.text !== undefined) {
    phonebeam.save(`${name}.${format}`, reply.text);
  } else if (scope === "transcript") {
    phonebeam.save("transcript.txt", lines.map((line) => `${line.correction ?? line.written}\n`).join(""));
    notify("download", "The server did not answer, so the transcript was saved from this page, as plain text.");
  } else {
    notify("download", reply?.error ?? "The server did not answer.");
  }
  setTimeout(() => notify("download", ""), 2 * IDLE_MS);
  if (scope === "transcript" && format !== "srt") downloaded = new Set(lines.map(({ id }) => id));
}

addEventListener("pagehide", () => write("key", key));
addEventListener("beforeunload", (event) => {
  const isUnsaved = !isKept && stored.lines.some((line) => !line.typed && !downloaded.has(line.id));
  if (!mayLeave && (isUnsaved || phonebeam.isRecording)) event.preventDefault();
});

// Once one of its events has failed, Gradio asks for the app's id until it gets it, and then reloads the page.
// That would end a recording, so it gets no answer for as long as anything could be lost.
const plainFetch = window.fetch;
window.fetch = async (address, details) => {
  if (!String(address).endsWith("/app_id")) return plainFetch(address, details);
  const mustWait = () => phonebeam.isRecording || !stored.isWhole || isBeingEdited(document);
  const response = await plainFetch(address, details);
  notify("reload", mustWait() ? "The connection was cut. Speech and corrections go on; the rest needs a reload." : "");
  if (mustWait()) throw new Error("Not yet.");
  mayLeave = response.ok;
  return response;
};
