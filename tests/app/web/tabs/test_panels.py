import re

from playwright.sync_api import expect


def test_typed_hotwords_count_and_outlast_every_load(tab, tmp_path):
    tab["#hotwords .cm-content"].click()
    tab.page.keyboard.type("- Jago  # a friend")
    for name, text in (("a.csv", "word,boost\nAnaya,2\njago,9"), ("b.json", '["Apollo 13"]')):
        (tmp_path / name).write_text(text)
        tab.upload("Load", tmp_path / name)
        expect(tab["#hotwords table"]).to_contain_text("Anaya" if name == "a.csv" else "Apollo 13")
    assert tab.download("Download") == '- Jago: 9.0  # a friend\n- Anaya: 2.0\n- "Apollo 13"\n'
    tab.open_panel("Search settings")
    tab.page.get_by_label("number input for Hotword bonus").fill("8")
    expect(tab["#hotwords td:nth-child(2)"]).to_have_text(["9", "2", "8"])
    tab.click("Undo hotword file")
    expect(tab["#hotwords td:nth-child(1)"]).to_have_text(["Jago", "Anaya"])


def test_a_saved_config_brings_everything_to_a_new_visit(open_tab, app, tmp_path):
    first = open_tab()
    first.set_hotwords("Caoimhe: {pronunciation: K IY V AH}")
    first.say("Please ask Caoimhe.")
    expect(first.lines).to_have_text(["Please ask Caoimhe."])
    first.open_panel("Search settings")
    first.page.get_by_label("wfst-t15").check()
    first.page.get_by_role("textbox", name="Context").fill("We bake.")
    first.page.get_by_label("number input for Word score").fill("0.25")
    (tmp_path / "saved.yaml").write_text(first.download("Save config"))
    second = open_tab()
    second.page.get_by_label("Rerank with the LLM").check()
    second.open_panel("Search settings")
    second.upload("Load config", tmp_path / "saved.yaml")
    expect(second["#config-status"]).to_have_text("Loaded.")
    expect(second.page.get_by_label("Rerank with the LLM")).not_to_be_checked()
    expect(second.page.get_by_label("number input for Beam size")).to_have_value("7000")
    for tab in (first, second):
        tab.settle()
        visitor = app.visitors.get(tab.key)
        assert visitor.choices == {"preset": "wfst-t15", "word_score": 0.25}
        assert (visitor.context, visitor.hotwords[0].pronunciations) == ("We bake.", ("K IY V AH",))
    second.click("Undo config")
    expect(second.page.get_by_label("Rerank with the LLM")).to_be_checked()
    expect(second.page.get_by_label("wfst-t15")).not_to_be_checked()


def test_a_number_can_be_typed_and_a_mistake_shows_beside_its_box_until_it_is_mended(tab, app):
    tab.open_panel("Search settings")
    box = tab.page.get_by_label("number input for Blank penalty")
    box.clear()
    box.press_sequentially("0.5", delay=200)
    tab.page.get_by_label("Other options").fill("temprature: 2")
    expect(tab["#options-status [role=alert]"]).to_be_in_viewport()
    tab.page.get_by_label("Other options").fill("temperature: 2")
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    assert app.visitors.get(tab.key).decoder.options.blank_penalty == 0.5


def test_the_values_in_use_follow_the_controls_and_name_their_source(tab):
    tab.open_panel("Search settings")
    beam = tab["#option-values tr"].filter(has_text=re.compile("^beam_size")).locator("td")
    expect(beam.first).to_be_hidden()
    tab.click("Values in use")
    expect(beam).to_have_text(["beam_size", "150", "default"])
    tab.page.get_by_label("Rerank with the LLM").check()
    expect(beam).to_have_text(["beam_size", "800", "LLM"])
    box = tab.page.get_by_label("number input for Beam size")
    expect(box).to_have_value("800")
    box.fill("150")
    expect(beam).to_have_text(["beam_size", "150", "given"])
    tab.click("Reset")
    expect(box).to_have_value("800")
    expect(beam).to_have_text(["beam_size", "800", "LLM"])


def test_on_a_dark_phone_all_can_be_read_and_reached(open_tab, app):
    tab = open_tab(f"{app.address}?__theme=dark")
    tab.page.set_viewport_size({"width": 375, "height": 700})
    tab.set_hotwords("Anaya: {bonus: 3}  # a friend")
    tab.say("go to the sea")
    colours = tab["#hotwords .cm-line span"].evaluate_all("all => all.map((one) => getComputedStyle(one).color)")
    assert colours and min(int(part) for colour in colours for part in re.findall(r"\d+", colour)) > 200
    choose = tab.page.get_by_role("button", name="Choose").first.bounding_box()
    assert "gradient" in tab["#inspector .pb-table"].evaluate("table => getComputedStyle(table).backgroundImage")
    assert choose["x"] + choose["width"] < 300
    assert (
        tab["#transcript"].bounding_box()["y"]
        < tab["#hotwords"].bounding_box()["y"]
        < tab["#inspector"].bounding_box()["y"]
    )
