// What the buttons from views.button do. Any action that is not listed here goes to the server.
function edit(button, { entry, text, first, end }) {
  document.querySelector(".pb-edit [type=reset]")?.click();
  const was = button.closest("[data-was]")?.dataset.was;
  const form = Object.assign(document.createElement("form"), { className: "pb-edit" });
  form.innerHTML = `<input type="text" autocomplete="off" spellcheck="false">
    <button class="pb-button">Save</button><button class="pb-button" type="reset">Cancel</button>`;
  const input = Object.assign(form.firstChild, { value: text, ariaLabel: was ? "Word" : "Corrected sentence" });
  const close = () => {
    form.remove();
    button.focus({ preventScroll: true });
    phonebeam.refresh();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    const change = was ? { action: "replace", first, end, was } : { action: "write" };
    phonebeam.act({ ...change, entry, text: input.value });
    close();
  };
  form.onreset = close;
  form.onkeydown = ({ key }) => {
    if (key === "Escape") close();
  };
  button.closest("li, .pb-head").append(form);
  input.focus();
  if (was) input.select();
}

const BUTTONS = {
  edit,
  replay() {}, // Gradio streams it; see view.js
  speak: (_, { text }) => voice.say(text),
  hush: () => voice.hush(),
  talk: openTalk,
  clear: (_, request) => phonebeam.act({ ...request, entries: shownLines().map(({ id }) => id) }),
  download: (_, request) => download(request),
  replace: (button, request) => phonebeam.act({ ...request, was: button.closest("[data-was]").dataset.was }),
  forget: (_, request) => confirm(request.question) && phonebeam.act(request),
  inspect(_, request) {
    phonebeam.act(request);
    document.getElementById("inspector").scrollIntoView({ block: "nearest" });
  },
};

document.addEventListener("click", (event) => {
  const button = event.target.closest("[data-do]");
  if (!button) return;
  const request = JSON.parse(button.dataset.do);
  // After the first half of a double click, another button may be under the pointer. Undo never moves.
  if (event.detail > 1 && request.action !== "undo") return;
  if (request.action in BUTTONS) BUTTONS[request.action](button, request);
  else phonebeam.act(request);
});

// The editor would take Tab to indent, and so trap anyone who has no mouse.
addEventListener("keydown", (event) => {
  if (event.key === "Tab" && event.target.closest(".cm-editor")) event.stopPropagation();
}, { capture: true });
