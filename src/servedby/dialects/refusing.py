"""An error of ours, in each provider's own form, so that its SDK shows the message."""

from servedby.dialects.fields import Json

STATUS = 400
"""No SDK retries it, and none takes it for a failed login."""
HEADERS = {
    "content-type": "application/json",
    "x-should-retry": "false",
    "x-amzn-errortype": "ValidationException",
}


def error_body(dialect: str, code: str, message: str) -> Json:
    openai = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    forms: dict[str, Json] = {
        "anthropic": {
            "type": "error",
            "error": {"type": "invalid_request_error", "message": message},
        },
        "gemini": {"error": {"code": STATUS, "message": message, "status": "FAILED_PRECONDITION"}},
        "ollama": {"error": message},
        "dashscope": {"code": code, "message": message},
        **dict.fromkeys(("bedrock-converse", "bedrock-invoke", "cohere"), {"message": message}),  # noqa: RUF024
    }
    return forms.get(dialect, {"error": openai})


def socket_error(code: str, message: str, request: Json) -> Json:
    lane = {"stream_id": request["stream_id"]} if "stream_id" in request else {}
    return {"type": "error", "status": STATUS, **lane, **error_body("", code, message)}
