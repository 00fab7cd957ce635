"""S3 and HDFS behind a proxy that fails."""

import random
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from places import points
from proxy import Fault, Reply
from support import BUILD, assert_same_rows, error, report, run, scan

FAULTS = [Reply(500), Reply(503), *Fault]
LARGE = ["--memory", "64MiB"]  # Makes the parts of an upload small.


def is_commit(request):
    return request.method == "PUT" and ("RENAME" in request.path or request.path.endswith(".json"))


def is_later_part(request):
    return "partNumber=2" in request.path or ("APPEND" in request.path and bool(request.body))


def once(matches, outcome):
    outcomes = [outcome]
    return lambda request: outcomes.pop() if outcomes and matches(request) else None


def create(place, rows):
    run("append", place.table, place.local_file(rows), "--columns", "x,y", "--stage")
    return rows


def assert_no_open_upload(place):
    sent = [f"{request.method} {request.path}" for request in place.proxy.requests]
    begun = [line for line in sent if line.endswith("?uploads=")]
    assert len(begun) == sum(line.startswith("DELETE") and "uploadId" in line for line in sent)


def test_every_change_lands_once(place):
    batches = [points(number * 200, 200) for number in range(17)]
    create(place, batches[0])
    chance = random.Random(7)
    place.proxy.rule = lambda request: (
        chance.choice(FAULTS) if chance.random() < (0.4 if is_commit(request) else 0.1) else None
    )

    def write(number):
        run(
            "append",
            *place.proxied,
            place.local_file(batches[number]),
            "--stage",
            "--option",
            "retries=30",
        )
        return (
            number % 8 == 0
            and report("optimize", *place.proxied, "--option", "retries=30")["committed"]
        )

    with ThreadPoolExecutor(8) as pool:
        optimized = sum(pool.map(write, range(1, 17)))
    assert all(any(r.outcome == fault for r in place.proxy.requests) for fault in FAULTS)
    assert report("status", place.table)["version"] == 16 + optimized
    assert_same_rows(scan(*place.proxied), pa.concat_tables(batches))
    assert_same_rows(place.delta_rows(), pa.concat_tables(batches))


@pytest.mark.parametrize("retries", [0, 10])
def test_a_commit_meets_each_fault(place, retries):
    batches = [create(place, points(0, 10))]
    for version, fault in enumerate(FAULTS, 1):
        batches.append(points(version * 10, 10))
        place.proxy.rule = once(is_commit, fault)
        arguments = [place.local_file(batches[-1]), "--option", f"retries={retries}"]
        assert report("append", *place.proxied, *arguments)["version"] == version
        assert any(request.outcome == fault for request in place.proxy.requests)
    assert_same_rows(place.delta_rows(), pa.concat_tables(batches))


def test_an_outage_after_the_commit_keeps_its_files(place):
    first, second = create(place, points(0, 10)), points(10, 10)

    def rule(request):
        if is_commit(request):
            place.proxy.rule = lambda _: Reply(503)
            return Fault.LOST_REPLY
        return None

    place.proxy.rule = rule
    arguments = [place.local_file(second), "--txn", "job:1", "--option", "retries=2"]
    assert "may or may not" in error("append", *place.proxied, *arguments, code=6)
    assert not report("append", place.table, *arguments)["committed"]
    assert_same_rows(place.delta_rows(), pa.concat_tables([first, second]))


def test_each_step_of_a_large_upload_loses_its_reply(place):
    rows, seen = points(0, 4000, noise_bytes=3000), set()

    def rule(request):
        step = (request.method, request.path, request.body[:64])
        if step in seen or not request.body or "_delta_log" in request.path:
            return None
        seen.add(step)
        return Fault.LOST_REPLY

    place.proxy.rule = rule
    run("append", *place.proxied, place.local_file(rows), "--columns", "x,y", *LARGE)
    assert len(seen) >= 3
    assert_same_rows(place.delta_rows(), rows)


def test_an_upload_fails_inside_a_success(s3):
    rows = points(0, 2000, noise_bytes=3000)
    failure = Reply(200, b"  \n<Error><Code>InternalError</Code></Error>")
    s3.proxy.rule = once(lambda r: r.method == "POST" and "uploadId" in r.path, failure)
    run("append", *s3.proxied, s3.local_file(rows), "--columns", "x,y", *LARGE)
    assert any(request.outcome == failure for request in s3.proxy.requests)
    assert_same_rows(s3.delta_rows(), rows)


@pytest.mark.parametrize("step", ["part", "file", "commit"])
def test_a_failed_write_leaves_nothing(place, step):
    create(place, points(0, 10, noise_bytes=1))
    before = place.names()
    place.proxy.rule = {
        "part": lambda r: Reply(500) if is_later_part(r) else None,
        "file": lambda r: Fault.LATE_500 if r.body and r.method == "PUT" else None,
        "commit": lambda r: Reply(403) if is_commit(r) else None,
    }[step]
    rows = points(10, 4000 if step == "part" else 10, noise_bytes=3000)
    arguments = [place.local_file(rows), *LARGE, "--option", "retries=1"]
    line = error("append", *place.proxied, *arguments, code=1)
    assert ("403" if step == "commit" else "500") in line
    assert place.names() == before
    assert_no_open_upload(place)


def test_an_interrupt_ends_a_stalled_upload(place):
    stalled, released = threading.Event(), threading.Event()

    def rule(request):
        if not is_later_part(request):
            return None
        stalled.set()
        released.wait()
        return Fault.RESET

    place.proxy.rule = rule
    file = place.local_file(points(0, 4000, noise_bytes=3000))
    command = [BUILD / "meander", "append", *place.proxied, file, "--columns", "x,y", *LARGE]
    with subprocess.Popen(
        [*command, "--option", "timeout=3600"],
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert stalled.wait(60)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) != 0
        finally:
            released.set()
    assert place.names() == set()
    assert_no_open_upload(place)


def test_a_silent_server_times_out(place):
    rows, released = create(place, points(0, 10)), threading.Event()
    place.proxy.rule = once(lambda _: len(place.proxy.requests) == 1 and released.wait(), None)
    assert_same_rows(scan(*place.proxied, "--option", "timeout=1"), rows)
    released.set()


@pytest.mark.parametrize("body", [b"", b"<html>Welcome</html>", b'{"a": 1}', b"<ListBucketResult>"])
def test_another_kind_of_server(place, body):
    place.proxy.rule = lambda _: Reply(200, body)
    assert place.proxied[0] in error("status", *place.proxied, code=1)


def test_a_token_that_hdfs_quotes_is_not_shown(hdfs):
    quoted = b'{"RemoteException": {"exception": "InvalidToken", "message": "bad token T0KEN"}}'
    hdfs.proxy.rule = lambda _: Reply(403, quoted)
    line = error("status", *hdfs.proxied, "--option", "webhdfs-token=T0KEN", code=1)
    assert "InvalidToken: bad token *****" in line
    assert hdfs.proxy.requests[0].path.endswith("&delegation=T0KEN")
