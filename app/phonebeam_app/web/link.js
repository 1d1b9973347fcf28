// Keeps the page and the server in step. If the server forgets this visitor, the page gives its transcript back.
const PING_MS = 5000;
const TIMEOUT_MS = 15000;

const lines = () => [...document.querySelectorAll("#transcript [data-saved]")];
let downloadedLines = 0;

function say(message) {
  const notice = Object.assign(document.createElement("p"), { className: "pb-problem", role: "alert" });
  notice.textContent = message;
  element.replaceChildren(...(message ? [notice] : []));
}

window.phonebeam = {
  unfinishedText: () => "",
  isRecording: false,
  key: () => document.querySelector("#transcript [data-key]")?.dataset.key,
  refresh: () => trigger("change"),

  // Resolves to undefined if the server did not answer.
  async ask(request) {
    const late = new Promise((resolve) => setTimeout(resolve, TIMEOUT_MS));
    return Promise.race([request.catch(() => undefined), late]);
  },

  restore() {
    const saved = lines().map((line) => JSON.parse(line.dataset.saved));
    trigger("submit", { action: "restore", saved: [...saved, [phonebeam.unfinishedText(), null, null]] });
  },

  save(name, text) {
    const address = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href: address, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(address), 60000);
  },

  async download(scope, format) {
    const reply = await phonebeam.ask(server.download([phonebeam.key(), scope, format]));
    if (reply?.text !== undefined) {
      phonebeam.save(`${scope}.${format}`, reply.text);
    } else if (scope === "transcript") {
      phonebeam.save("transcript.txt", lines().map((line) => `${JSON.parse(line.dataset.saved)[0]}\n`).join(""));
      say("The server did not answer, so the transcript was saved from this page, as plain text.");
    } else {
      say(reply?.error ?? "The server did not answer.");
    }
    if (scope === "transcript") downloadedLines = lines().length;
  },
};

let wasOffline = false;
async function ping() {
  if (phonebeam.key()) {
    const reply = await phonebeam.ask(server.ping(phonebeam.key()));
    const isOffline = reply?.known === undefined;
    if (isOffline) say("No connection to the server. Keep this page open: it holds your transcript, and will resume.");
    else if (!reply.known) phonebeam.restore();
    else if (wasOffline) phonebeam.refresh();
    if (wasOffline && !isOffline) say("");
    wasOffline = isOffline;
  }
  setTimeout(ping, wasOffline ? PING_MS / 5 : PING_MS);
}
ping();

addEventListener("beforeunload", (event) => {
  const unsaved = lines().slice(downloadedLines).some((line) => line.dataset.source !== "Typed");
  if (unsaved || phonebeam.isRecording) event.preventDefault();
});

// The editor would take Tab to indent, and so trap anyone who has no mouse.
addEventListener("keydown", (event) => {
  if (event.key === "Tab" && event.target.closest(".cm-editor")) event.stopPropagation();
}, { capture: true });
