// The Live tab's buttons.
const part = (name) => element.querySelector(`[data-part=${name}]`);
let current = null;
let listen = () => start(microphoneSource); // with the microphone that was used last

// Stays in view on any tab and at any scroll position, for as long as the tab's own Stop does not.
const bar = Object.assign(document.createElement("div"), { id: "recording-bar", hidden: true });
bar.innerHTML = `<span></span><button type="button">■ Stop</button>`;
document.body.append(bar);
let isStopInView = true;
new IntersectionObserver((changes) => {
  isStopInView = changes.at(-1).isIntersecting;
  if (isStopInView) window.phonebeam?.alert("");
  showRunning();
}).observe(part("record"));

function tell(message, kind = "pb-note") {
  const line = part("status");
  if (line.textContent !== message) {
    line.textContent = message;
    bar.firstChild.textContent = message;
  }
  line.className = kind;
  line.role = kind === "pb-problem" ? "alert" : "status";
}

function showRunning() {
  bar.hidden = !current || isStopInView;
  part("record").textContent = current ? "■ Stop" : "● Record";
  for (const button of element.querySelectorAll("[data-source]")) button.disabled = Boolean(current);
}

async function start(open, isResumed = false) {
  if (current) return;
  const recording = new Recording();
  current = recording;
  showRunning();
  tell("Starting…");
  phonebeam.alert("");
  try {
    await recording.run(open, isResumed);
    if (recording.closingMessage) tell(recording.closingMessage, "pb-problem");
    else if (recording.source?.file && !recording.isStopping) tell(`Decoded ${recording.source.file}.`);
    else tell("Stopped.");
  } catch (error) {
    const seconds = Math.round(recording.waitingSeconds);
    if (recording.source) await recording.stop();
    tell(error.message + (seconds ? ` The last ${seconds} s of audio were not decoded.` : ""), "pb-problem");
    if (!isStopInView) phonebeam.alert(part("status").textContent);
  }
  current = null;
  recording.hold(null);
  phonebeam.refresh();
  part("level").value = 0;
  part("progress").hidden = true;
  part("discard").hidden = true;
  showRunning();
}

const SOURCES = {
  sample: () =>
    start(async (recording) => {
      if (!(await recording.modelIsReady())) return null;
      const reply = await phonebeam.ask(server.sample(part("clip").value));
      if (!reply?.audio) throw new Error("The server did not send the clip.");
      return playedSource(fromBase64(reply.audio), recording);
    }),
  file: () => part("file").click(),
  server() {
    listen = SOURCES.server;
    start(async (recording) => {
      return (await recording.modelIsReady()) ? { rate: RATE, isServers: true, stop: async () => {} } : null;
    });
  },
};

const stop = () => current?.stop().catch(() => {});

// For the view to talk with, and the voice.
window.phonebeamLive = {
  recording: () => current,
  toggle: () => (current ? stop() : listen()),
  text: () => current?.unfinished?.written ?? "",
  level: () => part("level").value,

  state() {
    const { textContent, role } = part("status");
    if (role === "alert") return ["problem", current ? textContent : `Not listening. ${textContent}`];
    return textContent === LISTENING ? ["on", "Listening"] : ["waiting", textContent];
  },

  // The server's microphone is muted by the server, which must have heard of it before the page speaks.
  async untilMuted() {
    for (let tries = 30; tries && current?.source?.isServers && !current.isMuted; tries--) await sleep(PAUSE_MS);
  },
};

addEventListener("pagehide", () => current?.leave());
(async () => {
  while (!window.phonebeam?.key()) await sleep(20);
  const left = phonebeam.load("recording", null);
  phonebeam.write("recording", null);
  if (left) start(async (recording) => recording.resume(left), true);
})();

bar.lastChild.onclick = stop;
part("record").onclick = () => {
  if (!current) listen = () => start(microphoneSource);
  phonebeamLive.toggle();
};
part("discard").onclick = () => current && (current.isDiscarded = true);
for (const button of element.querySelectorAll("[data-source]")) button.onclick = SOURCES[button.dataset.source];
part("file").onchange = ({ target }) => {
  const [file] = target.files;
  if (file) start(async (recording) => ((await recording.modelIsReady()) ? fileSource(file) : null));
  target.value = "";
};
