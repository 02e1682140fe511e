"""Each way of going through the sitting. `take` returns the seconds from Enter to the first token and to the end."""

import http.client
import json
import socket
import subprocess
import time
from contextlib import closing, suppress
from dataclasses import dataclass

import psutil

from benchmarks.terminal import CHATAPP, Terminal, resident_megabytes

CONTEXT = 8192
SAMPLING = {"top_k": 40, "top_p": 0.95, "min_p": 0.05}
NEVER = -1000


@dataclass(frozen=True)
class Setup:
    model: str
    server: str
    threads: int
    temperature: float
    end_ids: list  # forbidden, so that every reply has its full length
    environment: dict

    def options(self, reply_tokens=100):
        biases = [f"--logit-bias={token_id}={NEVER}" for token_id in self.end_ids]
        numbers = {"threads": self.threads, "temperature": self.temperature, "max-tokens": reply_tokens}
        return ["-m", self.model, *biases, *(f"--{name}={value}" for name, value in numbers.items())]


class Peer:
    """Keeps the messages, as a client of a stateless chat API must."""

    def __init__(self, setup):
        self.setup = setup
        self.messages = []

    def take(self, step):
        if step.message:
            self.messages.append({"role": "user", "content": step.message})
        else:
            self.messages.pop()
        began, first, text = time.perf_counter(), None, ""
        for chunk in self.chunks(step.reply_tokens):
            if content := chunk["choices"][0]["delta"].get("content"):
                first, text = first or time.perf_counter(), text + content
        self.messages.append({"role": "assistant", "content": text})
        return first - began, time.perf_counter() - began


class LlamaServer(Peer):
    def __init__(self, setup, *flags):
        super().__init__(setup)
        self.flags = flags

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        setup = self.setup
        command = [
            setup.server,
            "-m",
            setup.model,
            "-t",
            setup.threads,
            "-c",
            CONTEXT,
            "--port",
            self.port,
            *self.flags,
        ]
        self.process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for _ in range(600):
            with suppress(OSError), closing(self.request("GET", "/health")) as response:
                if response.status == 200:
                    return
            time.sleep(0.1)
        raise TimeoutError("llama-server did not start")

    def request(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request(method, path, body and json.dumps(body))
        return connection.getresponse()

    def chunks(self, count):
        body = SAMPLING | {
            "messages": self.messages,
            "stream": True,
            "cache_prompt": True,
            "max_tokens": count,
            "temperature": self.setup.temperature,
            "logit_bias": [[token_id, NEVER] for token_id in self.setup.end_ids],
        }
        with closing(self.request("POST", "/v1/chat/completions", body)) as response:
            yield from (json.loads(line[6:]) for line in response if line.startswith(b"data: {"))

    def megabytes(self):
        return resident_megabytes([psutil.Process(self.process.pid)])

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Binding(Peer):
    def __init__(self, setup, logprobs=False):
        super().__init__(setup)
        self.logprobs = {"logprobs": True, "top_logprobs": 10} if logprobs else {}

    def start(self):
        from llama_cpp import Llama

        threads = {"n_threads": self.setup.threads, "n_threads_batch": self.setup.threads}
        self.llama = Llama(self.setup.model, n_ctx=CONTEXT, logits_all=bool(self.logprobs), verbose=False, **threads)

    def chunks(self, count):
        return self.llama.create_chat_completion(
            self.messages,
            stream=True,
            max_tokens=count,
            temperature=self.setup.temperature,
            logit_bias=dict.fromkeys(self.setup.end_ids, NEVER),
            **SAMPLING,
            **self.logprobs,
        )

    def megabytes(self):
        return None

    def stop(self):
        self.llama.close()


class Interactive:
    """Types at a person's pace, and times what the terminal is sent."""

    def __init__(self, setup):
        self.setup = setup
        self.terminal = None

    def start(self):
        again = ["--continue"] if self.terminal else []
        self.terminal = Terminal([*self.COMMAND, *self.setup.options(), *again], self.setup.environment)
        self.reply_tokens = 100
        self.terminal.wait_for(self.READY)

    def take(self, step):
        terminal = self.terminal
        if step.reply_tokens != self.reply_tokens:
            self.reply_tokens = step.reply_tokens
            terminal.press(f"/set max_tokens {step.reply_tokens}\r")
            terminal.rest(0.3)
        if step.pasted:
            terminal.paste(step.pasted)
        terminal.type(step.typed or self.BEFORE_REGENERATING)
        began = terminal.press("\r" if step.typed else self.REGENERATE)
        terminal.wait_for(self.ACCEPTED)
        times = terminal.wait_for(self.FIRST_TOKEN) - began, terminal.wait_for(self.END) - began
        terminal.rest(1 / 7)
        return times

    def megabytes(self):
        return resident_megabytes(self.terminal.processes())

    def stop(self):
        self.terminal.close(self.QUIT)


class Screen(Interactive):
    """At 140 columns, so with the inspector open. Its first probability marks the first token."""

    COMMAND, READY, QUIT = (), "Type a|ype a message", "\x11"
    BEFORE_REGENERATING, REGENERATE = "", "\x12"
    ACCEPTED, FIRST_TOKEN, END = "", "  p \x1b", " new line "


class Repl(Interactive):
    COMMAND, READY, QUIT = ("repl",), ">>>", "\x04"
    BEFORE_REGENERATING, REGENERATE = "/regen", "\r"
    ACCEPTED, FIRST_TOKEN, END = r"\x1b\[\?2004l", r"[^\r\n]", r"tok/s"


class Ask:
    """A process for each step, so each wait includes starting Python and loading the model."""

    def __init__(self, setup):
        self.setup = setup
        self.steps = []

    def start(self):
        pass

    stop = start

    def take(self, step):
        # `ask` cannot regenerate, so it asks the same again, which leaves its chat longer than the others'.
        message = step.message or self.steps[-1].message
        saving = "--continue" if self.steps else "--save"
        self.steps.append(step)
        command = [*CHATAPP, "ask", message, saving, *self.setup.options(step.reply_tokens)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        began = time.perf_counter()
        with subprocess.Popen(command, env=self.setup.environment, **pipes) as process:
            process.stdout.read(1)
            first = time.perf_counter()
            process.stdout.read()
        return first - began, time.perf_counter() - began

    def megabytes(self):
        return None
