import os
import resource
import signal
import stat
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.bus.codec import Message
from trimtab.sdk._buffer import Buffer
from trimtab.sdk._spill import Spill, folder_for, orphans
from trimtab.settings import Settings

LIMIT = 1_000_000


def message(number, size=100):
    return Message("runs", str(number), "trimtab.run", f"id-{number}", b"x" * size)


def spilled(folder, *batches, limit=LIMIT):
    spill = Spill(folder, limit)
    for batch in batches:
        assert spill.append(batch, spill.room())
    return spill


def abandon(spill):
    for segment, _ in spill._batches:
        segment.close()


def adopt(folder):
    """The events that can be read from orphans, and how many are known to be lost."""
    found, written = [], 0
    for segment in orphans(folder):
        with closing(segment):
            for frame in segment.frames():
                found += segment.read(frame)
                written += frame.count
    return found, written - len(found)


def on_disk(folder):
    return sum(path.stat().st_size for path in folder.glob("*"))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "home" / "spill" / "cluster"


@given(
    st.lists(st.sampled_from(["put", "put", "put", "spill", "send", "fail", "ack"]), max_size=60),
    st.sampled_from([0, 700, 3000, LIMIT]),
)
def test_each_accepted_event_is_delivered_once_and_in_order_wherever_it_waited(actions, limit):
    with tempfile.TemporaryDirectory() as home:
        folder = Path(home, "spill", "cluster")
        buffer = Buffer(500, Spill(folder, limit))
        accepted, delivered, sending = [], [], []
        for number, action in enumerate(actions + ["send", "ack"] * len(actions)):
            if action == "put" and buffer.put(message(number)):
                accepted.append(message(number))
            elif action == "spill":
                buffer.spill()
            elif action == "send" and buffer and not sending:
                sending, _ = buffer.peek()
            elif action == "fail":
                sending = []
            elif action == "ack" and sending:
                buffer.release()
                delivered, sending = delivered + sending, []
            assert on_disk(folder) <= limit
            assert buffer.wait_until_released(0) == (delivered == accepted)
        assert delivered == accepted
        assert not list(folder.glob("*"))


def test_spilling_frees_memory_and_is_no_delivery(folder):
    buffer = Buffer(100, spill := Spill(folder, LIMIT))
    assert [buffer.put(message(1)), buffer.put(message(2))] == [1, 0]

    buffer.spill()

    assert not buffer.wait_until_released(0)
    assert buffer.put(message(3))
    abandon(spill)


def test_a_file_is_adopted_only_once_its_owner_has_gone_and_by_one_process(folder):
    spill = spilled(folder, [message(1)], [message(2)])
    assert adopt(folder) == ([], 0)

    abandon(spill)

    with closing(next(orphans(folder))):
        assert adopt(folder) == ([], 0)
    assert adopt(folder) == ([message(1), message(2)], 0)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_neither_takes_its_parents_file_nor_keeps_it_from_others(folder):
    spill = spilled(folder, [message(1)])
    answers, answer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.write(answer, b"%d" % len(adopt(folder)[0]))
            signal.pause()
        finally:
            os._exit(0)
    try:
        os.close(answer)
        assert os.read(answers, 1) == b"0"
        abandon(spill)
        assert adopt(folder) == ([message(1)], 0)
    finally:
        os.close(answers)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)


def test_a_file_that_is_torn_anywhere_gives_up_its_whole_batches(folder):
    spill = spilled(folder, [message(1)])
    first = on_disk(folder)
    spill.append([message(2), message(3)], LIMIT)
    abandon(spill)
    [path] = folder.iterdir()

    for length in reversed(range(first, on_disk(folder))):
        os.truncate(path, length)
        assert adopt(folder) == ([message(1)], 2 if length >= first + 16 else 0)


def test_a_damaged_batch_is_counted_and_costs_no_other(folder):
    spill = spilled(folder, [message(1), message(2)], [message(3)])
    [path] = folder.iterdir()
    path.write_bytes(path.read_bytes().replace(b"xxx", b"xyx", 1))

    assert spill.oldest() == ([], 2)
    abandon(spill)
    assert adopt(folder) == ([message(3)], 2)


def test_the_first_format_stays_readable_and_another_is_left_alone(folder):
    folder.mkdir(parents=True, mode=0o700)
    first = bytes.fromhex(
        "1f000000010000000b3144f6f26190fb"
        "9196a472756e73a131ab7472696d7461622e72756ea469642d31c4027878c0"
    )
    (folder / "1.v1").write_bytes(first + bytes(100))
    (folder / "2.v2").write_bytes(first)

    assert adopt(folder) == ([message(1, size=2)], 0)


def test_processes_share_the_limit_and_each_can_still_say_what_it_dropped(folder):
    first = spilled(folder, [message(1, size=98_900)], limit=100_000)
    second = Spill(folder, 100_000)

    assert not second.append([message(2)], second.room())
    second.leave([message(3)])

    assert adopt(folder) == ([message(3)], 0)
    abandon(first)


def test_files_are_private(folder):
    abandon(spilled(folder, [message(1)]))

    paths = *folder.iterdir(), folder, *folder.parents[:2]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600, 0o700, 0o700, 0o700]


def test_a_folder_that_anyone_can_write_to_is_neither_read_nor_written(folder):
    abandon(spilled(folder, [message(1)]))
    folder.chmod(0o777)

    assert adopt(folder) == ([], 0)
    assert not Spill(folder, LIMIT).append([message(2)], LIMIT)


def test_each_cluster_and_prefix_has_its_own_folder():
    def of(kafka, prefix="trimtab."):
        return folder_for(Settings(kafka=kafka, prefix=prefix))

    assert of("a:1,b:1") == of("b:1, a:1")
    assert len({of("a:1"), of("b:1"), of("a:1", "staging.")}) == 3


def test_a_disk_that_cannot_be_written_leaves_events_in_memory_with_one_warning(folder, caplog):
    folder.parents[1].touch()
    buffer = Buffer(1000, Spill(folder, LIMIT))
    buffer.put(message(1))

    buffer.spill()
    buffer.spill()

    assert buffer.peek() == ([message(1)], 0)
    assert caplog.text.count("cannot spill") == 1


def test_a_disk_that_fills_during_a_write_keeps_no_part_of_it_and_is_used_again(folder):
    spill = spilled(folder, [message(1)])
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, usual[1]))
    try:
        assert not spill.append([message(2, size=10**7)], 10**8)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    assert spill.append([message(3)], LIMIT)
    abandon(spill)
    assert adopt(folder) == ([message(1), message(3)], 0)
    assert on_disk(folder) < 1000
