// The view to talk with: one sentence that fills the screen, and large targets to put it right.
const DWELL_TIMES = [0, 0.5, 0.8, 1, 1.5, 2, 3];
const KEYS = {
  abc: "abcdefghijklmnopqrstuvwxyz'.?",
  ABC: "ABCDEFGHIJKLMNOPQRSTUVWXYZ'.?",
  "0-9": "1234567890,!:;-/$£€%&@()+=\".?",
};
const LATE_MS = 5000; // with no reply for this long, the view no longer claims to be listening
const FONT_PIXELS = { least: 12, most: 96 };

const talk = Object.assign(document.createElement("dialog"), { id: "talk", ariaLabel: "Talk" });
talk.innerHTML = `<header>
    <p data-part="status" role="status"></p><meter data-part="level" aria-label="Input level"></meter>
    <nav data-part="bar"></nav>
  </header>
  <div data-part="problems"></div>
  <main>
    <div data-part="around"></div>
    <div data-part="sentence"><div data-part="words" aria-live="polite"></div><p data-part="partial"></p></div>
  </main>
  <input data-part="typed" type="text" autocomplete="off" spellcheck="false" inputmode="none" hidden>
  <nav data-part="targets"></nav>`;
document.body.append(talk);
const inTalk = (name) => talk.querySelector(`[data-part=${name}]`);

let pinned = null; // an earlier line that the user went to, and the newest line at that time
let lastPressed = null;
let step = null; // what the user is choosing. Its line stays, even if another sentence ends meanwhile.

function openTalk() {
  talk.showModal();
  write("isTalking", true);
  inTalk("problems").append(notices);
  go(null);
}

talk.onclose = () => {
  write("isTalking", false);
  notify("talk", "");
  element.append(notices);
};

talk.onkeydown = (event) => {
  const direction = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
  const isTyping = event.target === inTalk("typed");
  if (event.key === "Escape" && step) go(null);
  else if (event.key === "Enter" && isTyping) finishTyping();
  else if (direction && !isTyping) {
    const all = [...talk.querySelectorAll(".pb-target:enabled")];
    all.at((all.indexOf(document.activeElement) + direction) % all.length).focus();
  } else return;
  event.preventDefault();
};

function go(next) {
  step = next;
  drawTalk();
}

function change(action) {
  step = null;
  phonebeam.act(action);
}

// Targets that have not changed stay on the page, or else a press or a rest that is under way would be lost.
function showTargets(name, targets) {
  const container = inTalk(name);
  const old = [...container.children];
  const hadFocus = container.contains(document.activeElement);
  const buttons = targets.map(({ caption, press, kind = "", isOn = null, alwaysDwells }, index) => {
    const isSame = old[index]?.textContent === caption;
    const button = isSame ? old[index] : Object.assign(document.createElement("button"), { textContent: caption });
    button.className = `pb-target ${kind} ${button === dwell.target ? "pb-resting" : ""}`;
    button.toggleAttribute("data-always-dwells", Boolean(alwaysDwells));
    if (!isSame && old[index]) old[index].replaceWith(button);
    else if (!isSame) container.append(button);
    button.onclick = ({ detail }) => {
      // After the first half of a double click, another target may be under the pointer.
      if (detail > 1 && button !== lastPressed) return;
      lastPressed = button;
      press();
    };
    return Object.assign(button, { disabled: !press, ariaPressed: isOn });
  });
  old.slice(targets.length).forEach((button) => button.remove());
  if (hadFocus && !container.contains(document.activeElement)) buttons.find(({ disabled }) => !disabled)?.focus();
}

async function choose(line, kind, index = 0) {
  const asked = { line, kind, index, choices: null };
  go(asked);
  if (document.activeElement.matches(":focus-visible")) inTalk("targets").querySelector(":enabled").focus();
  const reply = await server.suggest({ key, entry: line.id, was: line.text, kind, index }).catch(() => undefined);
  asked.choices = reply?.choices ?? [];
  asked.problem = reply ? reply.error : "No connection";
  drawTalk();
}

function type(label, text, finish) {
  Object.assign(inTalk("typed"), { value: text, placeholder: label, ariaLabel: label });
  go({ line: step?.line, index: step?.index, kind: "typing", finish, keys: 0 });
  inTalk("typed").focus();
  inTalk("typed").select();
}

function finishTyping() {
  const text = inTalk("typed").value.trim();
  if (text) step.finish(text);
  else go(null);
}

function keyboard() {
  const input = inTalk("typed");
  const put = (text, back) => () => {
    const { selectionStart: start, selectionEnd: end } = input;
    input.setRangeText(text, Math.max(start - (start === end ? back : 0), 0), end, "end");
    input.focus();
  };
  const names = Object.keys(KEYS);
  const next = (step.keys + 1) % names.length;
  return [
    ...[...KEYS[names[step.keys]]].map((letter) => ({ caption: letter, press: put(letter, 0) })),
    { caption: "⌫", press: put("", 1) },
    { caption: "Cancel", press: () => go(null), kind: "pb-wide-key" },
    { caption: names[next], press: () => go({ ...step, keys: next }), kind: "pb-wide-key" },
    { caption: "Space", press: put(" ", 0), kind: "pb-wide-key" },
    { caption: "Done", press: finishTyping, kind: "pb-wide-key pb-main" },
  ];
}

// The choices fill a fixed number of cells, so that the targets after them never move.
function choiceTargets(cells) {
  const { line, choices, problem } = step;
  const targets = (choices ?? []).map(([caption, text]) => {
    return { caption, kind: "pb-choice", press: () => change({ action: "write", entry: line.id, text }) };
  });
  if (!targets.length) targets.push({ caption: problem ?? (choices ? "No suggestions" : "Looking…"), kind: "pb-empty" });
  return Array.from({ length: cells }, (_, index) => targets[index] ?? { caption: "", kind: "pb-empty" });
}

function stepTargets() {
  const { line, kind, index } = step;
  const back = { caption: "Back", press: () => go(null), alwaysDwells: kind === "dwell" };
  const replace = (end) => (text) => {
    change({ action: "replace", entry: line.id, was: line.text, first: index, end, text });
  };
  if (kind === "typing") return keyboard();
  if (kind === "sentence") return [...choiceTargets(4), back];
  if (kind === "dwell") {
    const time = (value) => ({
      caption: value ? `${value} s` : "Off",
      press: () => change({ action: "set", name: "dwell", value }),
      isOn: value === (setting("dwell") ?? 0),
      alwaysDwells: true,
    });
    return [...DWELL_TIMES.map(time), back];
  }
  if (kind === "gap") {
    const typed = { caption: "Type it", press: () => type("The missing word", "", replace(index)) };
    return [...choiceTargets(6), typed, back];
  }
  const word = line.text.split(/\s+/)[index].replace(/[.?!,;:]+$/, "");
  return [
    ...choiceTargets(6),
    { caption: "Delete word", press: () => replace(index + 1)("") },
    { caption: "Insert before", press: () => choose(line, "gap", index) },
    { caption: "Insert after", press: () => choose(line, "gap", index + 1) },
    { caption: "Type it", press: () => type("The right word", word, replace(index + 1)) },
    back,
  ];
}

function lineTargets(line) {
  const own = line && !line.is_other;
  const confirm = () => line.is_confirmed || change({ action: "confirm", entry: line.id, was: line.text });
  const speak = { caption: "Speak", press: line && (() => voice.say(line.text)) };
  const addTurn = (text) => change({ action: "turn", entry: newId(), text });
  return [
    { caption: "That's right", press: own && confirm, kind: "pb-main", isOn: Boolean(line?.is_confirmed) },
    voice.isSpeaking ? { caption: "Stop speaking", press: () => voice.hush() } : speak,
    { caption: "Another sentence", press: own && (() => choose(line, "sentence")) },
    { caption: "Undo", press: canUndo() && (() => change({ action: "undo" })) },
    { caption: "Delete sentence", press: line && (() => change({ action: "delete", entry: line.id })) },
    { caption: "Their turn", press: () => type("What the other person said", "", addTurn) },
  ];
}

// Whether speech is heard now, as a kind and a message.
function listeningState() {
  const microphone = window.phonebeamLive?.state();
  const { rig } = latest;
  if (trouble || Date.now() - latest.time > LATE_MS) {
    let waiting = isRecording() ? "Your speech waits in this page." : "Not listening.";
    if (stored.actions.length) waiting += " Your changes wait.";
    return ["problem", `No connection to the server. ${waiting}`];
  }
  if (rig?.trouble) return ["problem", `Not listening. ${rig.trouble}`];
  if (isRecording() || (microphone?.[0] === "problem" && !rig)) return microphone;
  if (rig && !rig.is_paused) return ["on", "Listening to the rig"];
  if (latest.is_heard_elsewhere) return ["on", "Listening in another page"];
  return ["off", "Not listening"];
}

function listenTarget() {
  const isOn = isRecording() || (latest.rig && !latest.rig.is_paused);
  const press = () => {
    if (latest.rig) phonebeam.act({ action: "pause", value: Boolean(isOn) });
    if (isRecording() || !latest.rig) phonebeamLive.toggle();
  };
  return { caption: isOn ? "Pause" : "Listen", press, kind: isOn ? "" : "pb-main" };
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

let fitted = "";
function fitSentence() {
  const box = inTalk("sentence");
  const subject = [box.textContent, box.clientWidth, box.clientHeight].join();
  if (subject === fitted) return;
  fitted = subject;
  for (let size = FONT_PIXELS.most; size >= FONT_PIXELS.least; size *= 0.93) {
    box.style.fontSize = `${size}px`;
    if (box.scrollHeight <= box.clientHeight && box.scrollWidth <= box.clientWidth) break;
  }
}

function drawTalk() {
  if (!talk.open) return;
  const lines = shownLines().filter(({ text }) => text);
  const newest = lines.at(-1);
  if (pinned && pinned.newest !== newest?.id) pinned = null;
  if (step?.line && !lines.some(({ id, text }) => id === step.line.id && text === step.line.text)) step = null;
  const line = lines.find(({ id }) => id === (step?.line ?? pinned)?.id) ?? newest;
  if (step?.line) pinned = { id: line.id, newest: newest.id };
  const visit = (other) => () => {
    pinned = { id: other.id, newest: newest.id };
    go(null);
  };
  const earlier = lines[lines.indexOf(line) - 1];
  const around = [];
  if (earlier) around.push({ caption: `${earlier.is_other ? "They said: " : ""}${earlier.text}`, press: visit(earlier) });
  if (line !== newest) around.push({ caption: "Show the newest", press: visit(newest), kind: "pb-newest" });
  showTargets("around", around);
  const wordTarget = (caption, index) => ({
    caption,
    press: () => choose(line, "word", index),
    isOn: step?.index === index && step.kind !== "gap" && step.kind !== "sentence",
    kind: step?.kind === "gap" ? { [step.index - 1]: "pb-before-gap", [step.index]: "pb-after-gap" }[index] : "",
  });
  showTargets("words", line?.text.split(/\s+/).map(wordTarget) ?? []);
  inTalk("words").dataset.note = line?.is_other ? "They said" : line?.is_cut ? "Cut off" : "";
  setText(inTalk("partial"), window.phonebeamLive?.text() || (latest.rig?.is_paused ? "" : latest.rig?.text) || "");

  const [kind, message] = listeningState();
  setText(inTalk("status"), message);
  Object.assign(inTalk("status").dataset, { kind, kept: keptCaption() });
  Object.assign(inTalk("level"), { value: window.phonebeamLive?.level() ?? 0, hidden: !isRecording() });
  const problems = document.querySelectorAll("#transcript [data-view$=-status] .pb-problem");
  notify("talk", [...problems].map(({ textContent }) => textContent).join(" "));
  const seconds = setting("dwell");
  showTargets("bar", [
    listenTarget(),
    { caption: `Dwell ${seconds ? `${seconds} s` : "off"}`, press: () => go({ kind: "dwell" }), alwaysDwells: true },
    { caption: "Flip", press: () => talk.classList.toggle("pb-turned") },
    { caption: "Close", press: () => talk.close() },
  ]);
  inTalk("typed").hidden = step?.kind !== "typing";
  inTalk("targets").dataset.step = step?.kind ?? "";
  showTargets("targets", step ? stepTargets() : lineTargets(line));
  if (!talk.contains(document.activeElement)) inTalk("targets").querySelector(":enabled").focus();
  fitSentence();
}

setInterval(drawTalk, 200);
