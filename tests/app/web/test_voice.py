from playwright.sync_api import expect

from voices import SAID, VOICES


def test_each_sentence_is_spoken_by_a_local_voice_which_is_not_transcribed(open_tab, app):
    tab = open_tab(script=VOICES.replace("OWN", "true"))
    tab.page.get_by_label("Speak each sentence").check()
    tab.click("Record")
    expect(tab["#live"]).to_contain_text("Speaking, and not listening")
    tab.page.wait_for_timeout(5000)  # the microphone's recording says its sentence again
    # On a slow machine, its first words can come before the voice starts.
    first, *later = tab.lines.all_inner_texts()
    assert tab.page.evaluate(SAID) == [f"Own: {first}"] and first not in later
    tab.click("Stop speaking")
    expect(tab["#live .pb-phonemes"]).not_to_be_empty()


def test_an_online_voice_is_never_used(open_tab):
    tab = open_tab(script=VOICES.replace("OWN", "false"))
    tab.say("thank you")
    tab.click("Speak: Thank")
    tab.alerts("uses no online one")
    assert tab.page.evaluate(SAID) == []
