import re

from playwright.sync_api import expect

from phonebeam import fake_logits
from phonebeam_app.web.state.entries import Entry


def test_a_word_or_a_line_is_put_right_everywhere_and_each_step_can_be_undone(tab):
    tab.say("poison is not at home too")
    tab.write("Type over Poison", "Poyser")
    expect(tab["#fake-text"]).to_have_text("Poyser is not at home too.")
    expect(tab["#inspector .pb-words li"].first).to_contain_text("yours")
    tab.click("Take two for too")
    expect(tab.lines).to_have_text(["Poyser is not at home two."])
    tab.write("Edit: Poyser", "<b>Is</b> Poyser in?")
    expect(tab["#fake-text"]).to_have_text("<b>Is</b> Poyser in?")
    tab.click("Delete: ")
    expect(tab.lines).to_have_count(0)
    tab.click("Undo delete")
    expect(tab.lines).to_have_text(["<b>Is</b> Poyser in?"])
    tab.page.get_by_role("button", name="Undo correction").click(click_count=3, delay=20)
    expect(tab.lines).to_have_text(["Poison is not at home too."])
    expect(tab["#learned table"]).to_have_count(0)
    expect(tab["#transcript"]).not_to_contain_text("corrected")
    tab.page.get_by_role("button", name="Clear the transcript").dblclick(delay=100)
    expect(tab.lines).to_have_count(0)
    tab.click("Undo clear")
    expect(tab.lines).to_have_count(1)


def test_no_words_can_be_chosen(tab):
    tab.show("Fake logits")
    tab.page.get_by_role("textbox", name="Or phonemes").fill("T")
    tab.click("Decode the phonemes")
    tab["#inspector tr"].filter(has_text="No words").get_by_role("button").click()
    expect(tab.lines).to_have_text(["No words"])
    tab.say("thank you")
    assert tab.download("Download the transcript as Text") == "Thank you.\n"
    assert tab.download("Download the transcript as SRT").count("-->") == 1


def test_the_list_stays_while_it_is_read_and_a_new_one_opens_at_its_top(tab, app, english):
    visitor = app.visitors.get(tab.key)
    table = tab["#inspector .pb-table"]

    def speak(text):
        visitor.profile.add_spoken(Entry("Spoken", english.decode(fake_logits(text, english, 2))))
        tab.page.evaluate("phonebeam.refresh()")
        expect(tab.lines.last).to_contain_text(re.compile(text[:8], re.I))

    speak("go to the sea to see two of them")
    table.scroll_into_view_if_needed()
    table.evaluate("list => list.scrollTop = 99")
    speak("we went to the sea to see two of them")
    expect(table).to_contain_text("Go to the sea")
    assert table.evaluate("list => list.scrollTop") == 99
    tab.click("Show the newest")
    expect(table).to_contain_text("We went")
    assert table.evaluate("list => list.scrollTop") == 0


def test_a_retry_replaces_its_first_try_and_the_llms_reading_is_shown(tab):
    tab.say("Where is the flour?")
    expect(tab.lines).to_have_text(["Where is the flower?"])
    tab.page.get_by_role("textbox", name="Context").fill("I am baking bread. I have the yeast and the salt.")
    tab.page.get_by_label("Rerank with the LLM").check()
    tab.click("Decode the sentence")
    expect(tab.lines).to_have_text(["Where is the flour?"])
    expect(tab["#inspector h3 + p"].first).to_have_text("I am baking bread. I have the yeast and the salt.")


def test_sentences_that_are_typed_during_a_decode_wait_their_turn(tab):
    texts = ["Could you open the window a little?", "Thank you.", "Good night."]
    for text in texts:
        tab.type_sentence(text)
    expect(tab.lines).to_have_text(texts)


def test_a_correction_teaches_this_page_alone_and_can_be_saved_and_removed(app, tab, open_tab):
    tab.say("ask kweeva now")
    expect(tab["#transcript .pb-guessed"]).to_have_count(1)
    expect(tab["#inspector .pb-words"]).to_contain_text("guessed")
    tab.write("Edit: Ask", "Ask Caoimhe now.")
    expect(tab["#learned"]).to_contain_text("K W IY V AH")
    expect(tab["#transcript .pb-guessed"]).to_have_count(0)
    app.visitors.tidy(float("inf"))
    tab.reload()
    tab.say("where is kweeva")
    expect(tab.lines.last).to_have_text("Where is Caoimhe?")
    assert "K W IY V AH" in tab.download("Save as hotwords")

    other = open_tab()
    other.say("where is kweeva")
    expect(other.lines.last).not_to_contain_text("Caoimhe")

    tab.page.get_by_role("button", name="Remove: Caoimhe", exact=True).click()
    expect(tab["#learned"]).not_to_contain_text("Caoimhe")
    tab.click("Undo removal")
    expect(tab["#learned"]).to_contain_text("ask Caoimhe")
    tab.click("Remove all")
    expect(tab["#learned table"]).to_have_count(0)
