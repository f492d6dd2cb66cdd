"""Every passive check."""

from servedby.checks.base import Check
from servedby.checks.billing import check_hidden_prompt, check_inflated_usage
from servedby.checks.cache import check_cache
from servedby.checks.client_changes import check_client_changes
from servedby.checks.context import check_context
from servedby.checks.drift.check import check_agent_drift, check_chat_drift
from servedby.checks.expectations import check_expected_model
from servedby.checks.marks import check_marks
from servedby.checks.names import check_names, check_snapshot
from servedby.checks.output_cap import check_output_cap
from servedby.checks.protocol import check_protocol
from servedby.checks.reasoning_length import check_reasoning_length
from servedby.checks.reasoning_spike import check_reasoning_spike
from servedby.checks.settings import check_effort, check_tier

ESSENTIAL_CHECKS: tuple[Check, ...] = (
    check_names,
    check_snapshot,
    check_marks,
    check_effort,
    check_tier,
    check_client_changes,
    check_expected_model,
    check_agent_drift,
)
"""They see every exchange, even while analysis cannot keep up."""

CHECKS: tuple[Check, ...] = (
    *ESSENTIAL_CHECKS,
    check_reasoning_spike,
    check_reasoning_length,
    check_context,
    check_cache,
    check_hidden_prompt,
    check_inflated_usage,
    check_protocol,
    check_output_cap,
    check_chat_drift,
)

DRIFT_CHECKS: tuple[Check, ...] = (check_agent_drift, check_chat_drift)
"""They see a batch after the others, and so must share no state with them."""
