"""A notification's text, in English or Chinese. An incident's own summary stays in English."""

from typing import Any

from servedby.core.words import Kind
from servedby.text.markup import printable

_WORDS = {
    "en": {
        "opened": "{severity}: {kind}",
        "resolved": "resolved: {kind}",
        "ok": "all is well",
        "test": "a test message",
        "target": "{model} at {host}, account {account}",
        "more": "Evidence: servedby explain {id}",
    },
    "zh": {
        "opened": "{severity}：{kind}",
        "resolved": "已恢复：{kind}",
        "ok": "一切正常",
        "test": "测试消息",
        "target": "模型 {model}，主机 {host}，账号 {account}",
        "more": "查看证据：servedby explain {id}",
    },
}
CHINESE: dict[str, str] = {
    "info": "提示",
    "warning": "警告",
    "critical": "严重",
    Kind.MODEL_MISMATCH: "应答的模型与请求不符",
    Kind.FINGERPRINT_CHANGED: "模型指纹已改变",
    Kind.CANARY_REGRESSION: "基准题得分下降",
    Kind.OUTPUT_DRIFT: "回答发生漂移",
    Kind.INPUT_DRIFT: "输入发生漂移",
    Kind.SNAPSHOT_CHANGED: "模型快照已更换",
    Kind.REQUEST_CHANGED: "客户端改变了请求",
    Kind.EFFORT_LOWERED: "推理强度降低",
    Kind.REASONING_SPIKE: "推理长度集中在固定值",
    Kind.TIER_CHANGED: "服务等级降低",
    Kind.CONTEXT_SHRANK: "上下文窗口缩小",
    Kind.CACHE_COLLAPSE: "缓存命中率骤降",
    Kind.HIDDEN_PROMPT: "存在隐藏提示词",
    Kind.USAGE_INFLATED: "用量虚高",
    Kind.PROTOCOL_FAULT: "响应不符合协议",
    Kind.TRUNCATION: "上下文被截断",
    Kind.BLIND: "部分流量未被分析",
}


def message_of(payload: dict[str, Any], language: str) -> tuple[str, str]:
    """Its title and body. Upstream text cannot start a line of its own."""
    words, incident = _WORDS[language], payload["incident"] or {}
    names = {
        key: CHINESE.get(value, value) if language == "zh" else value.replace("_", " ")
        for key in ("severity", "kind")
        if (value := incident.get(key))
    }
    title = words.get(payload["event"], words["opened"]).format(**names)
    lines = [words["target"].format(**payload["target"])]
    if incident:
        # The summary comes last, since a long message is cut at its end.
        lines += [words["more"].format(**incident), incident["summary"]]
    return f"[servedby] {title}", "\n".join(map(printable, lines))
