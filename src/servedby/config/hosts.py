"""Which hosts are model hosts. Only these are decrypted."""

import re
from collections.abc import Iterable

from servedby.config.schema import Config
from servedby.core.urls import Address

# `*` stands for any part of one label, and a leading `*.` for one label or more.
PROVIDER_HOSTS = (
    "api.openai.com",
    "*.api.openai.com",
    "chatgpt.com",  # Codex, under a ChatGPT login.
    "api.anthropic.com",
    "*.openai.azure.com",
    "*.services.ai.azure.com",
    "*.cognitiveservices.azure.com",
    "generativelanguage.googleapis.com",
    "cloudcode-pa.googleapis.com",
    "aiplatform.googleapis.com",
    "*-aiplatform.googleapis.com",
    "aiplatform.*.rep.googleapis.com",
    "bedrock-runtime.*.amazonaws.com",
    "bedrock-runtime-fips.*.amazonaws.com",
    "bedrock-mantle.*.api.aws",
    "openrouter.ai",
    "ai-gateway.vercel.sh",
    "gateway.ai.cloudflare.com",
    "api.portkey.ai",
    "router.huggingface.co",
    "api.cerebras.ai",
    "api.cohere.ai",
    "api.cohere.com",
    "api.deepinfra.com",
    "api.deepseek.com",
    "api.fireworks.ai",
    "api.groq.com",
    "api.minimax.io",
    "api.minimaxi.com",
    "api.mistral.ai",
    "api.moonshot.ai",
    "api.moonshot.cn",
    "api.perplexity.ai",
    "api.siliconflow.cn",
    "api.together.ai",
    "api.together.xyz",
    "api.voyageai.com",
    "api.x.ai",
    "api.xiaomimimo.com",
    "api.z.ai",
    "open.bigmodel.cn",
    "dashscope.aliyuncs.com",
    "dashscope-*.aliyuncs.com",
    "inference.baseten.co",
    "ollama.com",
)
_LIKE_A_MODEL_API = re.compile(
    r"openai|anthropic|claude|gpt|gemini|llms?(?![a-z])|(?<![a-z])llm|llama|inference|(one|new)-?api|aihub|^api\b.*\.ai$"
)
# Makers' own sites, logins and telemetry. Their model hosts are all listed above.
_NOT_A_MODEL_API = re.compile(
    r"(^|\.)((openai|anthropic|claude|chatgpt|ollama|gemini|google)\.(com|ai)|github\w*\.(com|io))$"
    r"|^(www|docs?|cdn|static|status|blog|auth|login)\."
)


def looks_like_a_model_api(host: str) -> bool:
    host = host.lower().rstrip(".")
    return bool(_LIKE_A_MODEL_API.search(host)) and not _NOT_A_MODEL_API.search(host)


class ModelHosts:
    def __init__(self, patterns: Iterable[str]) -> None:
        self.replace(patterns)

    def replace(self, patterns: Iterable[str]) -> None:
        # Over `host:port` with IPv6 unbracketed, the form that mitmproxy's allow_hosts matches.
        self.regex = f"^(?:{'|'.join(map(_regex, patterns))})$"
        self._compiled = re.compile(self.regex, re.IGNORECASE)

    def __contains__(self, address: tuple[str, int]) -> bool:
        return self._compiled.match(f"{address[0]}:{address[1]}") is not None


def added_hosts(config: Config) -> list[str]:
    """The hosts that the user named, in whichever setting."""
    urls = [target.base_url for target in config.targets if target.base_url]
    urls += [a.fallback.base_url for a in config.actions if a.fallback and a.fallback.base_url]
    if config.upstream:
        urls.append(config.upstream)
    return [*config.watch, *(str(Address.of_url(url)) for url in urls)]


def decrypted_hosts(config: Config) -> list[str]:
    """A constrained CA can vouch for no others than the user's own."""
    return [*(() if config.constrain_ca else PROVIDER_HOSTS), *added_hosts(config)]


def _regex(pattern: str) -> str:
    host, port = pattern, r"\d+"
    if with_port := re.fullmatch(r"(.+):(\d+)", pattern):
        host, port = with_port.groups()
    subdomains = ".+" if host == "*" or host.startswith("*.") else ""
    rest = host.strip("[]").removeprefix("*" if subdomains else "")
    return subdomains + re.escape(rest).replace(r"\*", "[^.]*") + rf"\.?:{port}"
