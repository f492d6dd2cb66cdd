"""Photographs each page of the panel into a folder: the demo, and made-up traffic beside it."""

import random
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx2

from servedby.config import Config
from servedby.store import Store
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.browser import chromium, opened
from tests.support.product import BIN, Installation, Proxy
from tests.support.waiting import eventually, free_port

LOOKS = {
    "light": {"viewport": {"width": 1160, "height": 720}},
    "dark-zh": {
        "viewport": {"width": 1160, "height": 720},
        "color_scheme": "dark",
        "locale": "zh-CN",
    },
    "phone": {"viewport": {"width": 390, "height": 780}},
}


def made_up_traffic():
    rng, start = random.Random(1), time.time() - 3000
    for step in range(60):
        served = "gpt-5-mini-2025-08-07" if step > 50 else "gpt-5-2025-08-07"
        for host, asked, answered, agent in [
            ("relay.example.com", "gpt-5", served, "codex_cli_rs/0.177.3"),
            ("api.deepseek.com", "deepseek-v4-pro", "deepseek-v4-pro", "OpenAI/Python 2.8.1"),
        ]:
            usage = {
                "prompt_tokens": rng.randint(200, 900),
                "completion_tokens": rng.randint(90, 900),
            }
            yield wire.capture(
                wire.chat_request(asked, f"Task {step}"),
                wire.chat_answer(answered, id=f"req_{rng.getrandbits(64):016x}", usage=usage),
                f"https://{host}/v1/chat/completions",
                key=f"sk-{host}",
                headers={"session-id": str(step // 12), "user-agent": agent},
                time=start + 45 * step,
                latency_s=rng.uniform(1, 9),
            )


def paths_once_the_swap_is_caught(demo):
    def swapped():
        return [
            each for each in demo.api("overview").json()["targets"] if each["verdict"] == "changed"
        ]

    [target] = eventually(swapped, 300)
    time.sleep(12)  # For the charts to show it.
    relay = demo.api(f"conversations?before={time.time() - 300}").json()["conversations"]
    conversation = next(each for each in relay if each["verdict"] == "downgraded")
    return {
        "overview": "",
        "target": f"targets/{target['id']}",
        "round": f"rounds/{target['probes']['words']['id']}",
        "conversations": f"conversations?before={time.time() - 300}",
        "conversation": f"conversations/{conversation['id']}",
        "compare": "compare",
        "settings": "settings",
    }


def main(folder):
    with tempfile.TemporaryDirectory() as home, closing(Installation(Path(home))) as installation:
        installation.configure({"admin": (port := free_port())})
        demo = Proxy(installation, [BIN / "servedby", "demo"], 0, port)
        with closing(Store(installation.data_dir / "servedby.db")) as store:
            Ingest(store, wire.HASHER, Config())(list(made_up_traffic()))
        with chromium() as browser:
            paths = paths_once_the_swap_is_caught(demo)
            # The demo swaps back after a while, so every look gets the same answers.
            answers = {}

            def answer(route):
                url, language = key = route.request.url, route.request.headers["accept-language"]
                if key not in answers:
                    headers = {"accept-language": language}
                    answers[key] = httpx2.get(url, headers=headers, trust_env=False).json()
                route.fulfill(json=answers[key])

            for look, options in LOOKS.items():
                with opened(browser, demo.admin_url, **options) as page:
                    page.route("**/api/**", answer)
                    for name, path in paths.items():
                        page.goto(f"{demo.admin_url}/#/{path}")
                        page.reload()
                        page.locator("h1").wait_for()
                        page.screenshot(path=folder / f"{name}-{look}.png", full_page=True)
        (folder / "report.html").write_text(
            installation.invoke("report", "--format", "html").stdout
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
