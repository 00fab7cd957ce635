"""What all commands share: flags, errors and exit codes, help, completion and signals."""

import os
import re
import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import BUILD, error, fingerprint, report, run

PROGRAM = str(BUILD / "meander")


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "trips"
    folder.mkdir()
    for part in range(3):
        rows = pa.table({"delay": range(part, 3000, 3), "origin": ["SFO", "OAK"] * 500})
        pq.write_table(rows, folder / f"part-{part}.parquet")
    return folder


@pytest.fixture
def table(folder):
    run("convert", folder, "--columns", "delay,origin")
    return folder


@pytest.fixture
def long_output(tmp_path):
    """A scan whose rows fill a pipe many times over."""
    for part in range(40):
        pq.write_table(pa.table({"n": range(100_000, 110_000)}), tmp_path / f"{part}.parquet")
    return [PROGRAM, "scan", str(tmp_path), "--threads", "1"]


@pytest.fixture(scope="module")
def helps():
    """Each command's help, by its name."""
    listing = run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = re.findall(r"^  (\w+(?: \w+)?)(?:  |$)", listing, re.MULTILINE)
    assert {"convert", "optimize", "scan", "explain", "help"} <= set(names)
    return {name: run(*name.split(), "--help").stdout for name in names}


def flags_in(help_text):
    return set(re.findall(r"^  (--[a-z-]+)", help_text, re.MULTILINE))


@pytest.mark.parametrize("command", ["scan", "explain", "optimize", "status", "files", "history"])
def test_a_missing_table_is_named_and_not_created(tmp_path, command):
    assert "nowhere" in error(command, tmp_path / "nowhere", code=2)
    assert list(tmp_path.iterdir()) == []


def test_convert_refuses_a_missing_table_or_an_unknown_column(folder):
    before = fingerprint(folder.parent)
    assert "nowhere" in error("convert", folder.parent / "nowhere", "--columns", "a", code=2)
    message = error("convert", "trips", "--columns", "dealy", code=2, cwd=folder.parent)
    assert message == 'meander: no column "dealy" in trips; did you mean "delay"?'
    assert fingerprint(folder.parent) == before


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["scan", "--select", "dealy"], 'did you mean "delay"?'),
        (["scan", "--where", "dealy > 1"], 'did you mean "delay"?'),
        (["scan", "--where", "delay >"], "bad filter"),
        (["explain", "--where", "delay > 'a\nb'"], "bad filter"),
        (["optimize", "--fraction", "1.5"], "--fraction must be"),
        (["optimize", "--fraction", "-0.1"], "--fraction must be"),
        (["optimize", "--fraction", "nan"], "--fraction must be"),
        (["optimize", "--fraction", "--dry-run"], "--fraction needs a value"),
        (["optimize", "--dryrun"], "did you mean --dry-run?"),
        (["optimize", "--dry-run=no"], "takes no value"),
        (["optimize", "--threads", "0"], "above 0"),
        (["optimize", "--memory", "1 parsec"], "a size such as"),
        (["optimize", "--memory", "99999999999999GiB"], "a size such as"),
        (["optimize", "extra"], 'unexpected argument "extra"'),
        (["optimise"], 'did you mean "optimize"?'),
        (["scan", "--limit", "1", "--limit", "2"], "given twice"),
        (["scan", "--select", "delay,,origin"], "no empty item"),
        (["scan", "--format", "xml"], "must be one of"),
    ],
)
def test_wrong_usage_is_one_line_and_changes_nothing(table, arguments, words):
    before = fingerprint(table)
    assert words in error(arguments[0], table, *arguments[1:], code=2)
    assert fingerprint(table) == before


def truncate(path):
    path.write_bytes(path.read_bytes()[:-100])


def test_a_truncated_file_stops_convert(folder):
    truncate(folder / "part-1.parquet")
    before = fingerprint(folder)
    assert "part-1.parquet" in error("convert", folder, "--columns", "delay", code=5)
    assert fingerprint(folder) == before


@pytest.mark.parametrize("command", ["scan", "optimize"])
def test_a_truncated_file_is_named_and_changes_nothing(table, command):
    truncate(table / "part-1.parquet")
    before = fingerprint(table)
    assert "part-1.parquet" in error(command, table, code=5)
    assert fingerprint(table) == before


def test_a_malformed_option_is_not_repeated_since_it_may_be_a_secret(folder):
    assert "hunter2" not in error("scan", folder, "--option", "hunter2", code=2)


def test_a_setting_without_its_flag_is_not_taken_for_an_input(tmp_path):
    (tmp_path / "day=1").mkdir()
    (tmp_path / "day=1" / "a.csv").write_text("id,x\n1,2\n")
    append = ["append", "t", "--columns", "id", "--option", "retries=1"]
    for stray in ("s3-secret-access-key=hunter2", "s3-secret-access-key=a/hunter2"):
        message = error(*append, stray, "day=1/a.csv", code=2, cwd=tmp_path)
        assert "its own --option" in message and "hunter2" not in message
    run(*append, "day=1/a.csv", "day=*/a.csv", cwd=tmp_path)


def test_flags_go_anywhere_after_the_command(folder):
    odd = folder.rename(folder.parent / "--odd")
    arguments = ["--where=delay < 10", "--memory", "0.5gib", "--count", "--", odd.name]
    assert run("scan", *arguments, cwd=odd.parent).stdout == "10\n"


def test_json_counts_io_and_quiet_prints_nothing(table):
    counts = report("explain", table)["io"]
    assert set(counts) >= {"lists", "reads", "writes", "bytes_read", "bytes_written"}
    assert counts["reads"] > 0
    assert counts["writes"] == 0
    done = run("optimize", table, "--quiet")
    assert (done.stdout, done.stderr) == ("", "")
    assert report("status", table)["staging"]["files"] == 0


def test_version_and_no_command():
    assert re.fullmatch(r"meander \d+\.\d+\.\d+\n", run("--version").stdout)
    assert "Commands:" in run(code=2).stdout


def test_every_help_has_an_example_that_uses_its_own_flags(helps):
    for name, text in helps.items():
        manual, examples = re.split(r"\nExamples?:\n", text)
        assert text.startswith(f"Usage: meander {name} ")
        assert run("help", *name.split()).stdout == text
        uses = re.findall(rf"meander {name}\b([^|\n]*)", examples)
        assert uses, name
        assert set(re.findall(r" (--[a-z-]+)", " ".join(uses))) <= flags_in(manual)
        assert max(map(len, manual.splitlines()[1:])) <= 80


def test_the_man_page_formats_cleanly_and_has_every_flag(helps):
    command = ["groff", "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=200n", "-rHY=0"]
    page = subprocess.run(
        command, input=run("manual").stdout, capture_output=True, text=True, check=True
    )
    assert page.stderr == ""
    for name, text in helps.items():
        assert f"meander {name}" in page.stdout
        assert flags_in(text) <= set(re.findall(r"--[a-z-]+", page.stdout))


def bash_offers(*words):
    script = """
        source <("$0" completion bash)
        COMP_WORDS=(meander "$@") COMP_CWORD=$#
        _meander
        echo "${COMPREPLY[@]}"
    """
    return set(subprocess.check_output(["bash", "-c", script, PROGRAM, *words], text=True).split())


def test_bash_completes_commands_flags_and_choices(helps):
    assert bash_offers("") == {name.split()[0] for name in helps}
    assert bash_offers("convert", "t", "--curve", "z") == {"zorder"}
    assert bash_offers("convert", "t", "--curve", "=") == {"hilbert", "zorder"}
    assert bash_offers("scan", "") == set()  # Which leaves it to the shell's file names.
    for name, text in helps.items():
        assert bash_offers(*name.split(), "t", "--") == flags_in(text)


@pytest.mark.parametrize(
    ("typed", "completed"),
    [("opti", "optimize"), ("scan t --wh", "--where="), ("convert t --curve z", "zorder")],
)
def test_zsh_completes_at_a_prompt(tmp_path, typed, completed):
    (tmp_path / "_meander").write_text(run("completion", "zsh").stdout)
    # The inner shell's meander prints its arguments in brackets, once Tab has completed them.
    script = """
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -u -D'
        zpty -w shell 'meander() { print -r -- "<$*>" END$((1 + 1)); }'
        zpty -w shell "meander $1"$'\\t'x
        zpty -r shell seen '*END2*'
        print -r -- $seen
    """
    command = ["zsh", "-fc", script, "zsh", typed]
    seen = subprocess.check_output(command, cwd=tmp_path, text=True, timeout=60)
    assert re.search(rf"<.*{completed} ?x> END2", seen), seen


def test_a_closed_pipe_ends_quietly(long_output):
    with subprocess.Popen(long_output, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as scan:
        assert scan.stdout.readline()
        scan.stdout.close()
        assert (scan.stderr.read(), scan.wait()) == (b"", 0)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="skipped: no /dev/full")
@pytest.mark.parametrize("command", ["scan", "explain"])
def test_output_that_cannot_be_written_is_an_error(folder, command):
    with open("/dev/full", "w") as full:
        done = subprocess.run([PROGRAM, command, folder], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1
    assert b"cannot write to standard output" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize(
    "disposition", [signal.SIG_DFL, signal.SIG_IGN], ids=["default", "ignored"]
)
def test_a_signal_cancels_unless_it_was_ignored(long_output, number, disposition):
    with subprocess.Popen(
        long_output,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, disposition),
    ) as scan:
        scan.stdout.readline()
        scan.send_signal(number)
        outcome = scan.communicate()[1], scan.returncode
    assert outcome == (
        (b"", 0) if disposition == signal.SIG_IGN else (b"meander: cancelled\n", 130)
    )
