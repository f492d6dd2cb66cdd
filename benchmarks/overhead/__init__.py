"""What a proxy costs: ours, beside a direct connection, nginx, mitmdump and LiteLLM."""
