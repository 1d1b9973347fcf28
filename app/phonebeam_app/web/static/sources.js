// Where live audio comes from. A source calls `take` with 16-bit samples, and `stop` resolves after the last of them.
const RATE = 16000;
const MAX_FILE_MB = 200;

const WORKLET = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([[samples]]) {
    if (samples) this.port.postMessage(samples.slice());
    return true;
  }
});`;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const toSample = (value) => Math.round(Math.max(-1, Math.min(1, value)) * 32767);
const toPcm = (samples) => Int16Array.from(samples, toSample);

async function microphoneSource({ take, stop: ended }) {
  if (!navigator.mediaDevices) throw new Error("The browser offers its microphone only on localhost or over HTTPS.");
  const processing = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const media = await navigator.mediaDevices.getUserMedia({ audio: processing }).catch((error) => {
    throw new Error(`The microphone could not be opened (${error.message}). Allow it in the browser, and try again.`);
  });
  let context = new AudioContext({ sampleRate: RATE });
  let input;
  try {
    input = context.createMediaStreamSource(media);
  } catch {
    // Some browsers do not resample a microphone. The server does it then.
    context.close();
    context = new AudioContext();
    input = context.createMediaStreamSource(media);
  }
  await context.audioWorklet.addModule(URL.createObjectURL(new Blob([WORKLET], { type: "text/javascript" })));
  const tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
  tap.port.onmessage = ({ data }) => take(phonebeam.isSpeaking() ? new Int16Array(data.length) : toPcm(data));
  input.connect(tap).connect(context.destination);
  const [track] = media.getAudioTracks();
  track.onended = () => ended("The microphone went away, so the recording ended.");
  return {
    rate: context.sampleRate,
    isDeaf: () => track.muted || context.state !== "running",
    async stop() {
      await sleep(200); // what was said before the click is still on its way
      media.getTracks().forEach((track) => track.stop());
      await context.close();
      await sleep(50);
    },
  };
}

// The server reads it, as the command line would.
async function fileSource(file) {
  if (file.size > MAX_FILE_MB * 1e6) throw new Error(`The file is larger than the limit of ${MAX_FILE_MB} MB.`);
  const uploaded = await upload(file).catch(() => undefined);
  if (!uploaded?.path) throw new Error(`${file.name} did not reach the server.`);
  return { rate: RATE, file: file.name, upload: uploaded.path, stop: async () => {} };
}

// Plays a clip aloud, and passes it on at the same pace.
async function playedSource(bytes, { take, stop: ended }) {
  const audio = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(bytes.buffer);
  const context = new AudioContext({ sampleRate: RATE });
  const player = new AudioBufferSourceNode(context, { buffer: audio });
  player.connect(context.destination);
  player.start();
  const began = performance.now();
  let done = 0;
  const timer = setInterval(() => {
    const due = Math.min(Math.floor(((performance.now() - began) * RATE) / 1000), audio.length);
    take(toPcm(audio.getChannelData(0).subarray(done, due)));
    done = due;
    if (done === audio.length) ended();
  }, 50);
  return {
    rate: RATE,
    isCut: () => done < audio.length,
    async stop() {
      clearInterval(timer);
      await context.close();
    },
  };
}
