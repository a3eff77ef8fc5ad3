"""Pictures and videos of a known scene, and checks on what was found in them."""

from fractions import Fraction

import av
import numpy as np

# As fractions of the upright scene. They sit on the spotter's cells, and no turn or flip maps one onto itself.
PATCHES = {"red": (0.125, 0.25, 0.375, 0.5), "green": (0.625, 0.625, 0.875, 0.75)}


def scene(width=320, height=240):
    """BGR."""
    picture = np.full((height, width, 3), 110, np.uint8)
    for colour, box in zip(((0, 0, 255), (0, 255, 0)), PATCHES.values(), strict=True):
        left, top, right, bottom = np.round(np.multiply(box, (width, height) * 2)).astype(int)
        picture[top:bottom, left:right] = colour
    return picture


def assert_scene(detections, width, height, tolerance=0.01):
    for label, expected in PATCHES.items():
        boxes = detections.boxes[np.array(detections.labels) == label] / ((width, height) * 2)
        assert len(boxes), f"nothing {label} was found"
        np.testing.assert_allclose([*boxes.min(axis=0)[:2], *boxes.max(axis=0)[2:]], expected, atol=tolerance)


def write_video(path, pictures, times=None, codec="libx264", pix_fmt="yuv420p", rate=10, sound=None, **more):
    """`sound` names an audio codec. `prepare` may change the stream, and `options` go to the container."""
    with av.open(f"file:{path}", "w", container_options=more.pop("options", {})) as container:
        height, width = pictures[0].shape[:2]
        stream = container.add_stream(
            codec, rate, more.pop("codec_options", {}), width=width, height=height, pix_fmt=pix_fmt
        )
        base = Fraction(1, 1000) if times else Fraction(1, rate)
        stream.codec_context.time_base = base
        more.pop("prepare", lambda stream: None)(stream)
        tone = container.add_stream(sound, 48000, layout="mono") if sound else None
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "bgr24").reformat(format=pix_fmt, **more)
            frame.pts, frame.time_base = round(times[index] / base) if times else index, base
            container.mux(stream.encode(frame))
            if tone:
                container.mux(tone.encode(beep(index * 48000 // rate, 48000 // rate)))
        container.mux(stream.encode(None) + (tone.encode(None) if tone else []))
    return path


def beep(start, samples):
    """Silence for one second, then 440 Hz."""
    time = np.arange(start, start + samples) / 48000
    frame = av.AudioFrame.from_ndarray(
        (0.5 * np.sin(880 * np.pi * time) * (time >= 1))[None].astype("f4"), "fltp", "mono"
    )
    frame.sample_rate, frame.pts, frame.time_base = 48000, start, Fraction(1, 48000)
    return frame


def write_looped(path, seconds):
    second = write_video(path.with_stem("second"), [scene()] * 10, codec_options={"bf": "0"})
    with av.open(second) as source, av.open(path, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in source.demux() if packet.size]
        for index, (content, is_keyframe) in enumerate(packets * seconds):
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 10), is_keyframe
            packet.pts, packet.dts, packet.duration = index, index, 1
            target.mux(packet)
    return path


def decoded(path):
    with av.open(f"file:{path}") as container:
        return list(container.decode(video=0))
