"""Describes a shell command for a tool bubble. A rule shows only arguments whose meaning it knows."""

import re
from collections.abc import Callable
from functools import partial
from itertools import dropwhile

from bot.core.events import ToolSummary
from bot.tools.command_line import operands, simple_commands
from bot.tools.urls import shown_url, without_logins

Rule = Callable[[list[str]], str]

ASSIGNMENT = re.compile(r"\w+\+?=")
PROGRAM = re.compile(r"(?:[\w.~-]*/)*+([\w.+\[-]+)")
VERSIONED = re.compile(r"(python|pip)[\d.]+")
NAME = re.compile(r"[a-z][\w:.-]{0,40}")
MOST_STEPS, MOST_NAMES = 4, 3
JOINTS = {"|": " → ", "|&": " → ", "||": ", or else "}

# What runs the command that follows it, with its short options that take a value.
WRAPPERS = {
    "sudo": "ugpCDhRrTtU", "doas": "uC", "env": "uCS", "nice": "n", "timeout": "sk", "xargs": "IndPLsEa", "time": "fo",
    **dict.fromkeys(("nohup", "exec", "if", "elif", "while", "until", "then", "else", "do", "!", "{"), ""),
}  # fmt: skip
SILENT = frozenset(("for", "done", "fi", "}", "set", "export", "true", ":"))
SWITCH_NAMES = """all cached check dev detach force global hard ignore-case line-number oneline parents quiet recursive
    rm save save-dev staged stat upgrade user verbose yes"""
SWITCHES = frozenset(SWITCH_NAMES.split())

GIT = {
    "status": "check git status", "diff": "show git changes", "log": "show git history", "show": "show a git commit",
    "add": "stage {names|changes}", "commit": "commit changes", "push": "push commits", "pull": "pull commits",
    "fetch": "fetch commits", "clone": "clone {first|a repository}", "checkout": "check out {first|a branch}",
    "switch": "switch to {first|a branch}", "merge": "merge {first|a branch}", "blame": "show who wrote {last|a file}",
    "grep": "search the repository", "init": "create a git repository", "restore": "restore {names|files}",
}  # fmt: skip
PACKAGES = {
    **dict.fromkeys(("install", "i", "add", "ci", "sync", "get"), "install {names|dependencies}"),
    **dict.fromkeys(("uninstall", "remove", "rm", "purge"), "remove {names|packages}"),
    **dict.fromkeys(("update", "upgrade"), "update {names|packages}"),
    **dict.fromkeys(("list", "ls", "freeze"), "list packages"),
    "test": "run tests", "build": "build the project", "start": "start the project", "run": "run {first|a script}",
}  # fmt: skip
CONTAINERS = {
    "ps": "list containers", "images": "list images", "build": "build an image", "run": "run a container",
    "exec": "run a command in a container", "logs": "show the logs of {last|the containers}",
    "pull": "pull {first|images}", "push": "push {first|images}", "stop": "stop {names|the containers}",
    "start": "start {names|the containers}", "restart": "restart {names|the containers}",
    "rm": "remove {names|containers}", "up": "start {names|the services}", "down": "stop the services",
}  # fmt: skip
# A phrase, and the short options that take a value.
PLAIN = {
    "cat": ("show {names|the input}", ""), "less": ("show {names|the input}", ""),
    "head": ("show the start of {names|the input}", "nc"), "tail": ("show the end of {names|the input}", "nc"),
    "wc": ("count lines or words in {names|the input}", ""), "ls": ("list files in {names|this folder}", "I"),
    "tree": ("list files in {names|this folder}", "LIP"), "cd": ("go to {first|the home folder}", ""),
    "mkdir": ("create the folder {names|}", "m"), "touch": ("touch {names|a file}", "dtr"),
    "rm": ("delete {names|files}", ""), "rmdir": ("delete the folder {names|}", ""),
    "cp": ("copy {first|files} to {last|a folder}", "t"), "mv": ("move {first|files} to {last|a folder}", "t"),
    "chmod": ("change the permissions of {last|files}", ""), "diff": ("compare {names|files}", "UC"),
    "du": ("measure the size of {names|this folder}", "d"), "tee": ("write to {names|the output}", ""),
    "sleep": ("wait for {first|a while}", ""), "which": ("locate {names|a program}", ""),
    "df": ("check disk space", ""), "ps": ("list processes", ""), "pwd": ("show the current folder", ""),
    "echo": ("print text", ""), "printf": ("print text", ""), "sort": ("sort lines", ""),
    "uniq": ("drop repeated lines", ""), "sed": ("transform text", ""), "awk": ("process text", ""),
    "jq": ("process JSON", ""), "tar": ("pack or unpack an archive", ""), "unzip": ("unpack {first|an archive}", "Pd"),
    "pytest": ("run tests", ""), "npx": ("run {first|a package}", "pc"),
}  # fmt: skip
SLOT = re.compile(r"\{(\w+)\|([^}]*)\}")


def summarize_command(command: str) -> ToolSummary:
    steps = [(joint, phrase) for joint, words in simple_commands(command) if (phrase := _explain(words))]
    detail = "".join(
        (JOINTS.get(joint, ", then ") if at else "") + phrase for at, (joint, phrase) in enumerate(steps[:MOST_STEPS])
    )
    if len(steps) > MOST_STEPS:
        detail += f", and {len(steps) - MOST_STEPS} more"
    return ToolSummary("🛠️", "Exec", detail or "run a command", without_logins(command))


def _explain(words: list[str]) -> str:
    words, as_root = list(dropwhile(ASSIGNMENT.match, words)), False
    while words and words[0] in WRAPPERS and (inner := _wrapped(words)):
        words, as_root = inner, as_root or words[0] == "sudo"
    if not words or words[0] in SILENT:
        return ""
    if not (path := PROGRAM.fullmatch(words[0])):
        return "run a command"
    rule = RULES.get(versioned[1] if (versioned := VERSIONED.fullmatch(path[1])) else path[1])
    phrase = (rule and rule(words[1:])) or f"run {path[1]}"
    return f"{phrase} (with sudo)" if as_root else phrase


def _wrapped(words: list[str]) -> list[str]:
    """Nothing, if a long option leaves it unclear where the inner command starts."""
    valued, at = WRAPPERS[words[0]], 1
    while at < len(words) and (words[at].startswith("-") or ASSIGNMENT.match(words[at])):
        if words[at].startswith("--") and "=" not in words[at] and words[at] != "--":
            return []
        at += 2 if words[at].startswith("-") and not operands([words[at], "value"], valued) else 1
    return words[at + (words[0] == "timeout") :]


def _filled(phrase: str, names: list[str]) -> str:
    """A slot is {first|other}, {last|other} or {names|other}, where `other` stands in if there is no name."""
    names = [shown_url(name) if "://" in name else name for name in names if "$(" not in name and "`" not in name]
    if not names:
        return SLOT.sub(r"\2", phrase).strip()
    listed = ", ".join(names[:MOST_NAMES]) + (" …" if len(names) > MOST_NAMES else "")
    return SLOT.sub(lambda slot: {"first": names[0], "last": names[-1], "names": listed}[slot[1]], phrase)


def _plain(phrase: str, valued: str, words: list[str]) -> str:
    return _filled(phrase, operands(words, valued, SWITCHES))


def _with_verbs(program: str, phrases: dict[str, str], valued: str, words: list[str]) -> str:
    found = operands(words, valued, SWITCHES)
    verb, *names = found[1:] if found[1:] and found[0] in ("compose", "container", "pip") else found or [""]
    if verb in phrases:
        return _filled(phrases[verb], names)
    return f"run {program} {verb}" if NAME.fullmatch(verb) else ""


def _script(words: list[str], endings: tuple[str, ...]) -> str:
    return next((word for word in operands(words, "WXr", SWITCHES)[:1] if word.endswith(endings)), "")


def _node(words: list[str]) -> str:
    script = _script(words, (".js", ".mjs", ".cjs", ".ts", ".mts", ".jsx", ".tsx"))
    options = words[: words.index(script)] if script else words
    if {"-e", "--eval", "-p", "--print", "-pe"} & {*options}:
        return "run inline JS"
    if "--check" in options or "-c" in options:
        return _filled("check JS syntax for {first|the input}", [script] if script else [])
    return "run tests" if "--test" in options else script and _filled("run the JS script {first|}", [script])


def _python(words: list[str]) -> str:
    match list(dropwhile(lambda word: word in ("-u", "-B", "-I", "-O"), words)):
        case ["-c", *_] | ["-", *_]:
            return "run inline Python"
        case ["-m", "py_compile", *rest]:
            return _plain("check Python syntax for {names|the input}", "", rest)
        case ["-m", "pip" | "pytest", *_] as module:
            return _explain(module[1:])
        case ["-m", module, *_] if NAME.fullmatch(module):
            return f"run the Python module {module}"
    return (script := _script(words, (".py",))) and _filled("run the Python script {first|}", [script])


def _shell(words: list[str]) -> str:
    if words[1:] and words[0] in ("-c", "-lc", "-ec"):
        return summarize_command(words[1]).detail
    return (script := _script(words, (".sh",))) and _filled("run the shell script {first|}", [script])


def _search(words: list[str]) -> str:
    found = operands(words, "ABCmfgtT", SWITCHES)
    if not found:
        return "search files"
    return _filled('search for "{first|}"', found[:1]) + (_filled(" in {names|files}", found[1:]) if found[1:] else "")


def _find(words: list[str]) -> str:
    folder = words[:1] if words and not words[0].startswith(("-", "(", "!")) else []
    named = [words[at + 1] for at, word in enumerate(words[:-1]) if word in ("-name", "-iname")]
    verb = "delete" if "-delete" in words else "run a command on" if "-exec" in words else "find"
    return f"{verb} {_filled('{names|files}', named)} {_filled('in {first|this folder}', folder)}"


def _download(words: list[str]) -> str:
    urls = [word for word in operands(words, "AbdeFHouxT", CURL_SWITCHES) if word.startswith(("http://", "https://"))]
    sends = any(word.startswith(("-d", "--data", "--json", "-F", "--form", "-T", "--post")) for word in words)
    changes = any(word.removeprefix("-X") in ("POST", "PUT", "PATCH", "DELETE") for word in words)
    return _filled("send a request to {first|a server}" if sends or changes else "fetch {names|an address}", urls)


CURL_SWITCHES = SWITCHES | {"silent", "location", "fail", "compressed", "insecure", "head", "include", "url"}
MANAGERS = "npm pnpm yarn bun pip pipx uv poetry cargo go apt apt-get dnf yum apk brew gem"
RULES: dict[str, Rule] = {
    **{program: partial(_plain, *rule) for program, rule in PLAIN.items()},
    **{program: partial(_with_verbs, program, PACKAGES, "cCfiortpw") for program in MANAGERS.split()},
    **{name: partial(_with_verbs, name, CONTAINERS, "Hcenpuv") for name in ("docker", "docker-compose", "podman")},
    **dict.fromkeys(("grep", "egrep", "rg", "ag"), _search),
    **dict.fromkeys(("sh", "bash", "zsh"), _shell),
    **dict.fromkeys(("curl", "wget"), _download),
    "git": partial(_with_verbs, "git", GIT, "Ccm"),
    "node": _node,
    "python": _python,
    "find": _find,
}
