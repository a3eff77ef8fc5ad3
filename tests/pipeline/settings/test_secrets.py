"""Passwords reach the camera as they are meant, and reach nothing else."""

import logging
import os
import traceback
from urllib.parse import quote, unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError, Pipeline
from lookonce.settings.addresses import parse_address
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.text.safe_text import without_secrets
from support.command import command_line, lookonce
from support.processes import running
from support.rig import free_port, mjpeg_camera, wait_until

AWKWARD = ["p@ss", "a#b", "a/b?c", "100%", "a%23b"]
SECRET = "hunter2"


@pytest.mark.parametrize(("method", "passwords"), [("basic", AWKWARD), ("digest", AWKWARD[:2])])
def test_awkward_passwords_by_every_route(spotter, new_server, footage, monkeypatch, method, passwords):
    server = new_server(readers={f"u{n}": password for n, password in enumerate(passwords)}, method=method)
    url, cameras = server.publish(footage), [server.url(login="u0:p@ss@")]
    for n, password in enumerate(passwords):
        monkeypatch.setenv(f"PASSWORD_{n}", password)
        cameras += [
            server.url(login=f"u{n}:{quote(password, safe='')}@"),
            server.url(login=f"u{n}:${{PASSWORD_{n}}}@"),
            {"url": url, "user": f"u{n}", "password": password},
            {"url": url, "user": f"u{n}", "password": f"${{PASSWORD_{n}}}"},
        ]
    assert len({result.source for result in Pipeline(cameras, **spotter, frames=1, duration=15)}) == len(cameras)


@given(st.text(st.characters(codec="utf-8", exclude_characters="$"), min_size=1, max_size=8))
def test_a_separate_password_is_escaped_exactly_once(password):
    address = parse_address("rtsp://host/live", "admin", password)
    assert unquote(address.target.removeprefix("rtsp://admin:").removesuffix("@host/live")) == password
    assert address.shown == "rtsp://host/live"


@given(st.text("@:/?#&%19 ", max_size=4), st.text("@:/?#&=%19", max_size=3))
def test_no_signs_around_a_password_make_it_show(before, after):
    for text in (f"rtsp://admin:{before}{SECRET}{after}@host/live", f"http://host/?password={before}{SECRET}{after}"):
        try:
            shown = repr(parse_address(text))
        except ValueError as error:
            shown = str(error)
        assert SECRET not in shown


def test_no_output_of_a_run_holds_a_password(spotter, new_server, footage, tmp_path):
    server, out = new_server(readers={"admin": SECRET}), tmp_path / "out"
    server.publish(footage)
    with mjpeg_camera() as (port, _):
        sources = [
            server.url(login=f"admin:{SECRET}@"),
            server.url(login=f"admin:not-{SECRET}@"),
            server.url("missing", login=f"admin:{SECRET}@"),
            f"rtsp://admin:{SECRET}@127.0.0.1:{free_port()}/cam",
            f"http://127.0.0.1:{port}/video?channel=2&user=admin&password={SECRET}",
            f"http://127.0.0.1:{port}/user=admin_password={SECRET}_channel=1.sdp",
        ]
        outputs = {"record": out, "jsonl": out / "log.jsonl", "stats": out / "stats.json"}
        command = command_line("run", *sources, "--record-mode", "copy", **spotter, **outputs)
        printed = tmp_path / "printed"

        def has_heard_of_every_camera():
            text = printed.read_text()
            return text.count(" is up") >= 3 and text.count(" is down") >= 2 and "refuses the user" in text

        with printed.open("w") as file, running(command, stdout=file, stderr=file) as run:
            wait_until(lambda: has_heard_of_every_camera() and len(list(out.glob("*/*.mp4"))) >= 3, 120)
            run.terminate()
            assert run.wait(60) == 0
    said = printed.read_text()
    assert said.count(" is up") == 3 and "video?channel=2 " in said and "Traceback" not in said
    assert len(list(out.glob("*/*.mp4"))) == 3
    assert SECRET not in said + str(list(out.rglob("*")))
    assert not any(SECRET.encode() in path.read_bytes() for path in out.rglob("*") if path.is_file())


def refusal(caplog, *sources, **settings):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(InputError) as caught:
        Pipeline(*sources, **settings)
    told = "".join(traceback.format_exception(caught.value)) + caplog.text
    assert SECRET not in told
    return str(caught.value)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("rtps://admin:{}@127.0.0.1/cam", "Did you mean 'rtsp"),
        ("rtsp:/admin:{}@127.0.0.1/cam", "neither a file nor"),
        ("rtsp//admin:{}@127.0.0.1/cam", "neither a file nor"),
        ("admin:{}@127.0.0.1/cam", "neither a file nor"),
        ("127.0.0.1/video?pwd={}", "neither a file nor"),
        ("rtsp://admin:{}#1@127.0.0.1/cam", "%23"),
        ("rtsp://admin:1/{}@127.0.0.1/cam", "%2F"),
        ("rtsp://admin:{}/cam", "no valid host"),
        ("rtsp://admin:${{UNSET_VARIABLE}}{}@127.0.0.1/cam", "UNSET_VARIABLE, which is not set"),
    ],
)
def test_a_mistyped_address_is_not_repeated(spotter, caplog, address, message):
    assert message in refusal(caplog, address.format(SECRET), **spotter)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("    pasword: {}", "line 4: `pasword` of source 1 is not a setting. Did you mean 'password'"),
        ("    password:{}", "not valid YAML"),
        ("      password:{}", "line 2"),
        ("    password: *{}", "line 4: this is not valid YAML"),
        ("    password: !{}", "line 4: a value that begins with ! needs quotes"),
        ("    password: #{}", "empty `password`"),
        ("    password: &{}", "empty `password`"),
        ("    password: [{}]", "line 4: `password` of source 1 should be"),
        ("    password: {}\n    rate: 0", "line 5: `rate` of source 1 should be greater than 0"),
        ("password: {}", "line 4: `password` is not a setting. It belongs to a camera"),
        ("record: rtsp://admin:{}@127.0.0.1/out", "not a URL"),
        ("conf: rtsp://admin:{}@127.0.0.1/out", "valid number"),
    ],
)
def test_a_mistake_in_a_config_does_not_show_its_password(tmp_path, caplog, lines, message):
    config = tmp_path / "run.yaml"
    config.write_text(f"sources:\n  - user: admin\n    url: rtsp://127.0.0.1/cam\n{lines.format(SECRET)}\n")
    assert message in refusal(caplog, config=config)


def test_the_settings_do_not_print_it(spotter):
    cameras = [f"rtsp://admin:{SECRET}@127.0.0.1/a", {"url": "rtsp://127.0.0.1/b", "user": "u", "password": SECRET}]
    assert SECRET not in repr(Pipeline(cameras, **spotter).settings)


@pytest.mark.parametrize("password", [SECRET, f"1/{SECRET}", f"a@{SECRET}", f"a, {SECRET}", f"{SECRET}#?"])
def test_no_setting_repeats_an_address_that_it_was_given_by_mistake(caplog, password):
    url = f"rtsp://admin:{password}@127.0.0.1/cam"
    for key in {"config", *RunSettings.model_fields} - {"sources"}:
        refusal(caplog, "demo", **{key: url})


@pytest.mark.parametrize(
    "content",
    [
        "classes:\n  - person\n  - rtsp://admin:{}@127.0.0.1/cam",
        "classes:\n  - person\n  - admin:{}@127.0.0.1/cam",
        "classes:\n  - person\n  - password: {}",
        "conf: 0.5\n  password:{}",
        "rtsp://admin:{0}@127.0.0.1/cam: 1\nrtsp://admin:{0}@127.0.0.1/cam: 2",
        "model: 127.0.0.1/video?user=admin&pwd={}",
    ],
)
def test_a_misplaced_line_does_not_show_its_password(tmp_path, caplog, content):
    (tmp_path / "run.yaml").write_text(content.format(SECRET))
    refusal(caplog, "demo", config=tmp_path / "run.yaml")


@pytest.mark.parametrize(
    "words", [[], ["info", "builtin"], ["tree", "--levels"], ["tree", "--out"], ["node", "--join"]]
)
def test_no_command_repeats_it(words):
    environment = {**os.environ, "RAY_AUTH_TOKEN": "token"}
    done = lookonce(*words, f"rtsp://admin:{SECRET}@127.0.0.1/cam", status=2, env=environment)
    assert "Error" in done.stderr and SECRET not in done.stdout + done.stderr


@pytest.mark.parametrize(
    "text",
    ["rtsp://gate:554/live is down: ask me@home", "mqtt://[::1]:1883: refused", "replay:/a/b@2x.mp4", r"C:\a@b.png"],
)
def test_text_without_a_password_is_left_as_it_is(text):
    assert without_secrets(text) == text
