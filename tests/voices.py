"""Stand-in voices for the browser."""

# Headless Chromium has no voices. These two note what they are asked to say, and end when the test lets them.
VOICES = """window.spoken = [];
window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
const voices = [{ name: "Cloud", lang: "en-US", default: true }, { name: "Own", lang: "en-GB", localService: OWN }];
Object.defineProperty(window, "speechSynthesis", { value: {
  getVoices: () => voices, cancel() { spoken.at(-1)?.onend({}); }, speak(one) { spoken.push(one); },
} });"""
SAID = "spoken.map((one) => one.voice.name + ': ' + one.text)"
