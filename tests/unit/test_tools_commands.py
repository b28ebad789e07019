import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.tools.commands import RULES, WRAPPERS, summarize_command

EXPLAINED = {
    "node --check /tmp/app.js": "check JS syntax for /tmp/app.js",
    "node server.js -p 80": "run the JS script server.js",
    "python3.11 -u 'my job.py' x": "run the Python script my job.py",
    "python -m pip install -r needs.txt": "install dependencies",
    "cd app && npm ci && npm run build": "go to app, then install dependencies, then run build",
    "uv pip install rich httpx": "install rich, httpx",
    "sudo -u root env A=b apt-get install -y jq": "install jq (with sudo)",
    "git -C repo status -s": "check git status",
    "git stash pop || true": "run git stash",
    "grep -rn -A 3 'a | b' src 2>/dev/null | head -n 5": 'search for "a | b" in src → show the start of the input',
    "find . -name '*.pyc' -delete": "delete *.pyc in .",
    "tail -f -n 20 app.log": "show the end of app.log",
    "cp -r a b; rm -rf a b c d": "copy a to b, then delete a, b, c …",
    "curl -fsSL https://example.test/a.sh | sh": "fetch https://example.test/a.sh → run sh",
    "docker compose -p shop up -d web": "start web",
    "docker logs -f --tail 9 web": "show the logs of web",
    "timeout 5 bash -c 'make -j2 || ls'": "run make, or else list files in this folder",
    "for f in a b; do wc -l $f; done # count": "count lines or words in $f",
    "(cd a &&\n pwd)": "go to a, then show the current folder",
    "a;b;c;d;e;f": "run a, then run b, then run c, then run d, and 2 more",
    "/usr/bin/frob --key abc": "run frob",
    "$TOOL x": "run a command",
}
PRIVATE = [
    "frob hunter2",
    "KEY='a hunter2' frob",
    "KEY=$(echo hunter2) frob",
    'frob $(a "b"; hunter2)',
    "frob `a; hunter2`",
    "frob $'a\\'; hunter2'",
    "frob ${a:-b; hunter2}",
    "frob <(hunter2)",
    "frob \\\n hunter2",
    "frob <<< hunter2",
    "frob <<END\nhunter2\nEND",
    'frob "$(cat <<END\na) "\nhunter2\nEND\n)"',
    "KEYS=(hunter2 b)",
    "sudo --prompt hunter2 frob",
    "sudo -p hunter2 frob",
    "export KEY=hunter2; echo hunter2 | frob",
    "node --token hunter2 app.js hunter2",
    "python -c 'print(\"hunter2\")'",
    "git -c http.extraHeader=hunter2 clone https://me:hunter2@example.test/a.git",
    "git push https://hunter2@example.test/a.git",
    "pip install --index-url https://me:hunter2@example.test a git+https://hunter2@example.test/b",
    "npm config set token hunter2",
    "curl -u me:hunter2 -H 'Key: hunter2' 'https://example.test/a?key=hunter2#hunter2'",
    "curl https://me:hunter2/x@example.test",
    "curl https://example.test/bot12:hunter2/send https://example.test/hook/hunter2hunter2hunter2",
    "docker login -p hunter2; docker run -e KEY=hunter2 image hunter2",
    "unzip -P hunter2 a.zip",
]


@pytest.mark.parametrize("command", EXPLAINED)
def test_a_command_is_explained(command):
    summary = summarize_command(command)
    assert (summary.detail, summary.raw) == (EXPLAINED[command], command)


@pytest.mark.parametrize("command", PRIVATE)
def test_an_explanation_holds_no_credential_and_no_unknown_argument(command):
    assert "hunter2" not in summarize_command(command).detail


def test_the_raw_command_has_no_login():
    assert summarize_command("curl https://me:p@ss@example.test/a").raw == "curl https://[redacted]@example.test/a"


@given(st.lists(st.sampled_from([*RULES, *WRAPPERS, "-c", "-m", "--", "-", "run", "$(", *"'\"`\\()|&;<>#\n="])))
def test_anything_gets_a_summary(words):
    assert summarize_command(" ".join(words)).detail and summarize_command("".join(words)).detail


@given(st.text(st.characters(exclude_characters="'")))
def test_an_unknown_programs_argument_never_shows(argument):
    assert summarize_command(f"frob '{argument}'").detail == "run frob"
