"""The peak memory of `import` on a HAR file of 1 GB. Give another size in MB as an argument."""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support import wire
from tests.support.traffic import START, WORDS

FLOOR_MB = 500
# The characters of a prompt, and how often they come: chats, agents' turns, and a few huge ones.
SIZES = {2_000: 600, 100_000: 398, 4_000_000: 2}


def write(path, size_bytes):
    """Entries in no order of time, with a character that makes Python's strings their widest."""
    rng, one, count = random.Random(1), path.with_name("one.har"), 0
    text = " ".join(rng.choices(WORDS, k=max(SIZES) // 5))
    with path.open("wb") as file:
        file.write(b'{"log": {"version": "1.2", "entries": [')
        while file.tell() < size_bytes:
            [chars] = rng.choices(list(SIZES), list(SIZES.values()))
            request = wire.chat_request(prompt=f"Task {count}: {text[:chars]}")
            answer = wire.chat_answer(text=" ".join(rng.choices(WORDS, k=60)))
            capture = wire.capture(request, answer, time=START + rng.uniform(0, 86_400))
            [entry] = json.loads(wire.write_har(one, [capture]).read_text())["log"]["entries"]
            entry["comment"] = "🙂"
            file.write(b"," * bool(count) + json.dumps(entry, ensure_ascii=False).encode())
            count += 1
        file.write(b"]}}")
    return count


def main():
    size_mb = int(sys.argv[1]) if sys.argv[1:] else 1024
    with tempfile.TemporaryDirectory() as folder:
        count = write(path := Path(folder, "large.har"), size_mb * 2**20)
        environment = {k: v for k, v in os.environ.items() if not k.startswith("SERVEDBY_")}
        environment["SERVEDBY_DATA_DIR"] = str(Path(folder, "data"))
        command = [sys.executable, "-m", "servedby", "import", "--json", path]
        started = time.monotonic()
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
        elapsed, used = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    imported = json.loads(done.stdout)["imported"]
    peak_mb = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{size_mb:,} MB: {imported:,} of {count:,} entries imported")
    print(f"{elapsed:.0f} s, {used.ru_utime + used.ru_stime:.0f} s of CPU, peak {peak_mb:.0f} MB")
    if imported != count or peak_mb >= FLOOR_MB:
        sys.exit(f"Every entry must be imported, in under {FLOOR_MB} MB.")


if __name__ == "__main__":
    main()
