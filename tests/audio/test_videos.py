"""A video's sound is read from its default track, at the times that a player would give it."""

import socket

import av
import numpy as np
import pytest

from phonebeam import AudioFileError
from phonebeam.audio import AudioFile

RATE = 48_000
CODECS = {
    "mkv": ("mpeg2video", "flac"),
    "mp4": ("mpeg4", "aac"),
    "mov": ("mpeg4", "alac"),
    "ts": ("mpeg2video", "mp2"),
    "m2ts": ("mpeg2video", "ac3"),
    "mpg": ("mpeg2video", "mp2"),
    "flv": ("flv", "aac"),
    "wmv": ("wmv2", "wmav2"),
    "nut": ("mpeg4", "mp2"),
    "webm": ("libvpx", "libopus"),
    "mxf": ("mpeg2video", "pcm_s16le"),
    "avi": ("mpeg4", "pcm_s16le"),
}
# Three seconds with a beep at 0.5 s and one at 2.5 s.
TIMES = np.arange(3 * RATE) / RATE
BEEPS = (0.5 * np.sin(2 * np.pi * 440 * TIMES) * (np.abs(TIMES % 2 - 0.6) < 0.1)).astype(np.float32)


def video(path, tracks=(BEEPS,), picture_seconds=3, delay=lambda time: 0, origin=0, marks=()):
    """`delay` moves the sound against the picture, and `origin` moves both."""
    picture_codec, sound_codec = CODECS[path.suffix[1:]]
    short_clusters = {"cluster_time_limit": "200"} if path.suffix == ".mkv" else {}
    with av.open(str(path), "w", options=short_clusters) as file:
        picture = None
        if picture_seconds:
            picture = file.add_stream(picture_codec, 25, width=32, height=32)
        options = {"aac_coder": "fast"} if sound_codec == "aac" else {}
        sounds = [file.add_stream(sound_codec, RATE, dict(options), layout="mono", bit_rate=96_000) for _ in tracks]
        for sound, mark in zip(sounds, marks, strict=False):
            sound.disposition = av.stream.Disposition[mark] if mark else av.stream.Disposition(0)
        packets = []
        if picture:
            for index in range(25 * picture_seconds):
                frame = av.VideoFrame.from_ndarray(np.zeros((48, 32), np.uint8), "yuv420p")
                frame.pts = index
                packets += picture.encode(frame)
            packets += picture.encode(None)
        for sound, wave in zip(sounds, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
            frame.rate = RATE
            frame.pts = 0
            packets += [*sound.encode(frame), *sound.encode(None)]
        packets = [packet for packet in packets if packet.size]
        for packet in packets:
            shift = origin
            if packet.stream is not picture:
                shift += delay(packet.pts * packet.time_base)
            packet.pts += round(shift / packet.time_base)
            packet.dts += round(shift / packet.time_base)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def beeps_in(file):
    """The second at which each beep begins."""
    loud = np.flatnonzero(np.abs(np.concatenate(list(file.chunks(0.7)))[:, 0]) > 0.2) / file.rate
    return loud[np.diff(loud, prepend=-1) > 0.3].tolist()


def near(*times):
    return pytest.approx(times, abs=0.11)


@pytest.mark.parametrize("ending", CODECS)
def test_an_intact_video(tmp_path, ending):
    file = AudioFile(video(tmp_path / f"x.{ending}"))
    assert beeps_in(file) == near(0.5, 2.5) and file.notices == ()


@pytest.mark.parametrize("ending", [ending for ending in CODECS if ending not in ("mxf", "avi")])
def test_sound_that_starts_late_and_has_a_gap(tmp_path, ending):
    path = video(tmp_path / f"x.{ending}", picture_seconds=28, delay=lambda time: 12 if time < 1.5 else 25)
    file = AudioFile(path)
    assert beeps_in(file) == near(12.5, 27.5)
    [notice] = file.notices
    assert "gaps of 13.0 s" in notice


@pytest.mark.parametrize("ending", ["mkv", "mp4", "webm"])
def test_sound_alone_keeps_its_clock_unless_it_is_from_a_long_stream(tmp_path, ending):
    path = tmp_path / f"x.{ending}"
    assert beeps_in(AudioFile(video(path, picture_seconds=0, delay=lambda time: 2 + 4 * (time > 1.5)))) == near(
        2.5, 8.5
    )
    assert beeps_in(AudioFile(video(path, picture_seconds=0, origin=5000))) == near(0.5, 2.5)


@pytest.mark.parametrize("ending", ["ts", "mkv", "flv"])
def test_time_counts_from_the_first_picture(tmp_path, ending):
    assert beeps_in(AudioFile(video(tmp_path / f"x.{ending}", origin=40, delay=lambda time: 1))) == near(1.5, 3.5)


@pytest.mark.parametrize("origin", [0, 9000])
def test_broadcasts_that_were_joined(tmp_path, origin):
    first = video(tmp_path / "a.ts", origin=100)
    first.write_bytes(first.read_bytes() + video(tmp_path / "b.ts", origin=origin).read_bytes())
    assert beeps_in(AudioFile(first)) == near(0.5, 2.5, 3.5, 5.5)


def test_a_broadcast_that_dropped_out(tmp_path):
    first = video(tmp_path / "a.ts", origin=100)
    first.write_bytes(first.read_bytes() + video(tmp_path / "b.ts", origin=130).read_bytes())
    assert beeps_in(AudioFile(first)) == near(0.5, 2.5, 30.5, 32.5)


def test_uneven_times_put_no_silence_into_the_sound(tmp_path):
    jitter = np.random.default_rng(0)
    path = video(tmp_path / "x.mkv", delay=lambda time: jitter.uniform(0, 0.06))
    assert np.allclose(np.concatenate(list(AudioFile(path).chunks(1)))[:, 0], BEEPS, atol=1e-4)


@pytest.mark.parametrize(
    ("ending", "marks"), [("mkv", ["", "default"]), ("mp4", ["", "default"]), ("ts", ["visual_impaired"])]
)
def test_the_default_track_is_read_unless_another_is_named(tmp_path, ending, marks):
    path = video(tmp_path / f"x.{ending}", [np.roll(BEEPS, -RATE // 4), BEEPS], marks=marks)
    file = AudioFile(path)
    assert beeps_in(file) == near(0.5, 2.5)
    assert file.notices == ("Of its 2 sound tracks, only track 2 was read.",)
    assert beeps_in(AudioFile(path, track=1)) == near(0.25, 2.25)
    with pytest.raises(AudioFileError, match="no sound track 3: it has 2"):
        AudioFile(path, track=3)


def test_damage_is_not_taken_for_a_gap(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.01, len(BEEPS)).astype(np.float32)
    path = video(tmp_path / "x.mkv", [BEEPS + noise])
    data = path.read_bytes()
    cluster = data.index(b"\x1f\x43\xb6\x75", len(data) // 2)
    for damaged in (data[:cluster], data[:cluster] + bytes(20) + data[cluster + 20 :]):
        path.write_bytes(damaged)
        with pytest.raises(AudioFileError, match="truncated"):
            beeps_in(AudioFile(path))


def test_a_video_without_sound(tmp_path):
    with pytest.raises(AudioFileError, match="no sound"):
        AudioFile(video(tmp_path / "x.mp4", []))


def test_a_format_that_only_its_ending_tells(tmp_path):
    with av.open(str(tmp_path / "x.g722"), "w") as file:
        stream = file.add_stream("g722", 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(BEEPS[None], "fltp", "mono")
        frame.rate = RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])
    assert beeps_in(AudioFile(tmp_path / "x.g722")) == near(0.5, 2.5)
    with pytest.raises(AudioFileError, match="does not state their rate"):
        AudioFile((tmp_path / "x.g722").rename(tmp_path / "x.ul"))


@pytest.mark.parametrize("ending", ["m3u8", "ffconcat", "mp4"])
@pytest.mark.parametrize("target", ["private.ts", "{folder}/private.ts", "http://127.0.0.1:{port}/private.ts"])
def test_a_playlist_opens_no_file_and_no_address(tmp_path, monkeypatch, ending, target):
    monkeypatch.chdir(tmp_path)
    video(tmp_path / "private.ts", picture_seconds=0)
    with socket.create_server(("127.0.0.1", 0)) as server:
        target = target.format(folder=tmp_path, port=server.getsockname()[1])
        for text in (
            f"ffconcat version 1.0\nfile '{target}'\n",
            f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{target}\n#EXT-X-ENDLIST\n",
        ):
            (tmp_path / f"x.{ending}").write_text(text)
            with pytest.raises(AudioFileError, match="playlist"):
                AudioFile(tmp_path / f"x.{ending}")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
