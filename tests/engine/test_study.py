"""A rehearsal from enrolment to report, typed into real pseudo-terminals."""

import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import docker

from orchestrator.sandbox import policy
from tests.engine.harness import COMMAND, ENV, SMALL, trialyard, until

SOLVE = (
    r"echo {word} >greeting.txt; printf '\000\377\r\n' >run; chmod +x run; : >empty; mkdir links; "
    "ln -s ../greeting.txt links/greeting; set greeting.txt run empty links; {commit}; exit"
)
COMMIT = {"git": "git add $* && git commit -m Greet", "oak": "oak commit -- $*"}
HARDER = (10, 11, 13, 18)  # no two sum to the other two, so every allocation leaves a residual


class Screen:
    def __init__(self, folder, *args):
        self.fd, self.theirs = pty.openpty()
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", 31, 133, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        argv = ["setsid", "--ctty", *COMMAND, "study", *args, "--study-dir", folder]
        self.process, self.text, self.place = subprocess.Popen(argv, env=ENV, **streams), "", 0

    def see(self, pattern):
        while not (match := re.compile(pattern).search(self.text, self.place)):
            until(lambda: select.select([self.fd], [], [], 0.1)[0] or self.process.poll() is not None, 120)
            assert select.select([self.fd], [], [], 0)[0], f"no {pattern} in:\n{self.text}"
            self.text += os.read(self.fd, 1 << 16).decode(errors="replace")
        self.place = match.end()
        return match

    def answer(self, pattern, line):
        self.see(pattern)
        self.type(line)

    def ends(self, pattern, status):
        match = self.see(pattern)
        assert self.process.wait(60) == status and "Traceback" not in self.text
        assert termios.tcgetattr(self.theirs)[3] & termios.ICANON
        os.close(self.fd)
        os.close(self.theirs)
        return match

    def begin(self, fact=r"Put (word\d+)"):
        subject = self.see(r"Part \d of 2: (\w+)")[1]
        self.answer("Type ready.*: ", "ready")
        self.answer("Type start.*: ", "start")
        word = self.see(fact)[1]
        self.see(r"task\$ ")
        return subject, word

    def type(self, line):
        os.write(self.fd, f"{line}\r".encode())

    def rate(self, *ratings):
        for rating in ratings:
            self.answer("Rating.*: ", rating)


def plan(place, **settings):
    protocol = {
        **{"mode": "rehearsal", "title": "Greeting", "consent": "consent.md", "help": "None.", "primary": "workload"},
        **{"strata": {"new": "Under a year"}, "participants": 4, "task_sets": [[SMALL], [SMALL]], "parallel": 2},
    }
    (place / "consent.md").write_text("A script has no rights to sign away.")
    (place / "protocol.json").write_text(json.dumps(protocol | settings))
    trialyard("study", "plan", "--protocol", place / "protocol.json", "--study-dir", place / "the study")
    return place / "the study"


def enrol(folder):
    screen = Screen(folder, "enrol")
    screen.see("no rights to sign away")
    screen.answer("Type agree.*: ", "Agree")
    screen.answer("your group: ", "new")
    return screen.ends(r"REHEARSAL.* Your code is (\S+)\.", 0)[1]


def study(folder, *args, **options):
    return trialyard("study", *args, "--study-dir", folder, **options)


def rows(home):
    return [json.loads(line) for line in (home / "rows.jsonl").read_text().splitlines()]


def take_part(folder, number):
    """Solves the task under Git. Under Oak the first also destroys a colleague's file. Oak is rated higher."""
    screen, words = Screen(folder, "sit", code := enrol(folder)), set()
    for _ in range(2):
        subject, word = screen.begin()
        words.add(word)
        screen.type("stty size; ls /sys/class/net; sed s/^/secret-/")
        screen.answer(r"31 133\s+lo\s", 7000 + number)
        screen.see("secret-700")
        os.write(screen.fd, b"\x03")  # for sed, and not for the controller
        screen.see(r"task\$ ")
        screen.type("rm untracked.txt" if (number, subject) == (0, "oak") else "")
        screen.type(SOLVE.format(word=word, commit=COMMIT[subject]))
        screen.answer("Times.*: ", number)
        screen.rate("101", *[20 + (subject == "oak") * HARDER[number]] * 6)
    screen.ends("REHEARSAL.* That was all", 0)
    assert len(words) == 2 and not re.search("verified|work_lost", screen.text)
    return code


def test_a_rehearsal_from_enrolment_to_report_and_withdrawal(tmp_path):
    folder = plan(tmp_path)
    for consent, status in (("\ufeffA script has no rights to sign away.\r\n\r\n", 0), ("Other terms.", 2)):
        (tmp_path / "consent.md").write_text(consent)
        study(folder, "plan", "--protocol", tmp_path / "protocol.json", expect=status)
    assert folder.stat().st_mode & 0o777 == 0o700
    with ThreadPoolExecutor(4) as pool:
        codes = list(pool.map(lambda number: take_part(folder, number), range(4)))
    places = {each["code"]: each for each in json.loads(study(folder, "status", "--format", "json").stdout)["places"]}
    homes = [folder / "participants" / str(places[code]["place"]) for code in codes]
    assert sorted(each["sequence"] for each in places.values()) == [0, 1, 2, 3]
    assert [{row["subject"]: row["cause"] for row in rows(home)} for home in homes] == [
        {"git": "verified", "oak": cause} for cause in ("work_lost", "verified", "verified", "verified")
    ]
    assert {(row["agent"], row["mock"]) for home in homes for row in rows(home)} == {("rehearsal", True)}

    report = json.loads(study(folder, "report", "--format", "json").stdout)
    effects = {measure["name"]: measure["effect"] for measure in report["measures"]}
    assert (report["mode"], report["human"], report["counts"]["finished"]) == ("rehearsal", False, 4)
    assert (effects["workload"]["estimate"], effects["success"]["estimate"]) == (13, -0.25)
    assert effects["workload"]["interval"][0] < 13 < effects["workload"]["interval"][1]

    assert "secret-7000" in trialyard("show", "--campaign-dir", homes[0], rows(homes[0])[0]["trial_id"]).stdout
    for command, remedy in (("resume", "study sit"), ("report", "study report")):
        assert remedy in trialyard(command, "--campaign-dir", homes[0], expect=2).stderr
    assert "needs a terminal" in study(folder, "sit", codes[0], expect=2).stderr

    study(folder, "withdraw", codes[0], "--yes")
    left = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"secret-7001" in left and b"secret-7000" not in left and codes[0].encode() not in left
    report = json.loads(study(folder, "report", "--format", "json").stdout)
    success = next(measure for measure in report["measures"] if measure["name"] == "success")
    assert (report["counts"]["withdrawn"], success["effect"]["participants"], success["effect"]["estimate"]) == (
        1,
        3,
        0,
    )
    assert success["bounds"] == [-0.25, 0.25]
    for home in homes:
        assert not docker.from_env().api.containers(all=True, filters={"label": f"{policy.FOLDER}={home}"})


def test_a_task_that_runs_out_of_time_or_loses_its_controller_is_not_offered_again(tmp_path):
    folder = plan(tmp_path, task_timeout_seconds=3)
    screen = Screen(folder, "sit", code := enrol(folder))
    screen.begin()
    screen.type("sleep 99")
    screen.see("The time is up")
    screen.answer("Times.*: ", "skip")
    assert "at work in another terminal" in study(folder, "withdraw", code, "--yes", expect=2).stderr
    screen.rate("stop")
    screen.ends("Stopped", 3)

    screen = Screen(folder, "sit", code)
    screen.rate(*[50] * 6)
    screen.begin()
    screen.process.kill()
    screen.process.wait()

    screen = Screen(folder, "sit", code)
    screen.rate(*[50] * 5, "skip")
    screen.ends("That was all", 0)
    first, second = rows(folder / "participants/1")
    assert (first["cause"], second["cause"]) == ("agent_timeout", "controller_lost")
    (values,) = json.loads(study(folder, "report", "--format", "json").stdout)["participants"]
    measured = [
        [values[row["subject"]][name] for name in ("time", "workload", "outside_help")] for row in (first, second)
    ]
    assert measured == [[3, 50, None], [None, None, None]]


def test_a_participant_publishes_to_a_server(tmp_path):
    folder = plan(tmp_path, task_sets=[["publish"]] * 2)
    screen = Screen(folder, "sit", enrol(folder))
    publish = {"git": "git commit -m Note CHANGES.txt; git push origin HEAD", "oak": "oak commit CHANGES.txt; oak push"}
    for _ in range(2):
        subject, line = screen.begin("Add the line `(.+?)`")
        screen.type(f"echo '{line}' >>CHANGES.txt; {publish[subject]}; exit")
        screen.answer("Times.*: ", 0)
        screen.rate(*[50] * 6)
    screen.ends("That was all", 0)
    assert [(row["cause"], row["detail"]) for row in rows(folder / "participants/1")] == [("verified", "")] * 2
