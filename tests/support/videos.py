"""Pictures and videos of a known scene, and checks on what was found in them."""

from fractions import Fraction

import av
import numpy as np

# As fractions of the upright scene. They sit on the spotter's cells, and no turn or flip maps one onto itself.
PATCHES = {"red": (0.125, 0.25, 0.375, 0.5), "green": (0.625, 0.625, 0.875, 0.75)}
SAMPLE_RATE = 48000


def scene(width=320, height=240):
    """Return a grey BGR picture with a red and a green patch."""
    picture = np.full((height, width, 3), 110, np.uint8)
    for colour, box in zip(((0, 0, 255), (0, 255, 0)), PATCHES.values(), strict=True):
        left, top, right, bottom = np.round(np.multiply(box, (width, height) * 2)).astype(int)
        picture[top:bottom, left:right] = colour
    return picture


def walking_patch(frames=12):
    """Return BGR pictures in which one red cell of the spotter goes from the left to the right, through the middle."""
    pictures = np.full((frames, 128, 128, 3), 110, np.uint8)
    for index, picture in enumerate(pictures):
        left = 8 * (2 + index % 12)
        picture[64:72, left : left + 8] = (0, 0, 255)
    return list(pictures)


def assert_scene(detections, width, height, tolerance=0.01):
    """Check that the boxes of each colour together cover its patch, in a picture of this size."""
    for label, expected in PATCHES.items():
        boxes = detections.boxes[np.array(detections.labels) == label] / ((width, height) * 2)
        assert len(boxes), f"nothing {label} was found"
        np.testing.assert_allclose([*boxes.min(axis=0)[:2], *boxes.max(axis=0)[2:]], expected, atol=tolerance)


def write_video(path, pictures, times=None, codec="libx264", pix_fmt="yuv420p", rate=10, sound=None, **more):
    """Write BGR pictures as a video, at `times` in seconds or else at `rate`, and return its path.

    `sound` names an audio codec. `prepare` may change the stream, `options` go to the container and `codec_options`
    to the encoder. Any other keyword goes to the conversion of the pixels.
    """
    with av.open(f"file:{path}", "w", container_options=more.pop("options", {})) as container:
        height, width = pictures[0].shape[:2]
        stream = container.add_stream(
            codec, rate, more.pop("codec_options", {}), width=width, height=height, pix_fmt=pix_fmt
        )
        base = Fraction(1, 1000) if times else Fraction(1, rate)
        stream.codec_context.time_base = base
        more.pop("prepare", lambda stream: None)(stream)
        tone = container.add_stream(sound, SAMPLE_RATE, layout="mono") if sound else None
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "bgr24").reformat(format=pix_fmt, **more)
            frame.pts = round(times[index] / base) if times else index
            frame.time_base = base
            container.mux(stream.encode(frame))
            if tone:
                container.mux(tone.encode(beep(index * SAMPLE_RATE // rate, SAMPLE_RATE // rate)))
        container.mux(stream.encode(None) + (tone.encode(None) if tone else []))
    return path


def beep(start, samples):
    """Return a stretch of a sound that is silent for one second, and then 440 Hz."""
    time = np.arange(start, start + samples) / SAMPLE_RATE
    wave = np.where(time < 1, 0, 0.5 * np.sin(2 * np.pi * 440 * time))
    frame = av.AudioFrame.from_ndarray(wave[None].astype("f4"), "fltp", "mono")
    frame.sample_rate = SAMPLE_RATE
    frame.pts = start
    frame.time_base = Fraction(1, SAMPLE_RATE)
    return frame


def write_looped(path, seconds):
    """Write a long video of the scene quickly, by repeating the packets of one second, and return its path."""
    second = write_video(path.with_stem("second"), [scene()] * 10, codec_options={"bf": "0"})
    with av.open(second) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size]
        for index, (content, is_keyframe) in enumerate(packets * seconds):
            packet = av.Packet(content)
            packet.stream = stream
            packet.time_base = Fraction(1, 10)
            packet.is_keyframe = is_keyframe
            packet.pts = index
            packet.dts = index
            packet.duration = 1
            target.mux(packet)
    return path


def decoded(path):
    """Return all the frames of a video."""
    with av.open(f"file:{path}") as container:
        return list(container.decode(video=0))
