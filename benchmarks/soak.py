"""The trial behind `cameras.py soak`: one run under faults of its cameras, disks, receivers, folders, log and clock.

At the end, every frame, result and event must be either found or counted as lost. The disks are real file systems, so
it needs the right to mount a tmpfs. Run as a script, this file is the process under trial.
"""

import contextlib
import json
import os
import random
import shutil
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from pathlib import Path

import av
import numpy as np
import psutil

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
from cameras import MODEL, SIZE, footage, number_in, numbers_in, python, servers
from support.disks import SmallDisk
from support.receivers import Broker, webhook
from support.rig import free_port, wait_until

CAMERAS = 8
LEAST_FAULTS = 200
RECOVERY_SECONDS = 30
YEAR = 365 * 86400


class Faults:
    """Each public method is a context manager that holds one fault for as long as its block lasts."""

    def __init__(self, folder, stack):
        self.folder = folder
        self.chance = random.Random(0)
        self.hosts = stack.enter_context(servers(folder, CAMERAS // 2))
        self.disks = {}
        for name, megabytes in (("video", 4000), ("state", 200), ("log", 10)):
            self.disks[name] = stack.enter_context(contextlib.closing(SmallDisk(folder / name, megabytes)))
            assert self.disks[name].is_mounted, "the soak needs the right to mount a tmpfs"
        self.broker = stack.enter_context(contextlib.closing(Broker(folder)))
        self.hook_status = 200
        self.hook_url, self.hook_accepted = stack.enter_context(webhook(self._answer))
        # Every picture spells its camera's number. Each pair of cameras has a server of its own.
        self.clips = [
            [footage(folder / f"{n}-{size[0]}.mp4", 2, lambda _, n=n: n + 1, size) for size in (SIZE, (480, 360))]
            for n in range(CAMERAS)
        ]
        self.urls = [self.hosts[n // 2].publish(self.clips[n][0], f"cam{n}") for n in range(CAMERAS)]
        self.poisoned = set()
        self.removals = 0

    def choices(self):
        """Return each possible fault as its kind, the thing that it occupies, and its context manager."""
        pair = self.chance.randrange(len(self.hosts))
        disk = self.chance.choice(list(self.disks))
        return [
            ("camera killed", pair, self.killed(pair)),
            ("camera frozen", pair, self.frozen(pair)),
            ("camera resized", pair, self.resized(pair)),
            (f"{disk} disk full", disk, self.full(disk)),
            ("folder removed", "video", self.removed(self.folder / "video" / self.chance.choice(["out", "clips"]))),
            ("queue removed", "state", self.removed(self.folder / "state/queue")),
            ("logs rotated", "state", self.rotated()),
            ("webhook failing", "webhook", self.hook_answers(self.chance.choice([500, 503, 404]))),
            ("webhook rejecting", "webhook", self.hook_answers(422)),
            ("broker stopped", "broker", self.broker_stopped()),
            ("clock wrong", "clock", self.clock_off(self.chance.choice([YEAR, -YEAR, -3600]))),
        ]

    @contextlib.contextmanager
    def killed(self, pair):
        self.hosts[pair].close()
        yield
        self.hosts[pair].start()
        self._publish(pair)

    @contextlib.contextmanager
    def frozen(self, pair):
        self.hosts[pair].freeze()
        yield
        self.hosts[pair].thaw()
        self._publish(pair)

    @contextlib.contextmanager
    def resized(self, pair):
        self.clips[2 * pair].reverse()
        self.hosts[pair].publish(self.clips[2 * pair][0], f"cam{2 * pair}")
        yield

    @contextlib.contextmanager
    def full(self, name):
        """The file system shrinks to what it holds, which is quicker than filling gigabytes."""
        disk = self.disks[name]
        total, used, _ = shutil.disk_usage(disk.folder)
        subprocess.run(["mount", "-o", f"remount,size={min(total, used + (20 << 20))}", disk.folder], check=True)
        disk.fill()
        yield
        subprocess.run(["mount", "-o", f"remount,size={total}", disk.folder], check=True)
        disk.free()

    @contextlib.contextmanager
    def removed(self, folder):
        """Videos are moved out of the run's sight and not destroyed, so that their frames can still be counted."""
        self.removals += 1
        if folder.name == "queue":
            shutil.rmtree(folder, ignore_errors=True)
        elif folder.exists():
            folder.rename(folder.with_name(f"{folder.name}-{self.removals}"))
        yield

    @contextlib.contextmanager
    def rotated(self):
        self.removals += 1
        for name in ("events", "results"):
            with contextlib.suppress(FileNotFoundError):
                (self.folder / "state" / name).rename(self.folder / "state" / f"{name}.{self.removals}")
        yield

    @contextlib.contextmanager
    def hook_answers(self, status):
        self.hook_status = status
        yield
        self.hook_status = 200

    @contextlib.contextmanager
    def broker_stopped(self):
        self.broker.stop()
        yield
        self.broker.start()

    @contextlib.contextmanager
    def clock_off(self, seconds):
        (self.folder / "clock").write_text(str(seconds))
        yield
        (self.folder / "clock").write_text("0")

    def _answer(self, event):
        """The first event that meets a 422 is refused for ever."""
        if self.hook_status == 422:
            self.poisoned.add(event["id"])
            self.hook_status = 200
        return 422 if event["id"] in self.poisoned else self.hook_status

    def _publish(self, pair):
        host = self.hosts[pair]
        for n in (2 * pair, 2 * pair + 1):
            if f"cam{n}" not in host.publishers or host.publishers[f"cam{n}"].poll():
                host.publish(self.clips[n][0], f"cam{n}")


def run_soak(folder, minutes):
    with contextlib.ExitStack() as stack:
        faults, port = Faults(folder, stack), free_port()
        config = {
            "sources": [{"url": url, "name": str(number)} for number, url in enumerate(faults.urls, start=1)],
            "model": str(MODEL),
            "rate": 1,
            "record": "video/out",
            "clips": "video/clips",
            "segment": 20,
            "keep_days": 1,  # so anything that it deletes was deleted for the clock's sake
            "events": "state/events",
            "jsonl": "state/results",
            "queue": "state/queue",
            "stats": "stats.json",
            "webhook": faults.hook_url,
            "mqtt": faults.broker.url,
            "web": port,
        }
        (folder / "run.yaml").write_text(json.dumps(config))
        (folder / "clock").write_text("0")
        log = stack.enter_context((folder / "log/messages").open("ab"))
        run = stack.enter_context(python(__file__, folder, stderr=log, stdout=subprocess.PIPE))
        wait_until(lambda: (folder / "state/results").exists(), 120)
        kinds, readings = inflict(faults, run, minutes)
        print(f"{kinds.total()} faults: {dict(kinds)}. Still running: {run.poll() is None}")

        def status():
            return json.load(urllib.request.urlopen(f"http://127.0.0.1:{port}/status"))

        def troubles():
            """Return what is not working. A receiver that has rejected an event recovers only with the next."""
            parts = [part for part in status()["health"] if part["state"] not in ("ok", "up", "rejecting events")]
            waiting = [f"{count} wait for {name}" for name, count in status()["waiting"].items() if count]
            return [f"{part['name']} is {part['state']}" for part in parts] + waiting

        deadline = time.monotonic() + RECOVERY_SECONDS
        while (left := troubles()) and time.monotonic() < deadline:
            time.sleep(0.5)
        print(f"Not recovered after {RECOVERY_SECONDS} s: {', '.join(left) or 'nothing'}")
        start = time.monotonic()
        run.terminate()
        watched = json.loads(run.communicate()[0])
        print(f"SIGTERM to exit: {time.monotonic() - start:.1f} s, status {run.returncode}")
        is_balanced = audit(faults, watched)
    for name, column in zip(("MB", "descriptors", "threads"), np.transpose(readings), strict=True):
        tenths = np.array_split(column, 10)
        print(f"{name}, the median in each tenth of the run: {' '.join(f'{np.median(part):.0f}' for part in tenths)}")
    sys.exit(0 if is_balanced and not left else "Something did not recover, or was lost and not counted.")


def inflict(faults, run, minutes):
    """Start faults at random, each for 1 to 9 seconds. Return their counts, and readings of the process."""
    process, chance = psutil.Process(run.pid), faults.chance
    kinds, readings, active = Counter(), [], {}
    end = time.monotonic() + 60 * minutes
    chance_a_second = min(1, 1.4 * LEAST_FAULTS / (60 * minutes))
    while run.poll() is None and ((goes_on := time.monotonic() < end or kinds.total() < LEAST_FAULTS) or active):
        time.sleep(1)
        readings.append((process.memory_info().rss / 1e6, process.num_fds(), process.num_threads()))
        for thing in [thing for thing, (due, _) in active.items() if due < time.monotonic()]:
            active.pop(thing)[1].__exit__(None, None, None)
        kind, thing, fault = chance.choice(faults.choices())
        if goes_on and thing not in active and chance.random() < chance_a_second:
            kinds[kind] += 1
            fault.__enter__()
            active[thing] = (time.monotonic() + chance.uniform(1, 9), fault)
    return kinds, readings


def audit(faults, watched):
    """Print what was made, found and counted as lost, and say whether every sum is exact."""
    folder = faults.folder
    stats = json.loads((folder / "stats.json").read_text())

    def lost(prefix, what):
        return sum(part["lost"].get(what, 0) for part in stats["health"] if prefix in part["name"])

    def lines(name):
        logs = [path for path in folder.glob(f"state/{name}*") if path.suffix != ".periods"]
        return [json.loads(line) for path in logs for line in path.read_text().splitlines()]

    segments = list(folder.glob("video/out*/*/*.mp4"))
    cameras = stats["cameras"].values()
    left_waiting = {name: waiting_in(folder, name) for name in ("webhook", "mqtt")}
    hook_ids = {event["id"] for event, _ in faults.hook_accepted}
    broker_ids = {event["id"] for event in faults.broker.events}
    rows = {
        "Frames in segments": (
            sum(counts["captured"] - counts["undecoded"] for counts in cameras),
            sum(map(count_frames, segments)),
            lost("--record", "frames"),
        ),
        "Results in --jsonl": (stats["frames"], len(lines("results")), lost("--jsonl", "results")),
        "Events in --events": (watched["events"], len(lines("events")), lost("--events", "events")),
        "Events at the webhook": (
            watched["events"],
            len(hook_ids | left_waiting["webhook"]),
            lost("--webhook", "events"),
        ),
        "Events at the broker": (watched["events"], len(broker_ids | left_waiting["mqtt"]), lost("--mqtt", "events")),
    }
    for name, (made, found, counted) in rows.items():
        print(f"{name}: {made} made, {found} found, {counted} counted as lost, {made - found - counted} unaccounted")
    types = Counter(event["type"] for event in lines("events"))
    sample = faults.chance.sample(segments, min(40, len(segments)))
    wrong = [path for path in sample if set(numbers_in(path)) != {int(path.parent.name)}]
    deletions = (folder / "log/messages").read_text().count("Deleted ")
    print(
        f"{types['enter']} enter and {types['leave']} leave; {len(faults.hook_accepted) - len(hook_ids)} posts repeated"
    )
    print(f"{watched['miscredited']} results miscredited; {deletions} deletions")
    print(f"{lost('The log', 'lines')} lines of the log counted as lost")
    print(f"{len(segments)} segments; of {len(sample)}, {len(wrong)} are unplayable or hold another's frames")
    return not (wrong or deletions or watched["miscredited"] or any(m != f + c for m, f, c in rows.values()))


def waiting_in(folder, receiver):
    from lookonce.events.queue_file import QueueFile

    ids = set()
    for path in folder.glob(f"state/queue/{receiver}-*.sqlite"):
        with contextlib.closing(QueueFile(path)) as queue:
            events = [json.loads(body) for body, _ in queue.rows.values()]
        ids |= {event["id"] for event in events if event["type"] != "alert"}  # the audit counts raw events
    return ids


def count_frames(video):
    with av.open(video) as container:
        return sum(1 for packet in container.demux(video=0) if packet.size)


def run_under_trial(folder):
    """Be `lookonce run`, with a wall clock that the soak can set, and count results and events at their origin."""
    import threading

    from lookonce.cli.main import main
    from lookonce.events.event import public_events
    from lookonce.result import Result
    from lookonce.runtime.stages.dispatch import Dispatcher

    real_time, error, counts = time.time, [0.0], Counter(events=0, miscredited=0)
    time.time = lambda: real_time() + error[0]

    def follow_the_clock_file():
        while True:
            with contextlib.suppress(ValueError):  # it is being written
                error[0] = float((folder / "clock").read_text())
            time.sleep(0.1)

    def counted_send(self, items, real_send=Dispatcher.send):
        counts["events"] += sum(len(public_events(item.events)) for item in items)
        real_send(self, items)

    def checked_init(self, frame, real_init=Result.__init__):
        real_init(self, frame)
        if threading.current_thread() is threading.main_thread():
            counts["miscredited"] += number_in(self.image) != int(self.source)

    threading.Thread(target=follow_the_clock_file, daemon=True).start()
    Dispatcher.send = counted_send
    Result.__init__ = checked_init
    sys.argv[1:] = ["run", "--config", str(folder / "run.yaml")]
    try:
        main()
    finally:
        os.write(1, json.dumps(counts).encode())


if __name__ == "__main__":
    run_under_trial(Path(sys.argv[1]))
