// Sends live audio without losing any: it waits here until the server has confirmed it, and goes in order,
// one numbered request at a time.
const CHUNK_SECONDS = 2;
const MOST_WAITING_MINUTES = 10;
const PAUSE_MS = 100;

const part = (name) => element.querySelector(`[data-part=${name}]`);
let current = null;

function tell(message, kind = "pb-note") {
  const line = part("status");
  if (line.textContent !== message) line.textContent = message;
  line.className = kind;
  line.role = kind === "pb-problem" ? "alert" : "status";
}

function showRunning(isRunning) {
  phonebeam.isRecording = isRunning;
  part("record").textContent = isRunning ? "■ Stop" : "● Record";
  for (const button of element.querySelectorAll("[data-source]")) button.disabled = isRunning;
}

function base64(samples) {
  const bytes = new Uint8Array(samples.buffer);
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(text);
}

class Recording {
  waiting = [];
  waitingSamples = 0;
  isStopping = false;
  hasEnded = false;
  closingWords = "";

  take = (samples) => {
    this.waiting.push(samples);
    this.waitingSamples += samples.length;
    part("level").value = Math.sqrt(samples.reduce((most, value) => Math.max(most, value), 0) / 32767);
    if (this.source && this.waitingSamples > 60 * MOST_WAITING_MINUTES * this.source.rate) {
      this.stop(`Recording stopped, since ${MOST_WAITING_MINUTES} minutes of audio were waiting for the server.`);
    }
  };

  stop = async (words = "") => {
    if (this.isStopping) return;
    this.isStopping = true;
    this.closingWords = words;
    await (await this.opening).stop();
    this.hasEnded = true;
  };

  nextChunk() {
    const chunk = new Int16Array(Math.min(this.waitingSamples, CHUNK_SECONDS * this.source.rate));
    for (let filled = 0; filled < chunk.length; ) {
      const piece = this.waiting[0].subarray(0, chunk.length - filled);
      chunk.set(piece, filled);
      filled += piece.length;
      if (piece.length === this.waiting[0].length) this.waiting.shift();
      else this.waiting[0] = this.waiting[0].subarray(piece.length);
    }
    this.waitingSamples -= chunk.length;
    return { pcm: base64(chunk), last: this.hasEnded && this.waitingSamples === 0 };
  }

  async run(open) {
    this.opening = open(this.take, this.stop);
    this.source = await this.opening;
    const { rate, isServers = false } = this.source;
    const begin = () => ({ name: String(Math.random()), number: 0 });
    let stream = begin();
    let sentences = null;
    let isLoading = false;
    for (let chunk = this.nextChunk(); ; ) {
      const asked = { key: phonebeam.key(), ...stream, ...chunk, rate, servers_microphone: isServers };
      const reply = await phonebeam.ask(server.hear(asked));
      const behind = `${Math.round(this.waitingSamples / rate)} s of audio are kept here`;
      if (reply?.state === "refused") throw new Error(reply.message);
      if (reply?.state === "heard") {
        part("text").innerHTML = reply.html;
        if (reply.sentences !== sentences) phonebeam.refresh();
        sentences = reply.sentences;
        this.closingWords = reply.trouble || this.closingWords;
        if (chunk.last) return;
        if (this.closingWords) tell(this.closingWords, "pb-problem");
        else if (this.waitingSamples > 3 * rate) tell(`Catching up: ${behind}.`);
        else tell(this.isStopping ? "Finishing…" : "Listening. A pause ends a sentence.");
        if (this.waitingSamples < (rate * PAUSE_MS) / 1000) await sleep(PAUSE_MS);
        stream.number += 1;
        chunk = this.nextChunk();
        continue;
      }
      if (reply?.state === "loading") {
        if (!isLoading) trigger("submit");
        isLoading = true;
        tell(`Loading the speech model. Go on: ${behind}.`);
      } else if (reply?.state === "closed" || reply?.state === "forgotten") {
        if (reply.state === "forgotten" && asked.key) phonebeam.restore();
        if (stream.number) {
          this.closingWords = isServers
            ? "The connection was lost for long, and the microphone was off for part of that time."
            : "The connection was lost for long. Recording went on, but check the sentence that it cut.";
        }
        stream = begin();
        if (reply.state === "forgotten") await sleep(1000);
        part("text").replaceChildren();
      } else {
        tell(`No connection. Go on: ${behind}, and will be sent.`, "pb-problem");
      }
      await sleep(5 * PAUSE_MS);
    }
  }
}

async function start(open) {
  if (current) return;
  phonebeam.unfinishedText = () => part("text").querySelector(".pb-partial")?.textContent.replace("…", "") ?? "";
  const recording = (current = new Recording());
  showRunning(true);
  tell("Starting…");
  try {
    await recording.run(open);
    if (recording.closingWords) tell(recording.closingWords, "pb-problem");
    else tell("Stopped.");
  } catch (error) {
    const seconds = Math.round(recording.waitingSamples / (recording.source?.rate ?? RATE));
    if (recording.source) await recording.stop();
    tell(error.message + (seconds ? ` The last ${seconds} s of audio were not decoded.` : ""), "pb-problem");
    phonebeam.refresh();
  }
  current = null;
  part("level").value = 0;
  showRunning(false);
}

const SOURCES = {
  sample: () =>
    start(async (take, ended) => {
      const reply = await phonebeam.ask(server.sample(part("clip").value));
      if (!reply?.audio) throw new Error("The server did not send the clip.");
      return fileSource(new Blob([Uint8Array.from(atob(reply.audio), (byte) => byte.charCodeAt(0))]), take, ended);
    }),
  file: () => part("file").click(),
  server: () => start(async () => ({ rate: RATE, isServers: true, stop: async () => {} })),
};

part("record").onclick = () => (current ? current.stop().catch(() => {}) : start(microphoneSource));
for (const button of element.querySelectorAll("[data-source]")) button.onclick = SOURCES[button.dataset.source];
part("file").onchange = ({ target }) => {
  const [file] = target.files;
  if (file) start((take, ended) => fileSource(file, take, ended));
  target.value = "";
};
