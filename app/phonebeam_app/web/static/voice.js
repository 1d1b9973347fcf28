// Speaks sentences, and shows them large. Only voices on this device are used: the others send the text away.
const ECHO_MS = 400;
const MS_PER_CHARACTER = 250; // at the very most; some browsers never say that they have finished
const LARGE_LINES = 3;

const inTranscript = (name) => document.querySelector(`#transcript [data-part=${name}]`);
const localVoices = () => (window.speechSynthesis?.getVoices() ?? []).filter((voice) => voice.localService);

const voice = {
  chosen: load("voice", { name: "", speaks: false }),
  waiting: [],
  isSpeaking: false,

  listVoices() {
    const isEnglish = ({ lang }) => lang.startsWith("en");
    const voices = localVoices().sort((a, b) => isEnglish(b) - isEnglish(a) || b.default - a.default);
    const options = voices.map(({ name }) => new Option(name, name, false, name === this.chosen.name));
    const list = inTranscript("voices");
    const speaks = inTranscript("speaks");
    if (!list) return;
    list.replaceChildren(...(voices.length ? options : [new Option("This browser has no voice on this device")]));
    list.disabled = !voices.length;
    speaks.disabled = !voices.length;
    speaks.checked = this.chosen.speaks && voices.length > 0;
    list.onchange = () => {
      this.chosen = { name: list.value, speaks: speaks.checked };
      write("voice", this.chosen);
    };
    speaks.onchange = list.onchange;
  },

  async say(text) {
    this.waiting.push(text);
    if (this.isSpeaking) return;
    this.isSpeaking = true;
    document.body.classList.add("pb-speaking");
    await phonebeam.untilMuted();
    while (this.waiting.length) {
      await this.utter(this.waiting.shift());
      await new Promise((resolve) => setTimeout(resolve, ECHO_MS));
    }
    this.isSpeaking = false;
    document.body.classList.remove("pb-speaking");
  },

  utter(text) {
    const chosen = localVoices().find(({ name }) => name === inTranscript("voices").value);
    if (!chosen) return notify("voice", "This browser has no voice on this device, and Phonebeam uses no online one.");
    notify("voice", "");
    return new Promise((resolve) => {
      const utterance = Object.assign(new SpeechSynthesisUtterance(text), { voice: chosen, lang: chosen.lang });
      const timer = setTimeout(() => (speechSynthesis.cancel(), resolve()), 5000 + MS_PER_CHARACTER * text.length);
      utterance.onend = ({ error }) => {
        if (error && !["canceled", "interrupted"].includes(error)) notify("voice", `That was not spoken (${error}).`);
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
window.speechSynthesis?.addEventListener?.("voiceschanged", () => voice.listVoices());

const large = Object.assign(document.createElement("dialog"), { id: "large", ariaLabel: "Large text" });
large.innerHTML = `<div class="pb-large-text"><div aria-live="polite"></div><p></p></div>
  <form method="dialog"><button type="button">Turn upside down</button><button>Close</button></form>`;
large.querySelector("button").onclick = () => large.classList.toggle("pb-turned");
document.body.append(large);

function showLarge() {
  const texts = stored.lines.map((line) => line.correction ?? line.written).filter(Boolean);
  const paragraph = (textContent) => Object.assign(document.createElement("p"), { textContent });
  large.querySelector("[aria-live]").replaceChildren(...texts.slice(-LARGE_LINES).map(paragraph));
}
