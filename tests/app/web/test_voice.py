from playwright.sync_api import expect

# Headless Chromium has no voices. These two note what they are asked to say, and end when the test lets them.
VOICES = """window.spoken = [];
window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
const voices = [{ name: "Cloud", lang: "en-US", default: true }, { name: "Own", lang: "en-GB", localService: OWN }];
Object.defineProperty(window, "speechSynthesis", { value: {
  getVoices: () => voices, cancel() { spoken.at(-1)?.onend({}); }, speak(one) { spoken.push(one); },
} });"""
SAID = "spoken.map((one) => one.voice.name + ': ' + one.text)"


def test_each_sentence_is_spoken_by_a_local_voice_which_is_not_transcribed(open_tab, app):
    tab = open_tab(script=VOICES.replace("OWN", "true"))
    tab.page.get_by_label("Speak each sentence").check()
    tab.click("Record")
    expect(tab["#live"]).to_contain_text("Speaking, and not listening")
    tab.page.wait_for_timeout(5000)  # the microphone's recording says its sentence again
    assert tab.page.evaluate(SAID) == [f"Own: {text}" for text in tab.lines.all_inner_texts()]
    expect(tab.lines).to_have_count(1)
    tab.click("Stop speaking")
    expect(tab["#live .pb-phonemes"]).not_to_be_empty()


def test_an_online_voice_is_never_used_and_the_large_view_follows(open_tab):
    tab = open_tab(script=VOICES.replace("OWN", "false"))
    tab.say("thank you")
    tab.click("Speak: Thank")
    tab.alerts("uses no online one")
    assert tab.page.evaluate(SAID) == []
    tab.type_sentence("good night")
    tab.click("Large text")
    expect(tab["#large [aria-live] p"]).to_have_text(["Thank you.", "Good night."])
    assert tab["#large [aria-live] p"].last.bounding_box()["height"] > 70
