// Speaks sentences. Only voices on this device are used: the others send the text away.
const ECHO_MS = 400;
const MS_PER_CHARACTER = 250; // at the very most; some browsers never say that they have finished

const longestMs = (text) => 5000 + MS_PER_CHARACTER * text.length;
const inTranscript = (name) => document.querySelector(`#transcript [data-part=${name}]`);
const localVoices = () => (window.speechSynthesis?.getVoices() ?? []).filter((voice) => voice.localService);

const otherPages = new BroadcastChannel("phonebeam.voice"); // one of them may have the microphone
otherPages.onmessage = ({ data }) => (voice.heardUntil = Date.now() + data);

const voice = {
  waiting: [], // the first is being spoken
  isSpeaking: false,
  heardUntil: 0, // while another page speaks

  listVoices() {
    const isEnglish = ({ lang }) => lang.startsWith("en");
    const voices = localVoices().sort((a, b) => isEnglish(b) - isEnglish(a) || b.default - a.default);
    const options = voices.map(({ name }) => new Option(name, name, false, name === setting("voice")));
    const list = inTranscript("voices");
    const speaks = inTranscript("speaks");
    if (!list) return;
    list.replaceChildren(...(voices.length ? options : [new Option("This browser has no voice on this device")]));
    list.disabled = !voices.length;
    speaks.disabled = !voices.length && !setting("speaks");
    speaks.checked = Boolean(setting("speaks"));
    list.onchange = () => phonebeam.act({ action: "set", name: "voice", value: list.value });
    speaks.onchange = () => phonebeam.act({ action: "set", name: "speaks", value: speaks.checked });
  },

  // A line that is corrected, or that Undo brings back, is not spoken again.
  sayIfNew(line) {
    if (line.created <= load("spokenUntil", 0)) return;
    write("spokenUntil", line.created);
    if (setting("speaks") && !line.is_from_file && !line.is_cut && !line.is_other) this.say(line.written);
  },

  // A browser lets no page speak before its first click, so this is left to the user.
  resume() {
    const unspoken = load("unspoken", []);
    if (unspoken.length) notify("voice", `The reload came before this was spoken: ${unspoken.join(" ")}`);
    write("unspoken", []);
  },

  async say(text) {
    this.waiting.push(text);
    if (this.isSpeaking) return;
    this.isSpeaking = true;
    document.body.classList.add("pb-speaking");
    await window.phonebeamLive?.untilMuted();
    while (this.waiting.length) {
      const waiting = this.waiting;
      otherPages.postMessage(longestMs(waiting[0]));
      await this.utter(waiting[0]);
      waiting.shift();
      await new Promise((resolve) => setTimeout(resolve, ECHO_MS));
    }
    otherPages.postMessage(0);
    this.isSpeaking = false;
    document.body.classList.remove("pb-speaking");
  },

  utter(text) {
    const chosen = localVoices().find(({ name }) => name === inTranscript("voices").value);
    if (!chosen) return notify("voice", "This browser has no voice on this device, and Phonebeam uses no online one.");
    notify("voice", "");
    return new Promise((resolve) => {
      const utterance = Object.assign(new SpeechSynthesisUtterance(text), { voice: chosen, lang: chosen.lang });
      const timer = setTimeout(() => (speechSynthesis.cancel(), resolve()), longestMs(text));
      utterance.onend = ({ error }) => {
        const cause = error === "not-allowed" ? "the browser needs one click or key in this page first" : error;
        if (error && !["canceled", "interrupted"].includes(error)) notify("voice", `Not spoken (${cause}): ${text}`);
        clearTimeout(timer);
        resolve();
      };
      utterance.onerror = utterance.onend;
      speechSynthesis.speak(utterance);
    });
  },

  hush() {
    this.waiting = [];
    window.speechSynthesis?.cancel();
  },
};
addEventListener("pagehide", () => write("unspoken", voice.waiting));
window.speechSynthesis?.addEventListener?.("voiceschanged", () => voice.listVoices());
