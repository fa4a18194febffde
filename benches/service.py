"""`pyframe serve` on the loopback: its throughput with eight clients beside the command's, and a soak test.

The soak sends a seeded mix of valid, invalid and cut-off requests. Each answer to a valid one must equal the library's.
Memory and processor time are read from /proc, so it needs Linux.
"""

import json
import os
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NamedTuple

import httpx
from common import PYFRAME, build_parser, report_figure, run_commands

import pyframe

CLIENT_COUNT, MAX_MEGABYTES = 8, 5


class Request(NamedTuple):
    """A POST, with the `status` and the `result` to expect. With no status, the client disconnects after `body`."""

    route: str
    headers: dict
    body: bytes
    status: int | None = 200
    result: dict | None = None


def build_request(route, audio, name="clip", **fields):
    request = httpx.Request("POST", "http://localhost", files={"audio": (f"{name}.wav", audio)}, data=fields)
    headers = {key: request.headers[key] for key in ("Content-Type", "Content-Length")}
    return Request(f"/v1/{route}", headers, request.read())


def send_request(port, request):
    """Returns the status and the JSON body, or two Nones for a request that is cut off."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        connection.request("POST", request.route, request.body, request.headers)
        if request.status is None:
            return None, None
        response = connection.getresponse()
        return response.status, json.load(response)


@contextmanager
def run_service():
    """Yields the process id and the port of a service, and checks that it logs nothing more and stops cleanly."""
    command = [*PYFRAME, "serve", "--port", "0", "--max-megabytes", str(MAX_MEGABYTES)]
    with tempfile.NamedTemporaryFile("w+") as log, subprocess.Popen(command, stderr=log) as process:
        try:
            while not (match := re.search(r":(\d+)/docs.*\n", Path(log.name).read_text())):
                assert process.poll() is None, Path(log.name).read_text()
                time.sleep(0.05)
            yield process.pid, int(match[1])
        finally:
            process.terminate()
        assert process.wait() == 0 and not (logged := Path(log.name).read_text()[match.end() :]), logged[:2000]


def read_resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def read_processor_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13])) / os.sysconf(
        "SC_CLK_TCK"
    )


def measure_throughput(utterances):
    """Both are timed without their start-up, which for the command is the time of a run on one clip."""

    def time_command(entries):
        with tempfile.TemporaryDirectory() as directory:
            lines = (json.dumps({"id": u.id, "audio": str(u.audio), "text": u.text}) + "\n" for u in entries)
            (manifest := Path(directory, "clips.jsonl")).write_text("".join(lines))
            before = sum(os.times()[2:4])
            return run_commands([*PYFRAME, "score", manifest, "--json"]).seconds, sum(os.times()[2:4]) - before

    requests = [build_request("score", u.audio.read_bytes(), text=u.text) for u in utterances]
    with run_service() as (pid, port), ThreadPoolExecutor(CLIENT_COUNT) as clients:
        send_request(port, requests[0])
        start_time, start_processor = time.perf_counter(), read_processor_seconds(pid)
        assert {status for status, _ in clients.map(lambda r: send_request(port, r), requests[1:])} == {200}
        service_times = time.perf_counter() - start_time, read_processor_seconds(pid) - start_processor
    timings = zip(
        ("wall", "processor"), time_command(utterances), time_command(utterances[:1]), service_times, strict=True
    )
    for clock, whole, start_up, service in timings:
        name = f"{len(requests)} clips, {CLIENT_COUNT} clients: speed over the command's, in {clock} time"
        report_figure(name, f"{(whole - start_up) / service:.2f}", "0.9")


def list_soak_requests(utterances):
    """Returns requests of every kind for each of the single words `utterances`. Five of fourteen are valid."""
    model, rng, requests = pyframe.load(threads=1), random.Random(0), []
    words = sorted({utterance.text for utterance in utterances})
    for utterance in utterances:
        path, text, strictness = utterance.audio, utterance.text, rng.random()
        audio, choices = path.read_bytes(), sorted({text, *rng.sample(words, 2)})
        own_lexicon = model.with_language(model.language.with_lexicon_text(f"wug {rng.choice('BDG')} AH G"))
        lexicon = "wug " + model.language.phones.spell(own_lexicon.language.parse("wug")[0].pronunciations[0])
        for route, fields, result in [
            ("score", {"text": text, "strictness": strictness}, model.score(path, text, strictness=strictness)),
            ("score", {"text": "wug", "lexicon": lexicon}, own_lexicon.score(path, "wug")),
            ("align", {"text": text}, model.align(path, text)),
            ("recognize", {"lexicon": "\n".join(words)}, model.recognize(path, words)),
            ("drill", {"choices": choices}, model.drill(path, choices)),
        ]:
            requests.append(build_request(route, audio, path.stem, **fields)._replace(result=result.to_dict()))
        valid = build_request("score", audio, text=text)
        prefix = valid.body[: rng.randrange(1, len(valid.body) - 10)]
        requests += [
            valid._replace(body=prefix, status=None),
            valid._replace(status=None),
            valid._replace(body=prefix, headers=valid.headers | {"Content-Length": str(len(prefix))}, status=400),
            valid._replace(headers=valid.headers | {"Origin": "https://other.example"}, status=403),
            valid._replace(headers=valid.headers | {"Content-Length": str(MAX_MEGABYTES * 10**6 + 1)}, status=413),
            valid._replace(headers=valid.headers | {"Content-Type": "application/json"}, status=415),
            build_request("score", b"no audio" + rng.randbytes(20_000), text=text)._replace(status=422),
            build_request("score", audio[: len(audio) // 2], text=text)._replace(status=422),
            build_request("score", audio, text=rng.choice(["", "?!", "a/QQ/"]))._replace(status=422),
        ]
    return requests


def measure_soak(utterances, request_count):
    requests = random.Random(0).choices(list_soak_requests(utterances), k=request_count)
    statuses, wrong_count, megabytes = Counter(), 0, []
    with run_service() as (pid, port), ThreadPoolExecutor(CLIENT_COUNT) as clients:
        for index, (status, body) in enumerate(clients.map(lambda r: send_request(port, r), requests), 1):
            request = requests[index - 1]
            statuses[status or "cut off"] += 1
            if status != request.status or (request.result and body != request.result):
                wrong_count += 1
                print(f"{request.route}: expected {request.status}, got {status} {body}"[:300], file=sys.stderr)
            if index % (request_count // 5) == 0:
                megabytes.append(read_resident_megabytes(pid))
    print("statuses:", ", ".join(f"{status}: {count}" for status, count in statuses.most_common()))
    server_error_count = sum(count for status, count in statuses.items() if str(status).startswith("5"))
    report_figure(f"{request_count} mixed requests: 5xx; wrong answers", f"{server_error_count}; {wrong_count}", "0; 0")
    report_figure("  MB of memory after each fifth", " ".join(f"{value:.0f}" for value in megabytes), "flat")
    return wrong_count


def main():
    options = build_parser(__doc__)
    options.add_argument("--only", nargs="+", choices=["throughput", "soak"], default=["throughput", "soak"])
    arguments = options.parse_args()
    if "throughput" in arguments.only:
        measure_throughput(
            pyframe.read_corpus(arguments.corpora / "speechocean762:test")[:: 10 if arguments.quick else 2]
        )
    if "soak" in arguments.only:
        words = pyframe.read_corpus(arguments.corpora / "speech-commands/test.jsonl")[:: 50 if arguments.quick else 10]
        sys.exit(bool(measure_soak(words, 500 if arguments.quick else 20_000)))


if __name__ == "__main__":
    main()
