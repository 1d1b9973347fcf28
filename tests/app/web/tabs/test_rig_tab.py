import json
import time

from playwright.sync_api import expect

from phonebeam import fake_logits
from rig_tools import Rig, serving


def test_a_carer_watches_a_rig_and_edits_its_hotwords(tab, app, english, redis_server):
    frames = fake_logits("please ask Xiomara to come", english)[:, [0, *range(2, 41), 1]]
    with serving(english, redis_server.port):
        time.sleep(0.002)
        rig = Rig(redis_server.port)
        rig.ask("set_hotwords", "done_setting_hotwords", hotwords="Anaya")
        tab.show("Rig")
        tab.page.get_by_role("textbox", name="Redis").fill(f"127.0.0.1:{redis_server.port}")
        tab.page.get_by_role("button", name="Watch", exact=True).click()
        hotwords = tab.page.get_by_role("textbox", name="The rig's hotwords")
        expect(hotwords).to_have_value("Anaya\n")
        hotwords.fill("Anaya 3")
        tab.click("Send the hotwords")
        tab.alerts("line 1")
        hotwords.fill("Xiomara")
        tab.click("Send the hotwords")
        expect(tab["#rig-status"]).to_contain_text("from its next sentence")

        rig.send(frames[:40])
        expect(tab["#rig .pb-partial"]).to_contain_text("please ask")
        expect(tab["#rig svg"]).to_be_visible()
        final = rig.say(frames[40:])
        expect(tab.lines).to_have_text(["Please ask Xiomara to come."])
        expect(tab["#inspector"]).to_contain_text("Best sentences")
        expect(tab["#inspector svg"]).to_be_visible()
        assert [rig.redis.xlen(f"remote_lm_{name}") for name in ("input", "finalize", "reset")] == [2, 1, 0]
        expect(tab["#inspector"]).to_contain_text("The chance that the whole sentence is right")
        tab.click("Confirm")
        label = json.loads(
            rig.ask("correct", "output_label", sentence=final["request"], text=final["display"])["label"]
        )
        assert label["tokens"] and not label["corrected"]

        tab.reload()
        tab.show("Rig")
        expect(hotwords).to_have_value("Xiomara\n")
        rig.ask("set_hotwords", "done_setting_hotwords", hotwords="Xiomara\nJago: 2")
        hotwords.fill("Anaya")
        tab.click("Send the hotwords")
        expect(hotwords).to_have_value("Jago: 2.0\nAnaya\n")

        app.visitors.get(tab.key).profile.stop_watching()  # its thread would outlive this stand-in for a crash
        app.restart()
        expect(tab["#rig"]).to_contain_text("has begun again")
        rig.send(fake_logits("thank you", english))
        expect(tab["#rig .pb-partial"]).to_contain_text("thank")
        rig.ask("finalize", "output_final")
        rig.redis.flushall()
        expect(tab.lines).to_have_text(["Please ask Xiomara to come.", "Thank you."])

        [downloaded] = tab.download("Download the confirmed and corrected sentences as labels").splitlines()
        assert {name: json.loads(downloaded)[name] for name in label} == label

        redis_server.kill()
        tab.alerts("does not answer")
        tab.click("Stop watching")
        expect(tab["#rig"]).not_to_contain_text("Watching")
        expect(tab.lines).to_have_count(2)
