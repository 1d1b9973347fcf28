// Sends live audio without losing any: it waits here until the server has confirmed it, and goes in order,
// one numbered request at a time.
const CHUNK_SECONDS = 3;
const MAX_WAITING_MINUTES = 10;
const PAUSE_MS = 100;
const LISTENING = "Listening. A pause ends a sentence.";

function base64(samples) {
  const bytes = new Uint8Array(samples.buffer);
  let text = "";
  for (let start = 0; start < bytes.length; start += 8192) {
    text += String.fromCharCode(...bytes.subarray(start, start + 8192));
  }
  return btoa(text);
}

const fromBase64 = (text) => Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0));
const newStream = () => ({ name: String(Math.random()), number: 0 });

class Recording {
  stream = newStream();
  chunk = null; // the one that is being sent
  unfinished = null; // the words of the sentence under way, as a line
  waiting = [];
  waitingSamples = 0;
  isStopping = false;
  hasEnded = false;
  isDiscarded = false;
  isMuted = false; // as the server last heard
  closingMessage = "";
  model = document.querySelector("#speech-model input:checked")?.value;

  get waitingSeconds() {
    return this.waitingSamples / (this.source?.rate ?? RATE);
  }

  take = (samples) => {
    this.waiting.push(samples);
    this.waitingSamples += samples.length;
    if (!this.source) return;
    part("level").value = Math.sqrt(samples.reduce((peak, value) => Math.max(peak, value), 0) / 32767);
    if (this.waitingSeconds > 60 * MAX_WAITING_MINUTES) {
      this.stop(`Recording stopped, since ${MAX_WAITING_MINUTES} minutes of audio were waiting for the server.`);
    }
  };

  stop = async (words = "") => {
    if (this.isStopping) return;
    this.isStopping = true;
    this.closingMessage = words;
    const source = await this.opening;
    await source?.stop();
    this.hasEnded = true;
  };

  // Takes up to this many seconds of the waiting audio.
  nextChunk(seconds = CHUNK_SECONDS) {
    const chunk = new Int16Array(Math.min(this.waitingSamples, seconds * this.source.rate));
    for (let filled = 0; filled < chunk.length; ) {
      const piece = this.waiting[0].subarray(0, chunk.length - filled);
      chunk.set(piece, filled);
      filled += piece.length;
      if (piece.length === this.waiting[0].length) this.waiting.shift();
      else this.waiting[0] = this.waiting[0].subarray(piece.length);
    }
    this.waitingSamples -= chunk.length;
    const isCut = Boolean(this.source.file || this.closingMessage || this.source.isCut?.());
    return { pcm: base64(chunk), last: this.hasEnded && this.waitingSamples === 0, is_cut: isCut };
  }

  // If the server stops before a sentence ends, the words that were shown become a line. Otherwise it ignores them.
  hold(line) {
    if (this.unfinished && this.unfinished.id !== line?.id) phonebeam.act({ action: "rescue", value: this.unfinished });
    this.unfinished = line;
  }

  // Stores what the server has not confirmed, or as much of it as there is room for, for the page after a reload.
  leave() {
    this.hold(null);
    if (!this.chunk) return;
    const { stream, chunk, model, source, waitingSeconds } = this;
    const { pcm } = this.nextChunk(Infinity);
    for (let length = pcm.length; ; length = (length >> 4) << 3) {
      const lostSeconds = Math.ceil(waitingSeconds * (1 - length / (pcm.length || 1)));
      const left = { stream, chunk, model, source, pcm: pcm.slice(0, length), lostSeconds };
      if (phonebeam.write("recording", left) || !length) return;
    }
  }

  // The source of a recording that `leave` stored.
  resume({ stream, chunk, model, source, pcm, lostSeconds }) {
    Object.assign(this, { stream, chunk, model, isStopping: true, hasEnded: true });
    this.take(new Int16Array(fromBase64(pcm).buffer));
    const lost = lostSeconds ? `, except for its last ${lostSeconds} s, for which the browser had no room` : "";
    this.closingMessage = `The reload ended the recording. Audio that was waiting is decoded${lost}.`;
    if (source.file) this.closingMessage = `The reload stopped ${source.file}.`;
    return source;
  }

  // For a recording that can wait. Resolves to false if the user stopped first.
  async modelIsReady() {
    while (!this.isStopping) {
      const reply = await phonebeam.ask(server.prepare(this.model));
      if (reply?.state === "refused") throw new Error(reply.message);
      if (reply?.message === "") return true;
      tell(reply?.message ?? "No connection to the server.", reply?.message ? "pb-note pb-busy" : "pb-problem");
      await sleep(3 * PAUSE_MS);
    }
    return false;
  }

  async run(open, isResumed) {
    if (!isResumed) this.model = await phonebeamSpeech.agreedModel(this.model);
    if (!this.model || this.isStopping) return;
    this.opening = open(this);
    this.source = await this.opening;
    if (!this.source) return;
    const { rate, file, upload, isServers = false } = this.source;
    const speech = { model: this.model, phonemes_only: phonebeamSpeech.isPhonemesOnly() };
    const details = { rate, upload, ...speech, servers_microphone: isServers };
    let revision = null;
    this.chunk ??= this.nextChunk();
    while (!this.isDiscarded) {
      const { stream, chunk } = this;
      const request = { key: phonebeam.key(), ...stream, ...chunk, ...details, is_muted: phonebeam.isSpeaking() };
      const reply = await phonebeam.ask(server.hear(request));
      if (reply?.state === "refused") throw new Error(reply.message);
      part("discard").hidden = reply?.state === "heard" || !this.isStopping;
      if (reply?.state === "heard") {
        this.isMuted = request.is_muted;
        this.closingMessage = reply.trouble || this.closingMessage;
        part("text").innerHTML = reply.html;
        this.hold(reply.unfinished);
        if (reply.revision !== revision) phonebeam.refresh();
        revision = reply.revision;
        if (chunk.last || reply.is_done) return;
        this.tellProgress(reply.share);
        phonebeamSpeech.noteWaiting(this, this.waitingSeconds + reply.backlog);
        if (!file && this.waitingSeconds < PAUSE_MS / 1000) await sleep(PAUSE_MS);
        stream.number += 1;
        this.chunk = this.nextChunk();
        continue;
      }
      if (reply?.state === "closed" || reply?.state === "forgotten") {
        if (stream.number && file) throw new Error(`The connection was lost for long. Decode ${file} again.`);
        if (stream.number) {
          this.closingMessage = isServers
            ? "The connection was lost for long, and the microphone was off for part of that time."
            : "The connection was lost for long. Recording went on, but check the sentence that it cut.";
        }
        if (isServers && this.hasEnded) return;
        this.stream = newStream();
        part("text").replaceChildren();
        this.hold(null);
        phonebeam.refresh();
      } else {
        this.tellWaiting(reply?.state === "loading" ? reply.message || "Starting…" : "");
      }
      await sleep(5 * PAUSE_MS);
    }
    this.closingMessage = "The waiting audio was discarded.";
  }

  tellProgress(share) {
    const { file } = this.source;
    part("progress").hidden = !file;
    if (file) part("progress").value = share;
    if (this.source.isDeaf?.() && !this.isStopping) tell("Not listening: the microphone sends no sound.", "pb-problem");
    else if (phonebeam.isSpeaking() && !file && !this.isStopping) tell("Speaking, and not listening until that ends.");
    else if (this.closingMessage) tell(this.closingMessage, "pb-problem");
    else if (this.isStopping) tell("Finishing…");
    else if (file) tell(`Decoding ${file}: ${Math.round(100 * share)}%`);
    else if (this.waitingSeconds > 3) tell(`Listening, and ${Math.round(this.waitingSeconds)} s behind.`);
    else tell(LISTENING);
  }

  // `loading` is empty if it is the connection that is waited for.
  tellWaiting(loading) {
    const kept = `${Math.round(this.waitingSeconds)} s of audio are kept here, and will be sent.`;
    let state = this.isStopping ? `Stopped: ${kept}` : `Go on: ${kept}`;
    if (this.source.file) state = "The file waits.";
    if (this.source.isServers) state = loading ? "Wait: it is not listening yet." : "";
    tell(`${loading || "No connection."} ${state}`, loading ? "pb-note pb-busy" : "pb-problem");
  }
}
