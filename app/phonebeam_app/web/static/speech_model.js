// Asks before a speech model is downloaded, and suggests the light one if the server cannot keep up.
const LIGHT = "light";
const BEHIND_SECONDS = 8; // more than the longest sentence's second reading takes on a computer that keeps up

const advice = element.querySelector("[data-view]");
const radio = (model) => document.querySelector(`#speech-model input[value=${model}]`);
const leastWaiting = new WeakMap(); // by recording
let downloads = null;

function make(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

const button = (text, onclick) => make("button", text, { type: "button", className: "pb-button", onclick });

// Resolves to the model that the user agrees to, or to "".
function ask(wanted) {
  const { sizes, missing } = downloads;
  const dialog = make("dialog", "", { className: "prose", id: "download-question", ariaLabel: "Download a speech model?" });
  dialog.style.cssText = `margin: auto; padding: 1.25rem; max-width: min(34rem, 92vw); border-radius: 0.5rem;
    border: 1px solid var(--border-color-primary); background: var(--background-fill-primary)`;
  const choices = make("div", "", { className: "pb-controls" });
  for (const model of new Set([wanted, LIGHT])) {
    const text = missing.includes(model) ? `Download the ${model} model (${sizes[model]})` : `Use the ${model} model`;
    choices.append(button(text, () => dialog.close(model)));
  }
  choices.append(button("Cancel", () => dialog.close("")));
  const other = wanted === LIGHT ? "" : " The light model is smaller, and makes far more errors.";
  const question = `The ${wanted} speech model needs a download of ${sizes[wanted]}, which happens once.${other}`;
  dialog.append(make("p", question), choices);
  (document.querySelector(".gradio-container .contain") ?? document.body).append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue);
    };
  });
}

async function refresh() {
  downloads = (await phonebeam.ask(server.downloads(null))) ?? downloads;
}

window.phonebeamSpeech = {
  isPhonemesOnly: () => Boolean(document.querySelector("#phonemes-only input")?.checked),

  // Resolves to the model to record with, or to "" if the user wants no download.
  async agreedModel(wanted) {
    advice.replaceChildren();
    if (!downloads || downloads.missing.includes(wanted)) await refresh();
    if (!downloads) throw new Error("No connection to the server.");
    if (!downloads.missing.includes(wanted)) return wanted;
    const model = await ask(wanted);
    if (model) radio(model).click();
    return model;
  },

  // Audio that piled up while the model loaded is no sign of a slow computer, so only growth counts.
  noteWaiting(recording, seconds) {
    const least = Math.min(leastWaiting.get(recording) ?? Infinity, seconds);
    leastWaiting.set(recording, least);
    if (recording.model === LIGHT || seconds - least < BEHIND_SECONDS || advice.firstChild || radio(LIGHT).checked) return;
    const text = "The computer is falling behind. No audio is lost, but the light model would be quicker. ";
    const warning = make("p", text, { className: "pb-warning" });
    const choose = () => {
      radio(LIGHT).click();
      warning.textContent = "The next recording will use the light model.";
    };
    warning.append(button("Use the light model", choose));
    advice.append(warning);
  },
};

// Known ahead, so that Record never waits for the answer.
(async () => {
  while (!window.phonebeam?.key()) await new Promise((resolve) => setTimeout(resolve, 50));
  await refresh();
})();
