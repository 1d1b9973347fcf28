// Where live audio comes from. A source calls `take` with 16-bit samples, and `stop` resolves after the last of them.
const RATE = 16000;
const MOST_FILE_MB = 200;
const MOST_FILE_MINUTES = 30;

const WORKLET = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([[samples]]) {
    if (samples) this.port.postMessage(samples.slice());
    return true;
  }
});`;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const toPcm = (samples) => Int16Array.from(samples, (value) => Math.round(Math.max(-1, Math.min(1, value)) * 32767));

async function microphoneSource(take, ended) {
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
  tap.port.onmessage = ({ data }) => take(toPcm(data));
  input.connect(tap).connect(context.destination);
  media.getAudioTracks()[0].onended = () => ended("The microphone went away, so the recording ended.");
  return {
    rate: context.sampleRate,
    async stop() {
      await sleep(200); // what was said before the click is still on its way
      media.getTracks().forEach((track) => track.stop());
      await context.close();
      await sleep(50);
    },
  };
}

// Plays a recording aloud, and passes it on at the same pace. The file itself never leaves the browser.
async function fileSource(blob, take, ended) {
  if (blob.size > MOST_FILE_MB * 1e6) throw new Error(`The file is larger than the limit of ${MOST_FILE_MB} MB.`);
  const context = new AudioContext({ sampleRate: RATE });
  const audio = await context.decodeAudioData(await blob.arrayBuffer()).catch(() => null);
  if (!audio || audio.duration > 60 * MOST_FILE_MINUTES) {
    context.close();
    throw new Error(
      audio
        ? `The recording is longer than ${MOST_FILE_MINUTES} minutes. Use \`phonebeam transcribe\`.`
        : "The browser cannot read that file as audio. Try WAV, FLAC, MP3 or OGG.",
    );
  }
  const channels = Array.from({ length: audio.numberOfChannels }, (_, channel) => audio.getChannelData(channel));
  const player = new AudioBufferSourceNode(context, { buffer: audio });
  player.connect(context.destination);
  player.start();
  const began = performance.now();
  let done = 0;
  const timer = setInterval(() => {
    const due = Math.min(Math.floor(((performance.now() - began) * RATE) / 1000), audio.length);
    const mean = (_, at) => channels.reduce((sum, channel) => sum + channel[done + at], 0) / channels.length;
    take(toPcm(Float32Array.from({ length: due - done }, mean)));
    done = due;
    if (done === audio.length) {
      clearInterval(timer);
      ended();
    }
  }, 50);
  return {
    rate: RATE,
    async stop() {
      clearInterval(timer);
      await context.close();
    },
  };
}
