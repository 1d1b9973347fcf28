// Where live audio comes from. A source calls `take` with 16-bit samples, and `stop` resolves after the last of them.
const RATE = 16000;
const MAX_FILE_MB = 200;
const MAX_FILE_MINUTES = 30;
const MAX_CHANNELS = 8;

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

// The file itself never leaves the browser.
async function decoded(blob) {
  if (blob.size > MAX_FILE_MB * 1e6) throw new Error(`The file is larger than the limit of ${MAX_FILE_MB} MB.`);
  const audio = await new OfflineAudioContext(1, 1, RATE).decodeAudioData(await blob.arrayBuffer()).catch(() => {
    throw new Error("The browser cannot read that file as audio. Try WAV, FLAC, MP3 or OGG.");
  });
  if (audio.duration > 60 * MAX_FILE_MINUTES || audio.numberOfChannels > MAX_CHANNELS) {
    const limits = `${MAX_FILE_MINUTES} minutes or ${MAX_CHANNELS} channels`;
    throw new Error(`The recording has more than ${limits}. Use \`phonebeam transcribe\`.`);
  }
  return audio;
}

// All of it at once, and with its channels apart, since averaging them can cancel the speech.
async function fileSource(file, { take }) {
  const audio = await decoded(file);
  const channels = audio.numberOfChannels;
  const samples = new Int16Array(audio.length * channels);
  for (let channel = 0; channel < channels; channel++) {
    audio.getChannelData(channel).forEach((value, index) => (samples[index * channels + channel] = toSample(value)));
  }
  take(samples);
  return { rate: RATE, channels, file: file.name.slice(0, 200), stop: async () => {} };
}

// Plays a clip aloud, and passes it on at the same pace.
async function playedSource(blob, { take, stop: ended }) {
  const audio = await decoded(blob);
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
    async stop() {
      clearInterval(timer);
      await context.close();
    },
  };
}
