"""A conversation with a real Ollama server, in each of the four protocols that it serves. See docs/models.md."""

import os
import socket
import subprocess
import time

import pytest

from bot.core.events import ReasoningDelta, TextDelta
from bot.core.models import Fault, ModelCall, ModelError
from bot.core.transcript import Message, ToolCall
from tests.standins.providers import READ, catalog_of

PROGRAM, WEIGHTS = os.environ.get("MULLBOT_TEST_OLLAMA"), os.environ.get("MULLBOT_TEST_WEIGHTS")
PATHS = {"ollama": "", "openai-completions": "/v1", "openai-responses": "/v1", "anthropic-messages": ""}
# Ollama takes a model to think, and to use tools, when its template mentions them.
TEMPLATE = """{{ if .Tools }}<|im_start|>system
Tools:{{ range .Tools }} {{ .Function.Name }}{{ end }}<|im_end|>
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}{{ .Content }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
{{ if .Think }}<think>{{ end }}"""

pytestmark = [
    pytest.mark.skipif(not (PROGRAM and WEIGHTS), reason="set MULLBOT_TEST_OLLAMA and MULLBOT_TEST_WEIGHTS"),
    pytest.mark.timeout(300),
    pytest.mark.parametrize("api", PATHS),
]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    home = tmp_path_factory.mktemp("ollama")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    parameters = {"stop": "<|im_end|>", "temperature": 0, "num_ctx": 2048, "num_thread": 1}
    lines = [f"FROM {WEIGHTS}", f'TEMPLATE """{TEMPLATE}"""', *(f"PARAMETER {k} {v}" for k, v in parameters.items())]
    (home / "Modelfile").write_text("\n".join(lines))
    with (
        (home / "log").open("wb") as log,
        subprocess.Popen([PROGRAM, "serve"], env=env, stdout=log, stderr=log) as server,
    ):
        try:
            while subprocess.run([PROGRAM, "list"], env=env, capture_output=True).returncode:
                assert server.poll() is None, (home / "log").read_text()
                time.sleep(0.2)
            subprocess.run([PROGRAM, "create", "tiny"], env=env, cwd=home, capture_output=True, check=True)
            yield f"http://{host}"
        finally:
            server.terminate()


def catalog_for(address, api, model="tiny"):
    provider = {"baseUrl": address + PATHS[api], "api": api, "models": [{"id": model, "maxTokens": 24}]}
    return catalog_of({"models": {"providers": {"ollama": provider}}})


async def reply(catalog, messages, level):
    call = ModelCall(catalog.primary("main"), "Answer briefly.", messages, [READ], level)
    *deltas, done = [event async for event in catalog.stream(call)]
    assert "".join(delta.text for delta in deltas if isinstance(delta, TextDelta)) == done.message.text
    assert "".join(delta.text for delta in deltas if isinstance(delta, ReasoningDelta)) == done.message.reasoning
    return done


async def test_a_conversation_with_thinking_off_and_on(address, api):
    async with catalog_for(address, api) as catalog:
        model = catalog.primary("main")
        assert (model.profile.ids, model.context_window) == (("off", "low", "medium", "high", "max"), 2048)
        messages = [Message("user", "What is the capital of France?")]
        first = await reply(catalog, messages, "off")
        assert "Paris" in first.message.text and not first.message.reasoning and first.usage.output > 0

        messages += [first.message, Message("user", "And the capital of Italy?")]
        second = await reply(catalog, messages, "low")
        assert second.message.reasoning and second.usage.input > first.usage.input

        # The model is too small to call a tool, so the call is written for it.
        call = ToolCall("call_1", "read", '{"path": "notes.txt"}')
        messages += [second.message, Message("user", "Read my notes."), Message("assistant", "", calls=(call,))]
        third = await reply(catalog, [*messages, Message("tool", "oat milk " * 50, call_id=call.id)], "off")
        assert third.usage.input > second.usage.input + 100


async def test_a_missing_model_is_named(address, api):
    async with catalog_for(address, api, "absent") as catalog:
        assert "ollama pull absent" in catalog.notes[-1]
        with pytest.raises(ModelError, match="not found") as caught:
            await reply(catalog, [Message("user", "hi")], "off")
        assert caught.value.fault is Fault.REFUSED
